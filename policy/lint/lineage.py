"""Follows each column of an expanded query back to the source's columns. In doubt, it finds too many."""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from catalog.errors import SqlState, StatementError
from policy.enforce import functions
from policy.lint.passing_on import may_pass_on, surely_passes_on
from policy.lint.role_folding import truth_of
from policy.lint.scopes import (
    MAX_SEARCHES,
    Level,
    Output,
    Scope,
    SourceColumn,
    Table,
    everything_in,
    look_up,
    loose,
    merged,
    renamed,
    stacked,
    with_doubts,
)
from policy.sql.definitions import Column, Definitions, Key, key_of
from policy.sql.duckdb_trees import Node, called_name, children, is_a, kind, path_of, texts_in, walk
from policy.sql.quoting import fold

ARGUMENT = "known_argument"
"""This key marks a macro's argument inside its pasted body, where the body's own names must not capture it."""

Purpose = Literal["lint", "audit", "statement"]
"""For `lint`, a value is raw only if it surely comes through. For the others, it is raw if it may.

A `statement` is a user's own text. Each expression in it counts as read, even one whose result is not used, because
its error can quote a value.
"""

# In `mode() WITHIN GROUP (ORDER BY x)`, the key of the sort is the value.
_ORDERED_SET = ("mode", "quantile_cont", "quantile_disc")
_KEYWORDS = (
    functions.CLOCK_KEYWORDS | functions.IDENTITY | {"current_catalog", "current_role", "current_schema", "rowid"}
)
# Python reads such a pattern as DuckDB does, and in little time.
_PLAIN_PATTERN = re.compile(r"[\w|^$ ]*(\.[*+]?[\w|^$ ]*){0,2}", re.ASCII)
# A few nested `SELECT *, *` would make millions. Past this many, a query's columns are no longer told apart.
_MAX_OUTPUTS = 10_000
# A statement takes well under a millisecond. One that is written to take long must not hold up other readers.
_MAX_STATEMENT_SECONDS = 1


@dataclass(frozen=True)
class Lineage:
    """Where a query's columns and rows come from."""

    outputs: tuple[Output, ...] = ()
    main_tables: frozenset[Key] = frozenset()
    """The first table of each FROM clause: what the rows are about, as opposed to what they are looked up in."""
    is_filtered: bool = False
    tested: frozenset[SourceColumn] = frozenset()
    """What is read whichever of the outputs are used: the columns that filter, join, group or sort the rows."""

    @property
    def reads(self) -> frozenset[SourceColumn]:
        return self.tested.union(*(output.reads for output in self.outputs))


UNKNOWN = Lineage((loose(()),))
"""Rows that come from no source table, and whose columns can have any names."""

_ANY_NAME = Level((Table("", UNKNOWN.outputs),))

Tables = Callable[[Node], Lineage]
"""Gives the lineage of the table or view that a node names."""


def own_columns(key: Key, columns: Iterable[Column]) -> Lineage:
    """Returns the lineage of a relation whose columns are followed no further."""
    return Lineage(tuple(Output(c.name, frozenset({(key, fold(c.name))})) for c in columns), frozenset({key}))


def tables_of(source: Definitions) -> Tables:
    def table(node: Node) -> Lineage:
        key = key_of(*path_of(node)[1:])
        return own_columns(key, source.relations_by_key[key].columns)

    return table


def trace(query: Node, tables: Tables, purpose: Purpose = "lint") -> Lineage:
    seconds = _MAX_STATEMENT_SECONDS if purpose == "statement" else math.inf
    return _Tracer(tables, purpose, time.thread_time() + seconds).query(query, ())


