"""Follows each column of an expanded query back to the source's columns. In doubt, it finds too many."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from policy.sql.definitions import Definitions, Key, key_of
from policy.sql.duckdb_trees import Node, called_name, children, is_a, kind, path_of
from policy.sql.quoting import fold

SourceColumn = tuple[Key, str]
"""A table, and a folded column name."""

# These functions return their input values unchanged.
_PASSING_ON = ("any_value", "arbitrary", "array_agg", "first", "last", "list", "max", "min", "unnest")


@dataclass(frozen=True)
class Output:
    """One result column, with the source columns whose values it reveals (`raw`) or is computed from (`derived`)."""

    name: str
    raw: frozenset[SourceColumn] = frozenset()
    derived: frozenset[SourceColumn] = frozenset()
    is_pivoted: bool = False  # True if a PIVOT or an UNPIVOT may return the column under any name.

    @property
    def sources(self) -> frozenset[SourceColumn]:
        return self.raw | self.derived


@dataclass(frozen=True)
class Lineage:
    """Where a query's columns and rows come from."""

    outputs: tuple[Output, ...] = ()
    main_tables: frozenset[Key] = frozenset()
    """The first table of each FROM clause: what the rows are about, as opposed to what they are looked up in."""
    is_filtered: bool = False


_Scope = Sequence[tuple[str, Sequence[Output]]]
"""Folded table names with their columns, the nearest first."""


def trace(query: Node, source: Definitions) -> Lineage:
    return _Tracer(source, {}).query(query, ())


