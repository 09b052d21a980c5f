"""Names a secure view's columns. DuckDB would name an expression by its text, which is the policy itself."""

import re
from collections.abc import Iterator, Sequence

from policy.enforce import functions
from policy.secure_views.qualify import TEXT_NAMES, needs_a_name
from policy.sql.duckdb_trees import Node, Parser, called_name, children, is_a, kind, render_expression, walk
from policy.sql.quoting import fold

# The fields in which a query names a column.
_NAMING_KEYS = ("column_names", "exclude_list", "using_columns", "groups", "key", "column")


def name_outermost_items(body: Node) -> None:
    """Gives a plain alias to each outermost item that has no name. Call it before the body's names are resolved."""
    taken: set[str] = set()
    for position, item in enumerate(_outermost_items(body), 1):
        if needs_a_name(item):
            item["alias"] = _plain_name(called_name(item) or "", position, taken)


def readers_names(parser: Parser, body: Node, names: Sequence[str]) -> list[str]:
    """Returns what readers call the columns of a resolved body. A `*` can bring up a text from an inner query."""
    items = _outermost_items(body)
    written = {fold(item["alias"] or item.get("column_names", [""])[-1]) for item in items}
    patterns = "|".join(_text_patterns(parser, body)) or "(?!)"
    taken, renamed = set(map(fold, names)), []
    for position, name in enumerate(names, 1):
        # DuckDB adds a number to a name that is repeated.
        is_text = fold(name) not in written and re.fullmatch(rf"({patterns})([_:]\d+)*", name, re.DOTALL)
        renamed.append(_plain_name(name.partition("(")[0].strip('"'), position, taken) if is_text else name)
    return renamed


def rename_inner_items(parser: Parser, query: Node) -> bool:
    """Replaces each name that is an expression's text, unless the query uses it. Returns whether there was any.

    Such a name would reach the reader as the field of a whole row, or as a value of UNPIVOT.
    """
    nodes, new_names = list(walk(query)), dict[str, str]()
    used = {fold(name) for node in nodes for key in _NAMING_KEYS for name in _strings(node.get(key))}
    taken = used | {fold(node.get("alias", "")) for node in nodes}
    for node in nodes:
        unnamed = node["aggregates"] if kind(node) == "PIVOT" and len(node["aggregates"]) > 1 else ()
        for position, item in enumerate(node.get("select_list") or unnamed, 1):
            is_text = not item["alias"] if unnamed else item["alias"] in node.get(TEXT_NAMES, ())
            text = is_text and fold(item["alias"] or render_expression(parser, item))
            if text and not any(text in name for name in used):
                if text not in new_names:  # One text gets one name, for UNION BY NAME.
                    new_names[text] = _plain_name(called_name(item) or "", position, taken)
                item["alias"] = new_names[text]
    return bool(new_names)


def _strings(value: object) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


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
    # `COLUMNS(*) AS '\0_x'` builds a longer name around a text. A bare number could be a part of any name.
    yield from (re.escape(text) if text.isalnum() else f".*{re.escape(text)}.*" for text in node.get(TEXT_NAMES, ()))
    if kind(node) == "PIVOT" and len(node["aggregates"]) > 1:
        unnamed = (aggregate for aggregate in node["aggregates"] if not aggregate["alias"])
        yield from (f".*_{re.escape(render_expression(parser, aggregate))}" for aggregate in unnamed)
    for child in () if is_a(node, "SUBQUERY") else children(node):
        yield from _text_patterns(parser, child)