@dataclass(frozen=True)
class _Tracer:
    tables: Tables
    purpose: Purpose
    gives_up_at: float
    ctes: Mapping[tuple[str, ...], Lineage] = field(default_factory=dict)
    parameters: frozenset[str] = frozenset()
    """The names that the enclosing lambdas define."""
    is_anywhere: bool = False
    """Whether a name may mean an outer query's column even where a nearer one has that name."""

    def query(self, query: Node, outer: Scope) -> Lineage:
        tracer = self
        for entry in query["cte_map"]["map"]:
            found = tracer.query(entry["value"]["query_node"], outer)
            keys = [*entry["value"]["key_targets"], *entry["value"].get("payload_aggregates", ())]
            tested = found.tested | tracer._reads(keys, (_ANY_NAME, *outer))
            found = replace(found, outputs=renamed(found.outputs, entry["value"]["aliases"]), tested=tested)
            tracer = replace(tracer, ctes={**tracer.ctes, (fold(entry["key"]),): found})
        if query["type"] == "SELECT_NODE":
            found = tracer._select(query, outer)
        elif query["type"] == "RECURSIVE_CTE_NODE":
            found = tracer._recursion(query, outer)
        elif query["type"] == "SET_OPERATION_NODE":
            found = tracer._set_operation(query, outer)
        else:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "only a query can be followed")
        return found if len(found.outputs) <= _MAX_OUTPUTS else replace(found, outputs=(loose(found.outputs),))

    def _set_operation(self, query: Node, outer: Scope) -> Lineage:
        operands = [self.query(operand, outer) for operand in query.get("children") or (query["left"], query["right"])]
        is_union = query["setop_type"].startswith("UNION")
        found = _union(operands, query["setop_type"] == "UNION_BY_NAME") if is_union else operands[0]
        compares_rows = not (is_union and query["setop_all"]) or any(each.get("orders") for each in query["modifiers"])
        tested = self._reads(query["modifiers"], (_ANY_NAME, *outer))
        tested = tested.union(found.tested, *(operand.reads for operand in operands if compares_rows))
        return replace(found, is_filtered=found.is_filtered or not is_union, tested=tested)

    def _recursion(self, query: Node, outer: Scope) -> Lineage:
        first, name = self.query(query["left"], outer), fold(query["cte_name"])
        found = replace(first, outputs=renamed(first.outputs, query["aliases"]))
        # Each round may move a value on by one column. A statement counts them all as read, so it needs one round.
        for _ in range(1 if self.purpose == "statement" else len(found.outputs)):
            tracer = replace(self, ctes={**self.ctes, (name,): found, ("recurring", name): found})
            earlier, found = found, _union((found, tracer.query(query["right"], outer)), by_name=False)
            if found.outputs == earlier.outputs:
                break
        return replace(found, tested=found.reads | self._reads(query["modifiers"], outer))

    def _select(self, select: Node, outer: Scope) -> Lineage:
        tables, rows = self._from(select["from_table"], outer)
        outputs, aliases, tested = list[Output](), list[Output](), set(rows.tested)
        scope = (Level(tables, aliases), *outer)
        for item in select["select_list"]:
            is_plain = _is_plain(item)
            multiplies_rows = not is_plain and any(called_name(n) in functions.ROW_MULTIPLYING for n in walk(item))
            found = self._item(item, scope, multiplies_rows)
            if multiplies_rows or (self.purpose == "statement" and (item.get("replace_list") or not is_plain)):
                tested.update(*(output.reads for output in found))
            has_name = is_plain or item["alias"] or _has_star(item)
            for listed in (outputs, aliases) if has_name else (outputs,):
                listed += found if len(listed) <= _MAX_OUTPUTS else [loose((listed.pop(), *found))]
        keys = [*select["group_expressions"], *(key for each in select["modifiers"] for key in _keys_of(each))]
        is_distinct = any(each.get("distinct_on_targets") == [] for each in select["modifiers"])
        if is_distinct or select["aggregate_handling"] == "FORCE_AGGREGATES" or any(map(_picks_outputs, keys)):
            tested.update(*(output.reads for output in outputs))
        filters = [select[clause] for clause in ("where_clause", "having", "qualify") if select[clause]]
        limits = [each for each in select["modifiers"] if not _keys_of(each)]
        all_keys = {id(each["orders"][0]["expression"]) for each in select["modifiers"] if _is_order_by_all(each)}
        scope = (Level(tables, aliases, prefers_aliases=True), *outer)
        tested |= self._reads([*filters, *limits, *(key for key in keys if id(key) not in all_keys)], scope)
        if select["having"] and outer:  # There, a column that is not grouped by means an outer query's of that name.
            tested |= replace(self, is_anywhere=True)._reads([select["having"]], scope)
        if self.purpose == "audit" and _gives_no_values(select):
            outputs = [replace(output, raw=frozenset(), derived=output.sources) for output in outputs]
        return Lineage(tuple(outputs), rows.main_tables, rows.is_filtered or bool(filters), frozenset(tested))

    def _item(self, item: Node, scope: Scope, multiplies_rows: bool) -> list[Output]:
        if is_a(item, "STAR") and _is_plain(item) and not item["alias"]:
            return self._star(item, scope)
        name = item["alias"] or (item.get("column_names", [""])[-1] if _is_plain(item) else "")
        value = self._value(item, scope)
        # DuckDB names an expression by its text. It makes several columns of COLUMNS(), and of an unnested struct.
        is_loose = not name or multiplies_rows or (not is_a(item, "COLUMN_REF") and _has_star(item))
        return [replace(value, name=name, presence="loose" if is_loose else "certain")]

    def _from(self, table: Node, outer: Scope) -> tuple[list[Table], Lineage]:
        self._check_time()
        match kind(table):
            case "JOIN":
                return self._join(table, outer)
            case "EMPTY":
                return [], Lineage()
            case "BASE_TABLE":
                found = self.ctes.get(tuple(map(fold, path_of(table)))) or self.tables(table)
            case "SUBQUERY":
                found = self.query(table["subquery"]["node"], outer)
            case "PIVOT":
                found = self._pivot(table, outer)
            case "SHOW_REF":
                reads = self.query(table["query"], outer).reads if table["show_type"] == "SUMMARY" else frozenset()
                found = replace(UNKNOWN, tested=reads)
            case _:  # A table function, or VALUES. No query of theirs has columns that would hide an outer one's.
                tracer = replace(self, is_anywhere=True)
                value = loose((tracer._value(part, outer) for part in children(table)), "unnest")
                found = Lineage((value,), tested=value.reads)
        outputs = renamed(found.outputs, table.get("column_name_alias", ()))
        return [Table(fold(table["alias"] or table.get("table_name", "")), outputs)], found

    def _join(self, join: Node, outer: Scope) -> tuple[list[Table], Lineage]:
        left, rows = self._from(join["left"], outer)
        right, other = self._from(join["right"], (Level(left), *outer))
        conditions = [part for part in children(join) if part is not join["left"] and part is not join["right"]]
        tested = rows.tested | other.tested | self._reads(conditions, (Level([*left, *right]), *outer))
        if join["using_columns"] or join["ref_type"] == "NATURAL":
            shared = _joined_on(left, right, list(map(fold, join["using_columns"])))
            tested = tested.union(*(output.reads for output in shared))
            # `*` has such a column only once.
            ids = set(map(id, shared))
            # It has the value of the side whose rows are all kept, whichever side's place it takes.
            on_left, on_right = ([o for o in everything_in([Level(side)]) if id(o) in ids] for side in (left, right))
            from_left = on_left if join["join_type"] in ("LEFT", "FULL", "OUTER") else []
            from_right = on_right if join["join_type"] in ("RIGHT", "FULL", "OUTER") else []
            left = _changed(left, ids, lambda output: self._joined(output, from_right))
            right = _changed(right, ids, lambda output: _optional(self._joined(output, from_left)))
        drops_rows = join["join_type"] not in ("LEFT", "FULL", "OUTER") and join["ref_type"] != "CROSS"
        shown = {"SEMI": left, "ANTI": left, "RIGHT_SEMI": right, "RIGHT_ANTI": right}.get(join["join_type"])
        return shown or [*left, *right], replace(rows, is_filtered=rows.is_filtered or drops_rows, tested=tested)

    def _joined(self, output: Output, others: Sequence[Output]) -> Output:
        self._check_time()
        alike = others if output.presence == "loose" else Table("", others).find(fold(output.name))[0]
        return replace(merged(output.name, (output, *alike)), presence=output.presence)

    def _pivot(self, pivot: Node, outer: Scope) -> Lineage:
        """Any column that goes in may come out under any name. Without GROUP BY, they all go in."""
        inner, found = self._from(pivot["source"], outer)
        scope = (Level(inner), *outer)
        parts = merged("", (self._value(part, scope) for part in children(pivot) if part is not pivot["source"]))
        taken = everything_in(scope[:1])
        if pivot["groups"] and self.purpose != "lint":
            taken = [self._column([name], scope) for name in pivot["groups"]]
        outputs = (*(replace(output, presence="loose") for output in taken), loose([parts]))
        return replace(found, outputs=outputs, tested=found.tested.union(*(output.reads for output in outputs)))

    def _star(self, star: Node, scope: Scope) -> list[Output]:
        self._check_time()
        tables, wanted = scope[0].tables if scope else (), fold(star["relation_name"])
        names = [table.name for table in tables]
        excluded = {("", fold(name)) for name in star["exclude_list"]}
        excluded.update(map(_qualified, star["qualified_exclude_list"]))
        replaced = {fold(entry["key"]): self._value(entry["value"], scope) for entry in star["replace_list"]}
        new_names = {_qualified(entry["key"]): entry["value"] for entry in star["rename_list"]}
        if any(table and names.count(table) != 1 for table, _ in (*excluded, *new_names)):
            return [loose((*everything_in(scope if wanted else scope[:1]), *replaced.values()))]
        is_picked = _picker(star["expr"]) if star["expr"] else None
        found, seen = [], set()
        columns = ((t.name, *each) for t in tables if wanted in ("", t.name) for each in with_doubts(t))
        for table, output, is_doubtful in columns:
            name = fold(output.name)
            is_taken = name in seen or (is_doubtful and self.purpose == "statement")
            if output.presence == "loose":
                found.append(loose((output, *replaced.values()), output.name))
            elif is_picked or is_taken:  # DuckDB may have added a number to the name, or may drop the column.
                is_renamed = is_taken and (replaced or new_names or excluded or is_picked)
                if is_renamed or not is_picked or is_picked(output.name):
                    parts = (output, *replaced.values())
                    found.append(loose(parts, output.name) if is_renamed or replaced or new_names else output)
            elif excluded.isdisjoint((("", name), (table, name))):
                new_name = new_names.get((table, name)) or new_names.get(("", name)) or output.name
                found.append(replace(replaced.get(name, output), name=new_name, presence=output.presence))
            seen.add(name)
        if is_picked:
            found = list(map(_optional, found))
        if wanted:  # `s.*` may expand a struct, or the row of an outer query.
            others = [o for table in tables for o in table.find(wanted)[0]] if wanted in names else None
            if others := look_up([wanted], scope) if others is None else others:
                found.append(loose((*others, *replaced.values()), star["relation_name"]))
        return found

    def _reads(self, nodes: Iterable[Node], scope: Scope) -> frozenset[SourceColumn]:
        return frozenset().union(*(self._value(node, scope).reads for node in nodes))

    def _value(self, node: Node, scope: Scope) -> Output:
        if node.get(ARGUMENT) and not self.is_anywhere:
            return replace(self, is_anywhere=True)._value(node, scope)
        match node.get("class"):
            case "CONSTANT":
                return Output("")
            case "COLUMN_REF":
                return self._column(node["column_names"], scope)
            case "STAR":
                return merged("", self._star(node, scope))
            case "POSITIONAL_REFERENCE":
                self._check_time()
                return merged("", everything_in(scope))
            case "SUBQUERY":
                value = self._subquery(node, scope)
                return value if self.purpose == "lint" else _telling(value)
            case "LAMBDA":  # `a -> b` may also take `b` out of the JSON in the column `a`.
                names = {fold(part["column_names"][0]) for part in walk(node["lhs"]) if is_a(part, "COLUMN_REF")}
                tracer = replace(self, parameters=self.parameters | names)
            case _:
                tracer = self
        conditions = self._conditions(node)
        parts = [tracer._value(part, scope) for part in children(node) if id(part) not in conditions]
        if called_name(node) and (receiver := path_of(node)[:-1]):  # `a.f()` means `f(a)`.
            self._check_time()
            parts += look_up(receiver, scope, self.is_anywhere)
        value = merged("", parts)
        if conditions:
            value = replace(value, tested=value.tested | tracer._reads(conditions.values(), scope))
        if is_a(node, "CASE") or (conditions and "class" in node):
            value = _telling(value)
        passes_on = surely_passes_on if self.purpose == "lint" else may_pass_on
        return value if passes_on(node) else Output("", derived=value.sources, tested=value.tested)

    def _column(self, names: Sequence[str], scope: Scope) -> Output:
        self._check_time()
        found, first = look_up(names, scope, self.is_anywhere), fold(names[0])
        is_known = found or first in self.parameters or first in _KEYWORDS
        return merged("", found if is_known else everything_in(scope))

    def _subquery(self, node: Node, scope: Scope) -> Output:
        found = self.query(node["subquery"]["node"], scope)
        if node["subquery_type"] == "SCALAR":
            value = merged("", found.outputs)
            return replace(value, tested=value.tested | found.tested)
        compared = found.tested if node["subquery_type"] in ("EXISTS", "NOT_EXISTS") else found.reads
        return Output("", tested=compared | self._reads(filter(None, [node.get("child")]), scope))

    def _conditions(self, node: Node) -> dict[int, Node]:
        """Returns, by their ids, the children that only choose or order the node's value."""
        found = [node["when_expr"]] if "when_expr" in node else []
        if is_a(node, "WINDOW"):
            values = {*map(id, node["arguments"]), id(node.get("default_expr"))}
            found = [part for part in children(node) if id(part) not in values]
        elif self.purpose != "lint" and is_a(node, "FUNCTION"):
            found = [node["filter"], *(node["arguments"][:1] if called_name(node) == "if" else ())]
            found += () if called_name(node) in _ORDERED_SET else [node["order_bys"]]
        return {id(part): part for part in found if part}

    def _check_time(self) -> None:
        if time.thread_time() > self.gives_up_at:
            raise StatementError(SqlState.STATEMENT_TOO_COMPLEX, "it has too many columns to follow")


