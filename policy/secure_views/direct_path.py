"""Decides whether a reader's statement may read a secure view in place, and not from a slice.

There the reader's filters reach the table, and rows go out while the body still runs. A failure on a hidden row would
then tell which rows exist. So a body is admitted only if all its parts are on the lists below. The decision rests on
the body's syntax and on declared types, and never on a plan or on who is reading.
"""

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from policy.enforce import functions
from policy.secure_views.known_types import (
    ZONED_TIMESTAMP,
    casts_safely,
    filters_after_select_list,
    note_types,
    type_of,
)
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
        has_late_filter = body["type"] != "SELECT_NODE" or filters_after_select_list(body)
        masks = set() if has_late_filter else set(map(id, (*body["select_list"], *body["modifiers"])))
        return self._is_listed(body, False) and all(self._admits(part, id(part) in masks) for part in children(body))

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
        """Yields each node, those of called macros included, and whether its value is only passed on or compared."""
        untouched: set[int] = set()
        for node in walk(query):
            if kind(node) == "SELECT_NODE" and not (is_macro and node is query):
                untouched.update(map(id, node["select_list"]))
            elif is_a(node, "COMPARISON") and {type_of(side) for side in children(node)} == {ZONED_TIMESTAMP}:
                untouched.update(map(id, children(node)))
            yield node, id(node) in untouched
            for tree in self._called_macros(node):
                yield from self._parts(tree, is_macro=True)

    def _called_macros(self, call: Node) -> Iterator[Node]:
        """Yields the definition of each overload, with the types that this call's arguments give it."""
        for macro, tree in self.macros.get(called_name(call) or "", ()):
            typed = copy.deepcopy(tree)
            note_types(typed, self.columns_of, _argument_types(macro, call))
            yield typed

    def _admits(self, node: Node, is_after_filter: bool) -> bool:
        sees_shared_rows_only = is_after_filter and not is_a(node, "SUBQUERY")
        parts = (*children(node), *self._called_macros(node))
        return self._is_listed(node, is_after_filter) and all(self._admits(p, sees_shared_rows_only) for p in parts)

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
        if kind(node) == "BASE_TABLE" and len(path_of(node)) > 1:  # DuckDB may cast another value to a column's type.
            words = (re.findall(r"\w+", fold(column.type)) for column in self.columns_of(path_of(node)))
            return all(map(functions.UNCAUGHT_TYPES.isdisjoint, words))
        if is_a(node, "TYPE"):
            return is_after_filter or fold(node["type_name"]) not in functions.UNCAUGHT_TYPES
        if is_a(node, "FUNCTION"):
            return name not in functions.ROW_MULTIPLYING if is_after_filter else _is_caught_by_try(node)
        return "class" in node or kind(node) in _QUERY_PARTS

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


def _is_caught_by_try(call: Node) -> bool:
    if called_name(call) not in functions.CAUGHT_ON_DATES:
        return called_name(call) in functions.CAUGHT_BY_TRY
    return all(
        type_of(value) in ("DATE", "TIMESTAMP", ZONED_TIMESTAMP)
        or fold(value.get("literal", {}).get("text", "")) in functions.CAUGHT_UNITS
        for value in (argument["expression"] for argument in call["arguments"])
    )


def _argument_types(macro: Macro, call: Node) -> list[tuple[str, str | None]]:
    names = [fold(parameter.name) for parameter in macro.parameters]
    given = {
        fold(argument["name"]) or name: type_of(argument["expression"])
        for name, argument in zip(names, call["arguments"], strict=False)
    }
    return [(name, given.get(name)) for name in names]
