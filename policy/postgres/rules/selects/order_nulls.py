"""PostgreSQL sorts NULL as the largest value, so it comes first in a descending order. DuckDB always puts it last."""

from sqlglot import exp

from policy.postgres.trees import NULLS_PLACED, SUFFIX


def order_nulls(tree: exp.Expr) -> None:
    for ordered in tree.find_all(exp.Ordered):
        if ordered.args.get("desc") and not ordered.meta.get(NULLS_PLACED):
            ordered.meta[SUFFIX] = " NULLS FIRST"