def _is_plain(item: Node) -> bool:
    """A macro that only returns its argument looks like a column once it is pasted in, but has another name."""
    return is_a(item, "COLUMN_REF", "STAR") and not item.get(ARGUMENT)


def _telling(value: Output) -> Output:
    """A choice among constants, such as a salary's band, is computed from the columns that make the choice."""
    return value if value.sources else replace(value, derived=value.tested)


def _union(operands: Sequence[Lineage], by_name: bool) -> Lineage:
    return Lineage(
        stacked([operand.outputs for operand in operands], by_name),
        frozenset().union(*(operand.main_tables for operand in operands)),
        all(operand.is_filtered for operand in operands),
        frozenset().union(*(operand.tested for operand in operands)),
    )


def _joined_on(left: Sequence[Table], right: Sequence[Table], names: Sequence[str]) -> list[Output]:
    """Returns the columns that a USING compares. With no `names`, it is a NATURAL join."""
    if not 0 < len(names) <= MAX_SEARCHES and any(table.by_name is None for table in (*left, *right)):
        return everything_in([Level([*left, *right])])
    if names:
        return [output for table in (*left, *right) for name in names for output in table.find(name)[0]]
    on_left, on_right = ({name for table in side for name in table.by_name or ()} for side in (left, right))
    return _joined_on(left, right, list(on_left & on_right)) if on_left & on_right else []


