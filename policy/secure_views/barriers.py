"""Puts a body behind a barrier, so that a reader's filter can be pushed to the table and nothing else can.

The body's filter goes in a DuckDB SECURE VIEW, past which the optimizer moves nothing that can fail, and the masks go
above it. In one view, a reader's `WHERE masked = 1` would be pushed down with the mask inside it, and run on hidden
rows. A body that cannot be split like this ends in OFFSET 0, past which nothing at all is pushed.
"""

import copy
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from catalog.errors import SqlState, StatementError
from policy.secure_views.try_guards import Guard
from policy.sql.definitions import Column
from policy.sql.duckdb_trees import Node, Parser, called_name, is_a, kind, select_all, subquery, walk
from policy.sql.quoting import fold


class Maker(Protocol):
    """Both methods pass the query through the gate, and raise StatementError if it does not bind."""

    def columns(self, query: Node) -> tuple[Column, ...]: ...

    def create_barrier(self, query: Node) -> Node:
        """Makes a SECURE VIEW of the query, and returns a reference to it."""


@dataclass
class Barriers:
    parser: Parser
    maker: Maker
    opaque_macros: Mapping[str, str]
    spanning_macros: Container[str]
    is_fully_guarded: bool = True
    """It becomes false once a query has had to be left with only its conditions guarded."""

    def protect(self, body: Node) -> Node:
        """Returns a query that gives the body's rows. The body itself is left as it is."""
        return self._split(body) or select_all(self.parser, self._barrier(body, pushes_filters=_has_no_masks(body)))

    def _split(self, body: Node) -> Node | None:
        """Returns the masks over a barrier that holds the filter, or None unless the body reads one relation."""
        if body["type"] != "SELECT_NODE" or body["having"] or body["qualify"] or _has_no_masks(body):
            return None
        source = body["from_table"]
        if kind(source) not in ("BASE_TABLE", "SUBQUERY") or _is_distinct_on(body):
            return None
        rows = select_all(self.parser, source) | {"where_clause": body["where_clause"], "cte_map": body["cte_map"]}
        try:
            if self._filters_on_an_alias(body, rows):
                return None
            barrier = self._barrier(rows, pushes_filters=True)
            barrier["alias"] = source["alias"] or source.get("table_name", "")
            masks = copy.deepcopy(body) | {"from_table": barrier, "where_clause": None}
            if any(is_a(n, "SUBQUERY") or called_name(n) in self.opaque_macros for n in walk(masks)):
                # A mask's subquery reads hidden rows of its own.
                return select_all(self.parser, self._barrier(masks, pushes_filters=True))
            self.maker.columns(masks)
        except StatementError as error:  # The filter uses an alias, or a mask uses rowid.
            _raise_if_canceled(error)
            return None
        return masks

    def _filters_on_an_alias(self, body: Node, rows: Node) -> bool:
        """Without the select list most aliases just fail to bind, but one called `user` would become the function."""
        parts = walk(body["where_clause"] or {})
        names = {fold(part["column_names"][0]) for part in parts if is_a(part, "COLUMN_REF")}
        aliases = names & {fold(item["alias"]) for item in body["select_list"]}
        return bool(aliases and aliases - {fold(column.name) for column in self.maker.columns(rows)})

    def _barrier(self, query: Node, pushes_filters: bool) -> Node:
        guard = Guard(self.parser, self.opaque_macros, self.spanning_macros)
        try:
            return self._sealed(guard.body(copy.deepcopy(query)), pushes_filters)
        except StatementError as error:
            _raise_if_canceled(error)
        guarded = replace(guard, guards_columns=False).body(copy.deepcopy(query))
        barrier = self._sealed(guarded, pushes_filters=False)
        self.is_fully_guarded = False
        return barrier

    def _sealed(self, query: Node, pushes_filters: bool) -> Node:
        if not pushes_filters:
            query = self._fenced(subquery(self.parser, query, "t"))
        # Without a WHERE, DuckDB's barrier passes on the statistics of hidden values.
        sealed = self.parser.parse("FROM t WHERE true") | {"from_table": subquery(self.parser, query, "t")}
        barrier = self.maker.create_barrier(sealed)
        # A filter that got inside would meet the statistics of hidden rows, which would decide whether the body runs.
        return barrier if pushes_filters else subquery(self.parser, self._fenced(barrier), "t")

    def _fenced(self, source: Node) -> Node:
        return self.parser.parse("FROM t OFFSET 0") | {"from_table": source}


def _raise_if_canceled(error: StatementError) -> None:
    """Such an error says nothing about the body, and must not choose a weaker form of it."""
    if error.sqlstate in (SqlState.QUERY_CANCELED, SqlState.OUT_OF_MEMORY, SqlState.INTERNAL_ERROR):
        raise error


def _has_no_masks(query: Node) -> bool:
    if query["type"] != "SELECT_NODE" or query["group_expressions"] or _is_distinct_on(query):
        return False
    return all(is_a(i, "COLUMN_REF") or (is_a(i, "STAR") and not i["replace_list"]) for i in query["select_list"])


def _is_distinct_on(query: Node) -> bool:
    return any(modifier.get("distinct_on_targets") for modifier in query["modifiers"])
