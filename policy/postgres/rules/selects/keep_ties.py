"""`FETCH FIRST n ROWS WITH TIES` becomes a test of each row's rank, since DuckDB lacks it."""

from sqlglot import exp

from policy.postgres.trees import NULLS_PLACED, Template, clause, copied, refusal, replace
from policy.sql.quoting import fold


def keep_ties(tree: exp.Expr) -> None:
    for fetch in list(tree.find_all(exp.Fetch)):
        options, select = fetch.args.get("limit_options"), fetch.parent
        if options and options.args.get("with_ties") and not options.args.get("percent"):
            # DuckDB would rank the rows before DISTINCT, and before a function makes several of one.
            is_plain = isinstance(select, exp.Select) and not any(map(select.args.get, ("distinct", "qualify")))
            if not isinstance(select, exp.Select) or not is_plain or any(map(_multiplies_rows, select.expressions)):
                raise refusal("WITH TIES on a query with DISTINCT, UNION or a set", "Put that query in a subquery.")
            if order := select.args.get("order"):
                _rank(select, order, fetch)


def _multiplies_rows(item: exp.Expr) -> bool:
    return any(fold(node.name).partition("(")[0] == "unnest" for node in item.find_all(exp.Anonymous, Template))


def _rank(select: exp.Select, order: exp.Order, fetch: exp.Fetch) -> None:
    keys = [clause(f"$1{_direction(ordered)}", copied(_key(select, ordered.this))) for ordered in order.expressions]
    count, offset = fetch.args.get("count") or exp.Literal.number(1), select.args.get("offset")
    skipped = copied(offset.expression) if offset else exp.Literal.number(0)
    listed = ", ".join(f"${at + 4}" for at in range(len(keys)))
    text = f"QUALIFY rank() OVER (ORDER BY {listed}) <= $2 + ($3) AND $2 > 0 $1"
    replace(order, lambda old: clause(text, old, count, skipped, *keys))
    replace(fetch, lambda _: clause(""))


def _direction(ordered: exp.Ordered) -> str:
    is_descending = bool(ordered.args.get("desc"))
    nulls_first = ordered.args.get("nulls_first") if ordered.meta.get(NULLS_PLACED) else is_descending
    return " DESC" * is_descending + (" NULLS FIRST" if nulls_first else " NULLS LAST")


def _key(select: exp.Select, key: exp.Expr) -> exp.Expr:
    """Returns what a position or a column's name in ORDER BY stands for, since a window's order takes neither."""
    if isinstance(key, exp.Literal) and key.is_int:
        items = select.expressions[: int(key.name)]
        if any(item.is_star for item in items) or not 0 < len(items) == int(key.name):
            raise refusal("WITH TIES on this position in ORDER BY", "Write the column's name there.")
        return exp.Paren(this=copied(items[-1].unalias()))
    names = (item for item in select.expressions if isinstance(key, exp.Column) and not key.table)
    return next((item.unalias() for item in names if fold(item.alias) == fold(key.name)), key)
