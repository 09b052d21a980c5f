"""Finds the columns of a body that are a source column, unchanged. Only those may show that column's comment.

In doubt it finds none, where the lineage of `CHECK SHARE` finds too many. It does not look into the views that a body
names, since a view has comments of its own.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from policy.sql.definitions import Column, Key, Relation, key_of
from policy.sql.duckdb_trees import Node, called_name, is_a, kind, path_of, walk
from policy.sql.quoting import fold


@dataclass(frozen=True)
class Origin:
    relation: Key
    column: Column
    is_joined: bool = False
    """True if the body joins the relation to another, so that either could be a mapping table."""


_Outputs = Sequence[tuple[str | None, Origin | None]]
"""A query's columns in order, by their folded names. The name None stands for any number of columns of any names."""

_UNKNOWN: _Outputs = ((None, None),)


def find_origins(body: Node, find: Callable[[tuple[str, ...]], Relation | None]) -> dict[str, Origin]:
    """Takes a body as it was written, no two of whose columns have one name. The result is by folded names."""
    return {name: origin for name, origin in _Tracer(find, {}).query(body) if name and origin}


@dataclass(frozen=True)
class _Scope:
    tables: tuple[tuple[str, _Outputs], ...]
    merged: frozenset[str] = frozenset()
    """The columns that a USING or a NATURAL join takes from either side."""

    def column(self, written: Sequence[str]) -> Origin | None:
        *qualifier, name = map(fold, written)
        tables = [outputs for alias, outputs in self.tables if qualifier in ([], [alias])]
        found = [origin for outputs in tables for each, origin in outputs if each == name]
        return found[0] if len(found) == 1 and (qualifier or name not in self.merged) else None

    def star(self, star: Node) -> Iterator[tuple[str | None, Origin | None]]:
        qualifier = fold(star["relation_name"])
        tables = [outputs for alias, outputs in self.tables if qualifier in ("", alias)]
        has_qualified_names = star["qualified_exclude_list"] or any(e["key"].get("table") for e in star["rename_list"])
        if not tables or star["columns"] or star.get("expr") or star["alias"] or has_qualified_names:
            yield from _UNKNOWN
            return
        excluded, replaced = set(map(fold, star["exclude_list"])), {fold(e["key"]) for e in star["replace_list"]}
        renamed = {fold(entry["key"]["column"]): fold(entry["value"]) for entry in star["rename_list"]}
        for name, origin in (output for outputs in tables for output in outputs if output[0] not in excluded):
            is_changed = name in replaced or (not qualifier and name in self.merged)
            yield name and renamed.get(name, name), None if is_changed else origin


@dataclass(frozen=True)
class _Tracer:
    find: Callable[[tuple[str, ...]], Relation | None]
    ctes: Mapping[str, _Outputs]

    def query(self, query: Node) -> _Outputs:
        tracer = self
        for entry in query["cte_map"]["map"]:
            outputs = _UNKNOWN if entry["value"]["aliases"] else tracer._inner(entry["value"]["query_node"])
            tracer = replace(tracer, ctes={**tracer.ctes, fold(entry["key"]): outputs})
        if query["type"] == "SELECT_NODE":
            scope = tracer._scope(query["from_table"])
            return [output for item in query["select_list"] for output in _item(item, scope)]
        if query["type"] != "SET_OPERATION_NODE":
            return _UNKNOWN
        first, *others = [tracer._inner(side) for side in query.get("children") or [query["left"], query["right"]]]
        if not query["setop_type"].startswith("UNION"):
            return first
        # A union passes a column on only if each side has that same column in the same place.
        common = [
            (name, origin if all([(name, origin)] == list(other[at : at + 1]) for other in others) else None)
            for at, (name, origin) in enumerate(first)
        ]
        return common if query["setop_type"] == "UNION" else [*common, *_UNKNOWN]

    def _inner(self, query: Node) -> _Outputs:
        """DuckDB renames a column whose name an earlier one has, so nothing is known after one that may repeat."""
        outputs, seen = self.query(query), set[str | None]([None])

        def is_new(output: tuple[str | None, Origin | None]) -> bool:
            was_seen = output[0] in seen and output[0] != ""
            seen.add(output[0])
            return not was_seen

        known = list(takewhile(is_new, outputs))
        return known if len(known) == len(outputs) else [*known, *_UNKNOWN]

    def _scope(self, table: Node) -> _Scope:
        if kind(table) == "JOIN":
            return self._join(table)
        outputs, path = _UNKNOWN, path_of(table) if kind(table) == "BASE_TABLE" else ()
        if table.get("column_name_alias"):
            pass
        elif kind(table) == "SUBQUERY":
            outputs = self._inner(table["subquery"]["node"])
        elif len(path) == 1 and fold(path[0]) in self.ctes:
            outputs = self.ctes[fold(path[0])]
        elif path and (found := self.find(path)):
            key = key_of(found.schema, found.name)
            outputs = [(fold(column.name), Origin(key, column)) for column in found.columns] or _UNKNOWN
        return _Scope(((fold(table["alias"] or "".join(path[-1:])), outputs),))

    def _join(self, join: Node) -> _Scope:
        left, right = self._scope(join["left"]), self._scope(join["right"])
        if join["alias"] or join["join_type"] in ("RIGHT_SEMI", "RIGHT_ANTI"):
            return _Scope((("", _UNKNOWN),))
        if join["join_type"] in ("SEMI", "ANTI"):
            return left
        tables = tuple(
            (alias, [(name, origin and replace(origin, is_joined=True)) for name, origin in outputs])
            for alias, outputs in (*left.tables, *right.tables)
        )
        every = [name or "" for _, outputs in tables for name, _ in outputs]
        merged = every if join["ref_type"] == "NATURAL" else map(fold, join["using_columns"])
        return _Scope(tables, left.merged.union(right.merged, merged))


def _item(item: Node, scope: _Scope) -> _Outputs:
    if is_a(item, "STAR"):
        return list(scope.star(item))
    if is_a(item, "COLUMN_REF"):
        return [(fold(item["alias"] or item["column_names"][-1]), scope.column(item["column_names"]))]
    may_expand = is_a(item, "POSITIONAL_REFERENCE") or any(
        is_a(part, "STAR") or called_name(part) in ("unnest", "unlist") for part in walk(item)
    )
    return _UNKNOWN if may_expand else [(fold(item["alias"]), None)]
