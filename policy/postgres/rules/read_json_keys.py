"""After `->`, PostgreSQL takes any string for a key. DuckDB takes one that starts with `$` or `/` for a path."""

from sqlglot import exp

from policy.postgres.trees import AS_OPERATOR, called_name


def read_json_keys(tree: exp.Expr) -> None:
    for node in tree.find_all(exp.Anonymous):
        if node.meta.get(AS_OPERATOR) and called_name(node).startswith("json_extract"):
            key = node.expressions[1]
            if key.is_string and key.name.startswith(("$", "/")):
                key.set("this", "/" + key.name.replace("~", "~0").replace("/", "~1"))
