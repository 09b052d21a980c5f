"""PostgreSQL's default schema is `public`, and DuckDB's is `main`. Where there is no `public`, it means `main`."""

from sqlglot import exp

from policy.postgres.surroundings import Surroundings
from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.quoting import fold


def find_public(tree: exp.Expr, surroundings: Surroundings) -> None:
    for node in tree.find_all(exp.Table, exp.Column):
        is_in_public = node.this is not None and fold(node.text("db")) == "public"
        if is_in_public and surroundings.lacks_schema(tuple(filter(None, (node.text("catalog"), "public")))):
            node.args["db"].set("this", DEFAULT_SCHEMA)
