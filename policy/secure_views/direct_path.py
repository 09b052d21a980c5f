"""Decides whether a reader's statement may read a secure view in place, and not from a slice.

There the reader's filters reach the table, and rows go out while the body still runs. A failure on a hidden row would
then tell which rows exist. So a body is admitted only if all its parts are on the lists below. The decision rests on
the body's syntax and on declared types, and never on a plan or on who is reading.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from policy.enforce import functions
from policy.secure_views.known_types import ZONED_TIMESTAMP, casts_safely, note_types, type_of
from policy.sql.definitions import Column, Macro
from policy.sql.duckdb_trees import Node, called_name, children, is_a, kind, path_of, walk
from policy.sql.quoting import fold

# The guards can put TRY around every expression in these.
_QUERY_PARTS = frozenset(
    "SELECT_NODE BASE_TABLE SUBQUERY EMPTY ORDER_MODIFIER DISTINCT_MODIFIER LIMIT_MODIFIER".split()  # noqa: SIM905
) | {"ORDER_DEFAULT", "ASCENDING", "DESCENDING", None}
# No TRY can go around an aggregate or a window, and these never fail. `sum`, for one, can overflow.
_NEVER_FAILING = frozenset("any_value count count_star dense_rank first max min rank row_number".split())  # noqa: SIM905
_NOW = ("now", "current_timestamp")
_ZONED_KEYWORDS = functions.CLOCK_KEYWORDS.difference(_NOW)


@dataclass(frozen=True)
class DirectPath:
    columns_of: Callable[[tuple[str, ...]], Sequence[Column]]
    macros: Mapping[str, Sequence[tuple[Macro, Node]]]
    """The overloads of each macro that the body calls, with their trees, under the name by which it calls them."""

    def admits(self, body: Node) -> bool:
        """Whether no hidden row can make the guarded body fail. Its types must have been noted."""
        has_late_filter = body["type"] != "SELECT_NODE" or body["having"] or body["qualify"]
        masks = () if has_late_filter else (*body["select_list"], *body["modifiers"])
        after_filter = {id(part) for mask in masks for part in _outside_subqueries(mask)}
        return all(self._is_listed(part, id(part) in after_filter) for part, _ in self._parts(body))

    def ignores_time_zone(self, body: Node) -> bool:
        """Whether the body gives the same in every zone: it may pass zoned values on, or compare two, and no more."""
        parts = list(self._parts(body))
        tables = (path_of(part) for part, _ in parts if kind(part) == "BASE_TABLE" and len(path_of(part)) > 1)
        has_zoned_values = any(_is_zoned(column.type) for path in tables for column in self.columns_of(path))
        has_zoned_values |= any(_name(part) in _NOW for part, _ in parts)
        return all(
            self._makes_no_zoned_value(part) and (is_untouched or not has_zoned_values or self._is_zoneless(part))
            for part, is_untouched in parts
        )

    def _parts(self, query: Node, is_macro: bool = False) -> Iterator[tuple[Node, bool]]:
        """Each node, those of the macros that it calls included, and whether its value is only passed or compared."""
        untouched: set[int] = set()
        for node in walk(query):
            if kind(node) == "SELECT_NODE" and not (is_macro and node is query):
                untouched.update(map(id, node["select_list"]))
            elif is_a(node, "COMPARISON") and {type_of(side) for side in children(node)} == {ZONED_TIMESTAMP}:
                untouched.update(map(id, children(node)))
            yield node, id(node) in untouched
            for macro, tree in self.macros.get(called_name(node) or "", ()):
                typed = copy.deepcopy(tree)
                note_types(typed, self.columns_of, _argument_types(macro, node))
                yield from self._parts(typed, is_macro=True)

    def _is_listed(self, node: Node, is_after_filter: bool) -> bool:
        name = called_name(node) or ""
        if name in self.macros:  # DuckDB casts an argument to the type of its parameter.
            return not any(parameter.type for macro, _ in self.macros[name] for parameter in macro.parameters)
        if name in functions.AGGREGATE or is_a(node, "WINDOW"):
            is_framed = node.get("start_expr") or node.get("end_expr")
            is_plain = name in _NEVER_FAILING and not (is_framed or node.get("filter") or node.get("filter_expr"))
            return is_after_filter or (is_plain and len(node["arguments"]) <= 1)
        if is_a(node, "SUBQUERY") or kind(node) == "SET_OPERATION_NODE":
            return casts_safely(node)
        if kind(node) == "JOIN":
            return node["ref_type"] in ("REGULAR", "CROSS") and casts_safely(node)
        return name not in functions.ROW_MULTIPLYING if "class" in node else kind(node) in _QUERY_PARTS

    def _makes_no_zoned_value(self, node: Node) -> bool:
        name = _name(node)
        if name in self.macros and not is_a(node, "COLUMN_REF"):
            texts = (f"{p.type} {p.default}" for macro, _ in self.macros[name] for p in macro.parameters)
            return not any(map(_is_zoned, texts))
        if is_a(node, "FUNCTION", "WINDOW"):
            return name in functions.ZONELESS or name in _NOW
        return not _is_zoned(node["type_name"]) if is_a(node, "TYPE") else name not in _ZONED_KEYWORDS

    def _is_zoneless(self, node: Node) -> bool:
        """Other expressions give a zoned value only if they are given one."""
        if is_a(node, "COLUMN_REF", "POSITIONAL_REFERENCE", "STAR", "SUBQUERY") or _name(node) in _NOW:
            known = type_of(node)
            return known is not None and not _is_zoned(known)
        return True


def _name(node: Node) -> str:
    return fold(node["column_names"][-1]) if is_a(node, "COLUMN_REF") else called_name(node) or ""


def _is_zoned(type_text: str) -> bool:
    """A VARIANT may hold a zoned value."""
    return any(word in type_text.upper() for word in ("TIME ZONE", "TZ", "VARIANT"))


def _outside_subqueries(node: Node) -> Iterator[Node]:
    yield node
    for child in () if is_a(node, "SUBQUERY") else children(node):
        yield from _outside_subqueries(child)


def _argument_types(macro: Macro, call: Node) -> list[tuple[str, str | None]]:
    names = [fold(parameter.name) for parameter in macro.parameters]
    given = {
        fold(argument["name"]) or name: type_of(argument["expression"])
        for name, argument in zip(names, call["arguments"], strict=False)
    }
    return [(name, given.get(name)) for name in names]
