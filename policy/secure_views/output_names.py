"""Names a secure view's columns. DuckDB would name an expression by its text, which is the policy itself."""

import re
from collections.abc import Iterator, Sequence

from policy.enforce import functions
from policy.secure_views.qualify import TEXT_NAMES, needs_a_name
from policy.sql.duckdb_trees import Node, Parser, called_name, children, is_a, kind, render_expression
from policy.sql.quoting import fold


def name_outermost_items(body: Node) -> None:
    """Call it before the body's names are resolved."""
    taken: set[str] = set()
    for position, item in enumerate(_outermost_items(body), 1):
        if needs_a_name(item):
            item["alias"] = _plain_name(called_name(item) or "", position, taken)


def readers_names(parser: Parser, body: Node, names: Sequence[str]) -> list[str]:
    """What readers call the given columns of a resolved body. A `*` can bring up a text from an inner query."""
    items = _outermost_items(body)
    written = {fold(item["alias"] or item.get("column_names", [""])[-1]) for item in items}
    patterns = "|".join(_text_patterns(parser, body)) or "(?!)"
    taken, renamed = set(map(fold, names)), []
    for position, name in enumerate(names, 1):
        # DuckDB adds a number to a name that is repeated.
        is_text = fold(name) not in written and re.fullmatch(rf"({patterns})([_:]\d+)*", name, re.DOTALL)
        renamed.append(_plain_name(name.partition("(")[0].strip('"'), position, taken) if is_text else name)
    return renamed


def _outermost_items(query: Node) -> Sequence[Node]:
    while query["type"] == "SET_OPERATION_NODE":
        query = (query["children"] or [query["left"]])[0]
    items: Sequence[Node] = query.get("select_list", ())
    return items


def _plain_name(function: str, position: int, taken: set[str]) -> str:
    name = function.removesuffix("_star")
    if name not in functions.ALLOWED or not name.isidentifier() or name in taken:
        name = f"column{position}"
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _text_patterns(parser: Parser, node: Node) -> Iterator[str]:
    """A subquery inside an expression names no column, so it is passed over."""
    yield from map(re.escape, node.get(TEXT_NAMES, ()))
    if kind(node) == "PIVOT" and len(node["aggregates"]) > 1:
        unnamed = (aggregate for aggregate in node["aggregates"] if not aggregate["alias"])
        yield from (f".*_{re.escape(render_expression(parser, aggregate))}" for aggregate in unnamed)
    for child in () if is_a(node, "SUBQUERY") else children(node):
        yield from _text_patterns(parser, child)
