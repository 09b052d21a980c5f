"""Gives columns PostgreSQL's names, by which a client, an outer query or ORDER BY may call them."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from policy.postgres.trees import SUFFIX, is_star_pattern, operator_of, replace, written_type
from policy.postgres.typed.types import of_written
from policy.secure_views.body_rules import SESSION_KEYWORDS
from policy.sql.quoting import fold

UNNAMED = "?column?"

_WRAPPERS = (exp.Bracket, exp.Collate, exp.Filter, exp.Paren, exp.Window, exp.WithinGroup)
_BY_SYNTAX: Mapping[type, str] = {
    exp.Array: "array",
    exp.Exists: "exists",
    exp.Tuple: "row",
}
_BY_OPERATOR = {"AT TIME ZONE": "timezone", "OVERLAPS": "overlaps", "IS NORMALIZED": "is_normalized"}


def name_columns(tree: exp.Expr) -> None:
    for select in list(tree.find_all(exp.Select, exp.Returning)):
        for column in list(select.expressions):
            replace(column, _named)
    # DuckDB calls these `col0`, `col1`…, and keeps doing so for a statement that uses those names.
    if not any(fold(column.name).removeprefix("col").isdecimal() for column in tree.find_all(exp.Column)):
        for rows in tree.find_all(exp.Values):
            if rows.alias and not rows.alias_column_names and isinstance(rows.parent, exp.From | exp.Join):
                count = len(rows.expressions[0].expressions)
                rows.meta[SUFFIX] = f"({', '.join(f'column{at + 1}' for at in range(count))})"


def name_used_columns(tree: exp.Expr) -> None:
    """Names a subquery's column only if the query around it uses that name, which DuckDB would not find."""
    for select in list(tree.find_all(exp.Select)):
        source = (select.args.get("from_") or exp.From()).this
        outer = select.parent_select
        is_alone = not select.args.get("joins") and (outer is None or select.find_ancestor(exp.From, exp.CTE))
        if isinstance(source, exp.Subquery) and is_alone and (inner := _first_select(source)):
            missing = {fold(c.name) for c in select.find_all(exp.Column) if c.parent_select is select}
            missing -= {
                fold(each.alias_or_name) for each in inner.expressions if isinstance(each, exp.Alias | exp.Column)
            }
            missing -= {
                fold(each.alias) for each in select.expressions if fold(each.alias) != fold(each.unalias().name)
            }
            for column in () if any(map(_expands, inner.expressions)) else list(inner.expressions):
                if (name := _name_of(column)) in missing:
                    missing.remove(name)
                    replace(column, _named)


def fold_names(tree: exp.Expr) -> None:
    """A name without quotes is in lower case."""
    for name in _declared_names(tree):
        if isinstance(name, exp.Identifier) and not name.quoted and name.name != fold(name.name):
            name.set("this", fold(name.name))


def _declared_names(tree: exp.Expr) -> Iterator[exp.Expr | None]:
    for node in tree.find_all(exp.Alias, exp.TableAlias, exp.ColumnDef, exp.Create):
        if isinstance(node, exp.Create):
            target = node.this.this if isinstance(node.this, exp.Schema) else node.this
            yield from (target.this, *node.this.expressions) if isinstance(target, exp.Table) else ()
        elif not isinstance(node.parent, exp.DataType):
            yield from node.args.get("columns") or [node.args.get("alias") or node.this]


def _first_select(query: exp.Expr) -> exp.Select | None:
    while isinstance(query, exp.Subquery | exp.SetOperation):
        query = query.this
    return query if isinstance(query, exp.Select) else None


def _named(column: exp.Expr) -> exp.Expr | None:
    if isinstance(column, exp.Alias | exp.Column | exp.PositionalColumn) or _expands(column):
        return None
    if isinstance(column, exp.Subquery) and column.alias:
        return None
    name = _name_of(column)
    # DuckDB would take a bare `current_schema` in the same list for a use of the alias.
    if name is None or name in SESSION_KEYWORDS:
        return None
    return exp.Alias(this=column, alias=exp.to_identifier(name, quoted=True))


def _expands(column: exp.Expr) -> bool:
    """Returns whether the item stands for many columns, all of which would get the one alias."""
    nodes = column.walk(prune=lambda node: isinstance(node, exp.Query))
    return (
        (column.is_star and not isinstance(column, exp.Query))
        or is_star_pattern(column)
        or any(
            isinstance(n, exp.Columns) or (isinstance(n, exp.Anonymous) and fold(n.name) == "columns") for n in nodes
        )
    )


def _name_of(node: exp.Expr) -> str | None:
    """Returns None for a word such as `current_date`, which DuckDB names alike."""
    if isinstance(node, exp.Func) and not node.args:
        return None
    if name := _own_name(node):
        return name
    while isinstance(node, _WRAPPERS):
        node = node.this
    if isinstance(node, exp.Cast):
        written = written_type(node).partition("(")[0].partition("[")[0]
        if written == "varbit" and node.this.name.startswith(("b", "x")):  # It was written as B'…' or X'…'.
            return UNNAMED
        if (kind := of_written(written_type(node).partition("[")[0]).name) in ("text", "bit") and "var" in written:
            return "varchar" if kind == "text" else "varbit"
        return written.partition(" ")[0] if kind in ("opaque", "text", "json") else kind
    return node.key if isinstance(node, exp.Case | exp.Interval) else UNNAMED


def _own_name(node: exp.Expr | None) -> str:
    """Returns a name that a cast or a CASE around the node keeps, or an empty string."""
    if isinstance(node, (*_WRAPPERS, exp.Cast, exp.Case)):
        return _own_name(node.args.get("default" if isinstance(node, exp.Case) else "this"))
    if isinstance(node, exp.Alias | exp.Column | exp.Identifier):
        return node.alias_or_name
    if isinstance(node, exp.Anonymous) and not operator_of(node):
        return fold(node.name)
    if isinstance(node, exp.Dot):
        return _own_name(node.expression)
    if isinstance(node, exp.Subquery) and (select := _first_select(node)) and select.expressions:
        return "" if select.is_star else _name_of(select.expressions[0]) or ""
    if isinstance(node, exp.Func) and not node.args:
        return node.sql().lower()
    return _BY_SYNTAX.get(type(node)) or _BY_OPERATOR.get(operator_of(node), "")
