"""Rewrites a body so that nothing in it fails because of a hidden row.

That a query fails is a leak in itself: a reader could ask for one id after another, and learn which hidden rows
exist. So whatever is evaluated before the last filter goes inside TRY, and a row whose filter fails is not shared.
TRY takes no subquery, aggregate or window; these opaque parts are computed outside it, and guarded on their own.

A failure must never share a row that would otherwise be hidden. So where a match hides rows, as under NOT EXISTS, a
condition that fails counts as a match. Where that cannot be told, a subquery fails unless it gives the same
answer both ways.

What is known not to fail stays outside TRY, where DuckDB can use it to skip rows and to drive a hash join.
"""

import copy
import hashlib
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from policy.enforce import functions
from policy.secure_views.filtered_columns import Columns, read_from, read_in_select, read_on_each_side
from policy.secure_views.known_types import (
    BOOLEAN,
    TEXT,
    ZONED_TIMESTAMP,
    filters_after_select_list,
    meet_safely,
    type_of,
)
from policy.secure_views.macro_arguments import spans_rows, values_given
from policy.sql.duckdb_trees import (
    GENERATED_PREFIX,
    Node,
    Parser,
    called_name,
    children,
    conjuncts,
    expression,
    is_a,
    kind,
    map_children,
    path_of,
    render_expression,
    set_path,
    shape,
    subquery,
    walk,
)
from policy.sql.quoting import fold

_LEAVES = ("COLUMN_REF", "CONSTANT", "POSITIONAL_REFERENCE", "STAR")
_NULL_TESTS = ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")
_NULL_SAFE_COMPARISONS = ("COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM")
_NEVER_FAIL_ON_TEXT = functions.IDENTITY | {"||", "lower", "ltrim", "md5", "rtrim", "trim", "upper"}
# For each type, those to which DuckDB converts it when the two are compared.
_CONVERTED_TO = {
    TEXT: ("SMALLINT", "INTEGER", "BIGINT", "BOOLEAN", "UUID", "DATE", "TIMESTAMP", ZONED_TIMESTAMP),
    "DATE": ("TIMESTAMP", ZONED_TIMESTAMP),
    "TIMESTAMP": (ZONED_TIMESTAMP,),
}
# Under NOT, a row that matches hides something, so one that fails counts as a match.
_FAILURE_MATCHES = "coalesce(TRY($1::BOOLEAN), TRY($1::BOOLEAN IS NULL) IS NOT TRUE)"
_VALUE = f"{GENERATED_PREFIX}value"
# A scalar subquery with more than one row would be an error too, so it gives NULL.
_ONLY_VALUE = f'CASE WHEN count(*) = 1 THEN first("{_VALUE}") END'
_SUMMARY = f"{{'rows': count(*), 'truth': ({_ONLY_VALUE})::VARCHAR = 'true'}}"
_INTEGERS = "('TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT', 'HUGEINT')"
# DuckDB folds this to a constant each time that it binds the body, with the reader's own identity.
_NEEDS_NO_CAST = f"typeof($1) = typeof($2) OR (typeof($1) IN {_INTEGERS} AND typeof($2) IN {_INTEGERS})"