@dataclass(frozen=True)
class _Tracer:
    source: Definitions
    ctes: Mapping[str, Lineage]

    def query(self, query: Node, outer: _Scope) -> Lineage:
        tracer = self
        for entry in query["cte_map"]["map"]:
            found = _renamed(tracer.query(entry["value"]["query_node"], outer), entry["value"]["aliases"])
            tracer = replace(tracer, ctes={**tracer.ctes, fold(entry["key"]): found})
        if query["type"] == "SELECT_NODE":
            return tracer._select(query, outer)
        first, *rest = query.get("children") or [query["left"], query["right"]]
        operands = [tracer.query(first, outer)]
        if query["type"] == "RECURSIVE_CTE_NODE":
            itself = _renamed(operands[0], query["aliases"])
            tracer = replace(tracer, ctes={**tracer.ctes, fold(query["cte_name"]): itself})
        if not query.get("setop_type", "UNION").startswith("UNION"):
            return replace(operands[0], is_filtered=True)
        operands += (tracer.query(operand, outer) for operand in rest)
        groups: dict[object, list[Output]] = {}
        for operand in operands:
            for position, output in enumerate(operand.outputs):
                by_name = query.get("setop_type") == "UNION_BY_NAME"
                groups.setdefault(fold(output.name) if by_name else position, []).append(output)
        return Lineage(
            tuple(_merged(group[0].name, group) for group in groups.values()),
            frozenset().union(*(operand.main_tables for operand in operands)),
            all(operand.is_filtered for operand in operands),
        )

    def _select(self, select: Node, outer: _Scope) -> Lineage:
        tables, rows = self._tables(select["from_table"], outer)
        outputs: list[Output] = []
        for item in select["select_list"]:
            scope = [*tables, ("", outputs), *outer]
            if is_a(item, "STAR"):
                outputs += self._star(item, tables, scope)
            else:
                name = item["alias"] or item.get("column_names", [""])[-1]
                outputs.append(replace(self._value(item, scope), name=name))
        has_filter = any(select[clause] for clause in ("where_clause", "having", "qualify"))
        return Lineage(tuple(outputs), rows.main_tables, rows.is_filtered or has_filter)

    def _tables(self, table: Node, outer: _Scope) -> tuple[_Scope, Lineage]:
        match kind(table):
            case "JOIN":
                left, rows = self._tables(table["left"], outer)
                right, _ = self._tables(table["right"], [*left, *outer])
                drops_rows = table["join_type"] not in ("LEFT", "FULL", "OUTER") and table["ref_type"] != "CROSS"
                shown = [] if table["join_type"] in ("SEMI", "ANTI") else right
                return [*left, *shown], replace(rows, is_filtered=rows.is_filtered or drops_rows)
            case "BASE_TABLE":
                found = self._base_table(path_of(table))
            case "SUBQUERY":
                found = self.query(table["subquery"]["node"], outer)
            case "PIVOT":
                inner, found = self._tables(table["source"], outer)
                pivoted = (replace(output, is_pivoted=True) for _, outputs in inner for output in outputs)
                found = replace(found, outputs=tuple(pivoted))
            case "TABLE_FUNCTION":
                found = Lineage((replace(self._value(table["function"], outer), name="unnest"),))
            case _:
                found = Lineage()
        found = _renamed(found, table.get("column_name_alias", ()))
        return [(fold(table["alias"] or table.get("table_name", "")), found.outputs)], found

    def _base_table(self, path: tuple[str, ...]) -> Lineage:
        if len(path) < 3:  # A short path is a CTE, by its name or as `recurring.name`.
            return self.ctes.get(fold(path[-1]), Lineage())
        key = key_of(*path[1:])
        columns = self.source.relations_by_key[key].columns
        return Lineage(tuple(Output(c.name, frozenset({(key, fold(c.name))})) for c in columns), frozenset({key}))

    def _star(self, star: Node, tables: _Scope, scope: _Scope) -> list[Output]:
        excluded = {*map(fold, star["exclude_list"]), *(fold(e["column"]) for e in star["qualified_exclude_list"])}
        replaced = {fold(entry["key"]): entry["value"] for entry in star["replace_list"]}
        renamed = {fold(entry["key"]["column"]): entry["value"] for entry in star["rename_list"]}
        chosen = [outputs for name, outputs in tables if fold(star["relation_name"]) in ("", name)]
        found = []
        for output in (output for outputs in chosen for output in outputs):
            if (name := fold(output.name)) not in excluded:
                value = self._value(replaced[name], scope) if name in replaced else output
                found.append(replace(value, name=renamed.get(name, output.name)))
        return found if chosen else [_column([star["relation_name"]], scope)]  # `s.*` may expand a struct.

    def _value(self, node: Node, scope: _Scope) -> Output:
        if is_a(node, "COLUMN_REF"):
            return _column(node["column_names"], scope)
        if is_a(node, "STAR", "POSITIONAL_REFERENCE"):
            return _merged("", (output for _, outputs in scope for output in outputs))
        if is_a(node, "SUBQUERY"):
            is_value = node["subquery_type"] == "SCALAR"
            return _merged("", self.query(node["subquery"]["node"], scope).outputs if is_value else ())
        parts = [part for part in children(node) if part is not node.get("when_expr")]
        if is_a(node, "WINDOW"):
            parts = node["arguments"]
        value = _merged("", (self._value(part, scope) for part in parts))
        passes_on = "class" not in node or is_a(node, "CAST", "COLLATE") or called_name(node) in _PASSING_ON
        return value if passes_on else Output("", derived=value.sources)


def _column(written: Sequence[str], scope: _Scope) -> Output:
    names = list(map(fold, written))
    for table, outputs in scope:
        wanted = names[names.index(table) + 1] if table in names[:-1] else names[0]
        if found := [output for output in outputs if fold(output.name) == wanted]:
            return found[0]
    # The name is that of a whole row, or of a column that a pivot made.
    return _merged("", (o for table, outputs in scope for o in outputs if table == names[0] or o.is_pivoted))


def _merged(name: str, outputs: Iterable[Output]) -> Output:
    parts = list(outputs)
    return Output(name, frozenset().union(*(p.raw for p in parts)), frozenset().union(*(p.derived for p in parts)))


def _renamed(lineage: Lineage, names: Sequence[str]) -> Lineage:
    renamed = [replace(output, name=name) for output, name in zip(lineage.outputs, names, strict=False)]
    return replace(lineage, outputs=(*renamed, *lineage.outputs[len(renamed) :]))