def _changed(tables: Sequence[Table], ids: set[int], change: Callable[[Output], Output]) -> list[Table]:
    return [Table(table.name, [change(o) if id(o) in ids else o for o in table.outputs]) for table in tables]


def _optional(output: Output) -> Output:
    return output if output.presence == "loose" else replace(output, presence="optional")


def _keys_of(modifier: Node) -> list[Node]:
    return [*(order["expression"] for order in modifier.get("orders", ())), *modifier.get("distinct_on_targets", ())]


def _is_order_by_all(modifier: Node) -> bool:
    """A star that is the only key means the select list. Any other means the tables' columns."""
    if len(modifier.get("orders", ())) != 1:
        return False
    key = modifier["orders"][0]["expression"]
    parts = ("expr", "relation_name", "exclude_list", "qualified_exclude_list", "replace_list", "rename_list")
    return is_a(key, "STAR") and not any(key[part] for part in parts)


def _picks_outputs(key: Node) -> bool:
    """A number is not looked at, so that statements which differ only in their numbers have one lineage."""
    while is_a(key, "COLLATE"):
        key = key["child"]
    if called_name(key) == "row":
        return any(_picks_outputs(argument["expression"]) for argument in key["arguments"])
    return is_a(key, "CONSTANT", "PARAMETER", "POSITIONAL_REFERENCE", "STAR")


def _has_star(node: Node) -> bool:
    return is_a(node, "STAR") or (not is_a(node, "SUBQUERY") and any(map(_has_star, children(node))))


def _gives_no_values(select: Node) -> bool:
    """An aggregate gives a row even of no rows, and a subquery beside it could fill that with values."""
    if not select["where_clause"] or truth_of(select["where_clause"]) is not False:
        return False
    return not any(is_a(node, "SUBQUERY") for item in select["select_list"] for node in walk(item))


def _qualified(name: Node) -> tuple[str, str]:
    return fold(name["table"]), fold(name["column"])


def _picker(choice: Node) -> Callable[[str], object]:
    """Returns a test that every name passes which `COLUMNS(choice)` may pick."""
    texts = texts_in([choice])
    if texts is not None and not is_a(choice, "CONSTANT"):
        return lambda name: fold(name) in map(fold, texts)
    if texts and _PLAIN_PATTERN.fullmatch(texts[0]):
        return re.compile(texts[0], re.DOTALL).search
    return lambda _: True