@dataclass(frozen=True)
class Guard:
    """Rewrites a tree in place. It reads the types that `note_types` left there."""

    parser: Parser
    opaque_macros: Mapping[str, str]
    """For each macro that no TRY can go around, this names the copy that is guarded for use under NOT."""
    spanning_macros: Container[str]
    """The macros that hold a window or an aggregate."""
    guards_columns: bool = True
    """If false, only conditions are guarded. That is the last resort for a query that no longer binds with more."""
    _ctes: Mapping[str, Callable[[bool, Columns], str]] = field(default_factory=dict)
    """For each CTE in scope, a function that returns the name of a copy that is guarded for one use of it."""
    _opaque_aliases: frozenset[str] = frozenset()
    _groups: tuple[tuple[Node, bool], ...] = field(default=())
    """The shape of each GROUP BY expression, and whether it is guarded. Each use must be rewritten alike."""
    _negated: bool = False
    """Whether more rows here mean fewer rows shared, as under NOT EXISTS."""

    def body(self, query: Node) -> Node:
        """The outermost select list is left alone: it sees shared rows only, and a mask that fails is an error."""
        return self._query(query, outermost=True)

    def macro(self, definition: Node, negated: bool, computed_parameters: frozenset[str]) -> Node:
        """An argument is pasted in, and may be opaque. So the parameters that are not constants stay outside TRY."""
        shadowed = (_column_names(part["lhs"]) for part in walk(definition) if is_a(part, "LAMBDA"))
        return replace(self, _negated=negated, _opaque_aliases=computed_parameters.difference(*shadowed))._value(
            definition
        )

    def is_opaque(self, node: Node) -> bool:
        name = called_name(node) or ""
        return (
            is_a(node, "SUBQUERY", "WINDOW")
            or node.get("type") == "GROUPING_FUNCTION"
            or name in functions.AGGREGATE
            or name in functions.ROW_MULTIPLYING
            or name in self.opaque_macros
            or (is_a(node, "COLUMN_REF") and fold(node["column_names"][0]) in self._opaque_aliases)
            or self._group_is_guarded(node) is not None
        )

    def _query(self, query: Node, outermost: bool = False, filtered: Columns = frozenset()) -> Node:
        """`filtered` are the query's columns that a filter around it reads."""
        guard = replace(self, _opaque_aliases=frozenset(), _groups=())
        for entry in list(query["cte_map"]["map"]):
            guard = guard._with_cte(entry, query["cte_map"]["map"])
        if query["type"] == "SELECT_NODE":
            return guard._select(query, outermost and not filters_after_select_list(query), filtered)
        operands = query.get("children") or [query["left"], query["right"]]
        operation = query.get("setop_type", "")
        for index, operand in enumerate(operands):
            side = guard._flipped() if index and operation == "EXCEPT" else guard
            is_union = operation.startswith("UNION")
            side._query(operand, outermost and is_union, filtered if is_union else frozenset())
        return query

    def _with_cte(self, entry: Node, entries: list[Node]) -> "Guard":
        """Guards a CTE, and returns the guard for what follows it. A use that needs other guards gets a copy."""
        name, as_written = str(entry["key"]), copy.deepcopy(entry)
        is_recursive = entry["value"]["query_node"]["type"] == "RECURSIVE_CTE_NODE"

        @cache
        def name_for(negated: bool, filtered: Columns) -> str:
            if is_recursive or (negated, filtered) == (self._negated, frozenset()):
                return name
            version = copy.deepcopy(as_written)
            replace(self, _negated=negated)._query(version["value"]["query_node"], filtered=filtered)
            if (guarded := shape(version["value"])) == shape(entry["value"]):
                return name
            version["key"] = key = GENERATED_PREFIX + hashlib.sha256(repr((name, guarded)).encode()).hexdigest()[:16]
            if all(each["key"] != key for each in entries):
                entries.insert([each is entry for each in entries].index(True), version)
            return key

        following = replace(self, _ctes={**self._ctes, fold(name): name_for})
        (following if is_recursive else self)._query(entry["value"]["query_node"])
        return following

    def _select(self, select: Node, outermost: bool, by_outer_filters: Columns) -> Node:
        filtered, read = read_in_select(select, by_outer_filters, self.spanning_macros)
        if self._negated:
            filtered, read = frozenset(), []
        guards_items = self.guards_columns and not outermost
        self._table(select["from_table"], filtered)
        aliases: frozenset[str] = frozenset()
        for item in select["select_list"]:
            if item["alias"] and any(map(replace(self, _opaque_aliases=aliases).is_opaque, walk(item))):
                aliases |= {fold(item["alias"])}
        rows = replace(self, _opaque_aliases=aliases)
        computed = [group for group in select["group_expressions"] if not is_a(group, *_LEAVES)]
        groups = replace(rows, _groups=tuple((shape(group), guards_items) for group in computed))

        conditions = [rows._condition(select["where_clause"])] if select["where_clause"] else []
        if guards_items:
            conditions += rows._successes(read)
            parts = (part for item in read for part in rows._two_way_parts(item, is_one_way=False))
            conditions += filter(None, (rows._agreement(p) for p in parts if not spans_rows(p, self.spanning_macros)))
            select["group_expressions"] = [rows._value(group) for group in select["group_expressions"]]
        select["where_clause"] = self._all(conditions)
        guard_item = groups._value if guards_items else groups._subqueries_in
        select["select_list"] = [guard_item(item) | {"alias": item["alias"]} for item in select["select_list"]]
        for clause in ("having", "qualify"):
            select[clause] = select[clause] and groups._condition(select[clause])
        guard_modifier = groups._sort_keys if guards_items else groups._subqueries_in
        select["modifiers"] = [guard_modifier(modifier) for modifier in select["modifiers"]]
        return select

    def _sort_keys(self, node: Node) -> Node:
        """Guards the keys of ORDER BY or DISTINCT ON. Inside TRY, a collated alias would mean the column instead."""
        if "class" not in node or is_a(node, "COLLATE"):
            return map_children(node, self._sort_keys)
        return self._value(node)

    def _table(self, table: Node, filtered: Columns = frozenset()) -> None:
        match kind(table):
            case "JOIN":
                right = self._flipped() if table["join_type"] == "ANTI" else self
                on_left, on_right = read_on_each_side(table, filtered)
                self._table(table["left"], on_left)
                right._table(table["right"], on_right)
                if condition := table["condition"]:
                    is_outer = table["join_type"] != "INNER" and table["ref_type"] == "REGULAR"
                    table["condition"] = right._condition(condition, needs_keys=is_outer)
            case "SUBQUERY":
                self._query(table["subquery"]["node"], filtered=read_from(table, filtered))
            case "BASE_TABLE" if len(path_of(table)) == 1 and (name_for := self._ctes.get(fold(table["table_name"]))):
                alias = table["alias"] or table["table_name"]
                set_path(table, name_for(self._negated, read_from(table, filtered)))["alias"] = alias
            case "TABLE_FUNCTION":
                self._inside(table["function"])
            case "PIVOT":
                self._table(table["source"])
                if self.guards_columns:
                    self._pivot(table)
            case "EXPRESSION_LIST" if self.guards_columns:
                self._inside(table)
            case _:
                self._subqueries_in(table)

    def _pivot(self, pivot: Node) -> None:
        aggregates = pivot["aggregates"]
        for aggregate in aggregates if len(aggregates) > 1 else ():  # Their texts then go into the columns' names.
            aggregate["alias"] = aggregate["alias"] or render_expression(self.parser, aggregate)
        pivot["aggregates"] = [self._value(aggregate) for aggregate in aggregates]
        for column in pivot["pivots"]:
            column["pivot_expressions"] = [self._value(part) for part in column["pivot_expressions"]]

    def _condition(self, condition: Node, needs_keys: bool = False) -> Node | None:
        return self._all([self._conjunct(conjunct, needs_keys) for conjunct in conjuncts(condition)])

    def _conjunct(self, conjunct: Node, needs_keys: bool) -> Node:
        """Guards a condition. A subquery in it that may count for or against a row must give one answer both ways."""
        checked = copy.deepcopy(conjunct)
        agreements = {id(part): test for part in self._two_way_parts(checked) if (test := self._agreement(part))}
        guarded = self._one_way(conjunct, needs_keys)
        if not agreements:
            return guarded
        checked = self._attempt(self._truth_template, checked, agreements)
        return expression(self.parser, "$1 OR $2" if self._negated else "$1 AND $2", guarded, checked)

    def _two_way_parts(self, node: Node, is_one_way: bool = True) -> Iterator[Node]:
        """Only under AND, OR and NOT is it known which way a subquery counts, and not for one that gives it a value."""
        if not self.is_opaque(node):
            for child in children(node):
                yield from self._two_way_parts(child, is_one_way and _is_logical(node))
            return
        selected = node["subquery"]["node"].get("select_list", ()) if node.get("subquery_type") == "SCALAR" else ()
        values = [*selected, node.get("child") or {}] if is_one_way else [node]
        if any(is_a(p, "SUBQUERY") or called_name(p) in self.opaque_macros for v in values for p in walk(v)):
            yield node

    def _agreement(self, part: Node) -> Node | None:
        """Returns a test that it makes no difference whether a failure in the part matches, or None if it never does.

        It compares only truths and counts. A sum of doubles or an unordered list can differ between any two runs.
        """
        part, summary = copy.deepcopy(part), _SUMMARY
        test = "($1::VARCHAR = 'true') IS NOT DISTINCT FROM ($2::VARCHAR = 'true')"
        if part.get("subquery_type") == "SCALAR":
            query, test = part["subquery"]["node"], "$1 IS NOT DISTINCT FROM $2"
            if _is_plain_aggregate(query, self.spanning_macros):
                query["select_list"], summary = [expression(self.parser, "count(*)")], _ONLY_VALUE
        one, other = (guard._opaque(copy.deepcopy(part), summary) for guard in (self, self._flipped()))
        return None if shape(one) == shape(other) else expression(self.parser, test, one, other)

    @property
    def _truth_template(self) -> str:
        return _FAILURE_MATCHES if self._negated else "TRY($1::BOOLEAN)"

    def _one_way(self, conjunct: Node, needs_keys: bool) -> Node:
        if self._cannot_fail(conjunct):
            is_safe = not self._negated or _needs_no_cast_to_boolean(conjunct)
            return self._truth(conjunct) if is_safe else self._attempt(_FAILURE_MATCHES, conjunct)
        if conjunct.get("subquery_type") == "ANY" and not self._negated:
            return self._opaque(conjunct)  # A NULL on the left of IN drops the row, and DuckDB can still join on it.
        attempt = self._truth_template
        sides = children(conjunct)
        is_comparison = is_a(conjunct, "COMPARISON") and conjunct["type"] not in _NULL_SAFE_COMPARISONS
        if (is_comparison or is_a(conjunct, "BETWEEN")) and not self._negated and self._compare_by_side(sides):
            return conjunct
        is_plain = not any(self.is_opaque(part) and not is_a(part, "COLUMN_REF") for part in walk(conjunct))
        if is_comparison and is_plain and not any(is_a(part, "STAR") for part in walk(conjunct)):
            return self._compare_if_alike(conjunct, attempt, needs_keys)
        return self._attempt(attempt, conjunct)

    def _compare_by_side(self, sides: list[Node]) -> bool:
        """Guards each side by itself, with DuckDB's cast written out, if the types are known well enough for that."""
        types = [type_of(side) for side in sides]
        targets = (t for t in types if all(t == other or t in _CONVERTED_TO.get(other or "", ()) for other in types))
        target = None if meet_safely(types) else next(targets, None)
        if target is None and not meet_safely(types):
            return False
        for side, side_type in zip(sides, types, strict=True):
            guarded = self._value(copy.copy(side))
            if target not in (None, side_type):
                guarded = expression(self.parser, f"TRY_CAST($1 AS {target})", guarded)
            side.clear()
            side.update(guarded)
        return True

    def _compare_if_alike(self, comparison: Node, attempt: str, needs_keys: bool) -> Node:
        """Lets DuckDB choose by the types. Inside TRY, a comparison could not drive a hash join."""
        otherwise = self._attempt(attempt, copy.deepcopy(comparison))
        if self._negated and not all(map(self._cannot_fail, children(comparison))):
            return otherwise
        sides = children(map_children(comparison, self._value))
        template = f"CASE WHEN {_NEEDS_NO_CAST} THEN $3 ELSE $4 END"
        if needs_keys and comparison["type"] == "COMPARE_EQUAL":
            # DuckDB picks an outer join's keys before it folds a CASE. If the types differ, these keys always match.
            left, right = (f"(CASE WHEN {_NEEDS_NO_CAST} THEN {side} END)" for side in ("$1", "$2"))
            template = f"{left} IS NOT DISTINCT FROM {right} AND {template}"
        return expression(self.parser, template, *sides, comparison, otherwise)

    def _truth(self, node: Node) -> Node:
        """Guards a value that is used as a condition, which DuckDB would cast to a boolean outside any TRY."""
        is_boolean, guarded = type_of(node) == BOOLEAN, self._value(node)
        return guarded if is_boolean else expression(self.parser, "TRY_CAST($1 AS BOOLEAN)", guarded)

    def _value(self, node: Node) -> Node:
        """Returns an expression that gives NULL where `node` would fail."""
        if self.is_opaque(node):
            return self._opaque(node)
        # Inside TRY, `(a, b)` would be compared as one struct, in which NULL equals NULL.
        if self._cannot_fail(node) or called_name(node) == "row":
            return self._inside(node)
        if is_a(node, "CAST") and self._cannot_fail(node["child"]) and not _is_nested(node["type_expr"]):
            # TRY_CAST is faster than TRY, which goes through a vector row by row once one of its values fails.
            return node | {"try_cast": True, "child": self._value(node["child"])}
        return self._attempt("TRY($1)", node)

    def _attempt(self, template: str, node: Node, agreements: Mapping[int, Node] | None = None) -> Node:
        """`agreements` has a test for some opaque parts, by their ids. Such a part fails where its test is false."""
        hoisted: list[Node] = []

        def hoist(part: Node, guard: Guard) -> Node:
            if not self.is_opaque(part):
                return map_children(part, lambda child: hoist(child, guard._under(part)))
            tests = [*self._successes(self._inputs(part)), (agreements or {}).get(id(part))]
            succeeds = self._all([test for test in tests if test])
            hoisted.append(guard._opaque(part))
            value = f'"{GENERATED_PREFIX}{len(hoisted)}"'
            if succeeds:  # Its input gave NULL outside this TRY, so the failure is raised again inside.
                hoisted.append(succeeds)
                has_succeeded = f'"{GENERATED_PREFIX}{len(hoisted)}"'
                value = f"CASE WHEN if({has_succeeded}, 'true', 'failed')::BOOLEAN THEN {value} END"
            return expression(self.parser, value) | {"alias": part["alias"]}

        attempt = expression(self.parser, template, hoist(node, self))
        if hoisted:
            numbers = range(1, len(hoisted) + 1)
            names = ", ".join(f'"{GENERATED_PREFIX}{number}"' for number in numbers)
            values = ", ".join(f"${number + 1}" for number in numbers)
            attempt = expression(self.parser, f"invoke(lambda {names}: $1, {values})", attempt, *hoisted)
        return attempt | {"alias": node["alias"]}

    def _opaque(self, node: Node, scalar: str = _ONLY_VALUE) -> Node:
        ungrouped = replace(self, _groups=())
        if (is_guarded := self._group_is_guarded(node)) is not None:
            return ungrouped._value(node) if is_guarded else node
        if self._negated and (name := called_name(node) or "") in self.opaque_macros:
            set_path(node, self.opaque_macros[name])
        if not is_a(node, "SUBQUERY"):
            return (self if is_a(node, "WINDOW") else ungrouped)._inside(node)
        query = self._query(node["subquery"]["node"])
        node["child"] = node["child"] and self._value(node["child"])
        if node["subquery_type"] == "SCALAR":
            single = self.parser.parse(f"SELECT {scalar} FROM t")
            single["from_table"] = subquery(self.parser, query, "t") | {"column_name_alias": [_VALUE]}
            node["subquery"]["node"] = single
        return node

    def _inside(self, node: Node) -> Node:
        """Guards each expression under `node`, but not `node` itself."""
        guard = self._under(node)
        if _is_logical(node):
            return map_children(node, guard._truth)
        if is_a(node, "STAR"):
            for entry in node["replace_list"]:
                guard._inside(entry)
            return node
        return map_children(node, lambda child: guard._value(child) if "class" in child else guard._inside(child))

    def _subqueries_in(self, node: Node) -> Node:
        return self._opaque(node) if is_a(node, "SUBQUERY") else map_children(node, self._subqueries_in)

    def _cannot_fail(self, node: Node) -> bool:
        """Whether it is known not to fail by itself. Its opaque parts are guarded apart."""
        if is_a(node, *_LEAVES) or self.is_opaque(node):
            return not self._fallible(self._inputs(node))
        operands = [part["expression"] for part in node["arguments"]] if is_a(node, "FUNCTION") else children(node)
        if is_a(node, "COMPARISON", "BETWEEN") or node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"):
            is_total = meet_safely(map(type_of, operands))
        elif called_name(node) in _NEVER_FAIL_ON_TEXT:
            is_total = all(type_of(operand) == TEXT for operand in operands)
        else:
            is_total = (
                "class" not in node or is_a(node, "CONJUNCTION") or node["type"] in ("OPERATOR_NOT", *_NULL_TESTS)
            )
        return is_total and all(map(self._cannot_fail, operands))

    def _inputs(self, node: Node) -> list[Node]:
        """Returns what a subquery or a macro is given from the row at hand."""
        if is_a(node, "SUBQUERY"):
            return [node["child"]] if node["child"] else values_given(node)
        return [each["expression"] for each in node["arguments"]] if called_name(node) in self.opaque_macros else []

    def _fallible(self, values: list[Node]) -> list[Node]:
        """Returns those that may fail, and that fit inside a TRY."""
        return [value for value in values if not (any(map(self.is_opaque, walk(value))) or self._cannot_fail(value))]

    def _successes(self, values: list[Node]) -> list[Node | None]:
        """Returns a condition for each value that may fail, which is true where it does not."""
        return [expression(self.parser, "TRY($1) IS NOT NULL OR TRY($1 IS NULL)", v) for v in self._fallible(values)]

    def _group_is_guarded(self, node: Node) -> bool | None:
        if not self._groups or "class" not in node:
            return None
        wanted = shape(node)
        return next((is_guarded for group, is_guarded in self._groups if group == wanted), None)

    def _under(self, node: Node) -> "Guard":
        return self._flipped() if node.get("type") == "OPERATOR_NOT" else self

    def _flipped(self) -> "Guard":
        return replace(self, _negated=not self._negated)

    def _all(self, conditions: list[Node] | list[Node | None]) -> Node | None:
        if len(conditions) < 2:
            return conditions[0] if conditions else None
        return expression(self.parser, "1 AND 1") | {"children": conditions}


def _is_plain_aggregate(query: Node, spanning_macros: Container[str]) -> bool:
    clauses = ("group_expressions", "having", "qualify", "modifiers")
    is_plain = query["type"] == "SELECT_NODE" and not any(query[clause] for clause in clauses)
    return is_plain and spans_rows(query["select_list"][0], spanning_macros)


def _is_logical(node: Node) -> bool:
    return is_a(node, "CONJUNCTION") or node.get("type") == "OPERATOR_NOT"


def _needs_no_cast_to_boolean(node: Node) -> bool:
    return all(map(_needs_no_cast_to_boolean, children(node))) if _is_logical(node) else type_of(node) == BOOLEAN


def _is_nested(type_node: Node) -> bool:
    return any(is_a(child, "TYPE") for child in type_node["children"])


def _column_names(node: Node) -> set[str]:
    return {fold(name) for part in walk(node) if is_a(part, "COLUMN_REF") for name in part["column_names"]}
