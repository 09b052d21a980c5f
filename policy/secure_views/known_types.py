"""Works out the types in a body from its tables' declared columns, and notes them on the tree.

DuckDB adds a cast wherever two types meet, and such a cast can fail on a hidden row. The guards and the direct path
therefore ask which types meet. Whatever this file cannot be sure of has no type, and they then assume the worst.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from policy.sql.definitions import Column
from policy.sql.duckdb_trees import Node, called_name, children, is_a, kind, path_of, walk
from policy.sql.quoting import fold

TEXT, BOOLEAN, ZONED_TIMESTAMP, NULL = "VARCHAR", "BOOLEAN", "TIMESTAMP WITH TIME ZONE", '"NULL"'

_TYPE, _CASTS_SAFELY, _FILTERS_ON_ALIAS = "known_type", "known_casts_safely", "known_filters_on_alias"
_SOURCE_COLUMNS = "known_source_columns"

# Any two of these fit a common type: 20 digits before the point and 18 after it make DuckDB's limit of 38.
_NUMBER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|DECIMAL\((\d|1[0-8]),\d+\)")
_BY_WRITTEN_NAME = {
    **{name: name.upper() for name in ("bigint", "boolean", "date", "double", "integer", "smallint", "uuid")},
    "text": TEXT,
    "varchar": TEXT,
    "timestamp": "TIMESTAMP",
    **dict.fromkeys(("timestamptz", "timestamp with time zone"), ZONED_TIMESTAMP),
}
_BY_KEYWORD = {
    **dict.fromkeys(("current_user", "session_user", "user"), TEXT),
    "current_date": "DATE",
    "current_timestamp": ZONED_TIMESTAMP,
}
_BY_FUNCTION = _BY_KEYWORD | {
    **dict.fromkeys(("current_attribute", "current_email", "md5", "sha256", "strftime"), TEXT),
    **dict.fromkeys(("count", "count_star", "row_number", "rank", "dense_rank"), "BIGINT"),
    "is_role_in_session": BOOLEAN,
    "now": ZONED_TIMESTAMP,
}
# These give text if their first argument is text.
_TEXT_FUNCTIONS = frozenset("left lower ltrim replace right rtrim split_part substr substring trim upper".split())  # noqa: SIM905

Columns = Sequence[tuple[str, str | None]] | None
"""A relation's folded column names with their types, or None if even the names are unknown."""


def type_of(node: Node) -> str | None:
    return node.get(_TYPE)


def casts_safely(node: Node) -> bool:
    """Whether an `IN (SELECT …)`, a `USING` or a set operation is known to need no cast that can fail."""
    return bool(node.get(_CASTS_SAFELY))


def filters_after_select_list(query: Node) -> bool:
    """Whether a SELECT may compute its select list for rows that it then drops."""
    is_distinct_on = any(modifier.get("distinct_on_targets") for modifier in query["modifiers"])
    return bool(query["having"] or query["qualify"] or is_distinct_on or query.get(_FILTERS_ON_ALIAS))


def source_columns(select: Node) -> Sequence[str]:
    """Returns the folded names that a SELECT's tables are known to have. Each wins over an alias of the same name."""
    names: Sequence[str] = select.get(_SOURCE_COLUMNS, ())
    return names


def meet_safely(types: Iterable[str | None]) -> bool:
    """Whether values of these types can be compared, or put in one column, with no cast that can fail."""
    families = {_family(each) for each in types if each != NULL}
    return None not in families and len(families) <= 1


def note_types(
    query: Node, columns_of: Callable[[tuple[str, ...]], Sequence[Column]], parameters: Columns = ()
) -> None:
    """`columns_of` is given a table's full path. `parameters` are those of the macro whose definition this is."""
    _Scope(columns_of, (("", parameters),)).query(query)


@dataclass(frozen=True)
class _Scope:
    columns_of: Callable[[tuple[str, ...]], Sequence[Column]]
    sources: tuple[tuple[str, Columns], ...]
    """All that a name may point into, in this query or one around it, each under its alias."""
    ctes: Mapping[str, Columns] = field(default_factory=dict)

    def query(self, query: Node) -> Columns:
        scope = self
        for entry in query["cte_map"]["map"]:
            columns = _renamed(scope.query(entry["value"]["query_node"]), entry["value"]["aliases"])
            scope = replace(scope, ctes={**scope.ctes, fold(entry["key"]): columns})
        if query["type"] == "SELECT_NODE":
            return scope._select(query)
        if query["type"] != "SET_OPERATION_NODE":
            return None
        sides = [scope.query(operand) for operand in query["children"] or (query["left"], query["right"])]
        known = [side for side in sides if side is not None]
        if len(known) < len(sides) or "BY_NAME" in query["setop_type"] or len(set(map(len, known))) != 1:
            return None
        stacked = [[column_type for _, column_type in cells] for cells in zip(*known, strict=True)]
        query[_CASTS_SAFELY] = all(map(meet_safely, stacked))
        return [(name, _only(types)) for (name, _), types in zip(known[0], stacked, strict=True)]

    def _select(self, select: Node) -> Columns:
        sources, keeps_every_column = self._from(select["from_table"])
        rows, items = self._with(*sources), select["select_list"]
        aliases = [fold(item["alias"]) for item in items if item["alias"]]
        # A column wins over an alias of the same name, except in the clauses that follow the grouping.
        taken = {name for _, columns in sources for name, _ in columns or ()}
        early = rows._with(("", [(alias, None) for alias in aliases if alias not in taken]))
        computed = {fold(item["alias"]) for item in items if item["alias"] and not _is_column(item, taken)} - taken
        named = (node["column_names"] for node in walk(select["where_clause"] or {}) if is_a(node, "COLUMN_REF"))
        select[_FILTERS_ON_ALIAS] = any(
            fold(names[-1] if fold(names[0]) == "alias" else names[0]) in computed for names in named
        )
        select[_SOURCE_COLUMNS] = sorted(taken)
        late = rows._with(("", [(alias, None) for alias in aliases]))
        for part in filter(None, (*items, select["where_clause"], *select["group_expressions"])):
            early._visit(part)
        for part in filter(None, (select["having"], select["qualify"], *select["modifiers"])):
            late._visit(part)
        outputs: list[tuple[str, str | None]] = []
        for item in items:
            columns = _star(item, sources if keeps_every_column else None) if is_a(item, "STAR") else _item(item)
            if columns is None:
                return None
            outputs += columns
        return outputs if len(dict(outputs)) == len(outputs) else None  # DuckDB would rename the repeated ones.

    def _from(self, table: Node) -> tuple[list[tuple[str, Columns]], bool]:
        """Returns the relations of a FROM clause, and whether `*` gives each column of each."""
        columns: Columns = None
        match kind(table):
            case "EMPTY":
                return [], True
            case "JOIN":
                return self._join(table)
            case "SUBQUERY":
                columns = self.query(table["subquery"]["node"])
            case "BASE_TABLE" if len(path_of(table)) == 1:
                columns = self.ctes.get(fold(table["table_name"]))
            case "BASE_TABLE":
                columns = [(fold(column.name), column.type) for column in self.columns_of(path_of(table))]
        alias = fold(table["alias"] or table.get("table_name", ""))
        return [(alias, _renamed(columns, table.get("column_name_alias", ())))], True

    def _join(self, join: Node) -> tuple[list[tuple[str, Columns]], bool]:
        left, is_left_whole = self._from(join["left"])
        right, is_right_whole = self._with(*left)._from(join["right"])
        both = replace(self, sources=(*left, *right))
        join[_CASTS_SAFELY] = all(meet_safely(both._candidates([name])) for name in join["using_columns"])
        if join["condition"]:
            self._with(*left, *right)._visit(join["condition"])
        is_plain = join["ref_type"] in ("REGULAR", "CROSS") and join["join_type"] not in ("SEMI", "ANTI")
        return [*left, *right], is_left_whole and is_right_whole and is_plain and not join["using_columns"]

    def _with(self, *sources: tuple[str, Columns]) -> "_Scope":
        return replace(self, sources=(*self.sources, *sources))

    def _visit(self, node: Node) -> None:
        if is_a(node, "SUBQUERY"):
            return self._subquery(node)
        # A lambda's parameters may hide columns. Since `->` is also JSON's operator, its left side may be anything.
        scope = self._with(("", None)) if is_a(node, "LAMBDA") else self
        for child in children(node):
            scope._visit(child)
        if "class" in node:
            node[_TYPE] = self._type(node)
        return None

    def _subquery(self, node: Node) -> None:
        columns = self.query(node["subquery"]["node"])
        selected = columns[0][1] if columns and len(columns) == 1 else None
        node[_TYPE] = selected if node["subquery_type"] == "SCALAR" else BOOLEAN
        if node["child"]:
            self._visit(node["child"])
        node[_CASTS_SAFELY] = not node["child"] or meet_safely((type_of(node["child"]), selected))

    def _type(self, node: Node) -> str | None:
        if is_a(node, "COLUMN_REF"):
            names, found = node["column_names"], self._candidates(node["column_names"])
            return _only(found) if found or len(names) > 1 else _BY_KEYWORD.get(fold(names[0]))
        if is_a(node, "CONSTANT"):
            return _literal_type(node["literal"])
        if is_a(node, "CAST"):
            written = node["type_expr"]  # A modifier can make another type, as in TIMESTAMP(9).
            return None if written["children"] else _BY_WRITTEN_NAME.get(fold(written["type_name"]))
        if is_a(node, "COMPARISON", "CONJUNCTION", "BETWEEN") or node["type"].endswith(("_NOT", "_NULL", "_IN")):
            return BOOLEAN
        if node["type"] in ("OPERATOR_COALESCE", "OPERATOR_TRY"):
            return _only([type_of(child) for child in node["children"]])
        return _call_type(node) if is_a(node, "FUNCTION", "WINDOW") else None

    def _candidates(self, names: Sequence[str]) -> list[str | None]:
        """Returns the type of everything that a name might mean. Which of them DuckDB picks then does not matter."""
        *qualifier, name = map(fold, names)
        if len(qualifier) > 1 or any(column in qualifier for _, each in self.sources for column, _ in each or ()):
            return [None]  # It may be a field of a struct.
        found: list[str | None] = []
        for alias, columns in self.sources:
            if columns is None and (not qualifier or alias in ("", *qualifier)):
                found.append(None)
            elif columns and qualifier in ([], [alias]):
                found += (column_type for column, column_type in columns if column == name)
        return found


def _is_column(item: Node, columns: Collection[str]) -> bool:
    return is_a(item, "COLUMN_REF") and fold(item["column_names"][-1]) in columns


def _family(column_type: str | None) -> str | None:
    if column_type is None or "VARIANT" in column_type:
        return None
    if _NUMBER.fullmatch(column_type):
        return "number"
    return TEXT if column_type.startswith("ENUM(") and column_type.endswith(")") else column_type


def _only(types: Iterable[str | None]) -> str | None:
    distinct = set(types)
    return distinct.pop() if len(distinct) == 1 else None


def _literal_type(literal: Node) -> str | None:
    text = literal.get("text", "")
    if literal["kind"] == "INTEGER" and re.fullmatch(r"-?\d{1,18}", text):
        return "INTEGER" if abs(int(text)) < 2**31 else "BIGINT"
    if literal["kind"] == "NUMERIC" and (match := re.fullmatch(r"-?(\d{1,9})\.(\d{1,9})", text)):
        return f"DECIMAL({len(match[1] + match[2])},{len(match[2])})"
    return {"STRING": TEXT, "BOOLEAN": BOOLEAN, "NULL_LITERAL": NULL}.get(literal["kind"])


def _call_type(call: Node) -> str | None:
    name, arguments = called_name(call) or "", [type_of(argument["expression"]) for argument in call["arguments"]]
    if name in ("min", "max") and len(arguments) == 1:
        return arguments[0]
    if (name in _TEXT_FUNCTIONS and arguments[:1] == [TEXT]) or (name == "||" and set(arguments) == {TEXT}):
        return TEXT
    return _BY_FUNCTION.get(name)


def _item(item: Node) -> Columns:
    """A select item is one column, unless it holds COLUMNS(…), or unnests a struct."""
    pending = [item]
    while pending:
        node = pending.pop()
        if is_a(node, "STAR") or called_name(node) in ("unnest", "unlist"):
            return None
        pending += () if is_a(node, "SUBQUERY") else children(node)
    name = item["alias"] or (item["column_names"][-1] if is_a(item, "COLUMN_REF") else None)
    return None if name is None else [(fold(name), type_of(item))]


def _star(star: Node, sources: Sequence[tuple[str, Columns]] | None) -> Columns:
    if sources is None or any(star[key] for key in ("columns", "expr", "rename_list", "qualified_exclude_list")):
        return None
    chosen = [columns for alias, columns in sources if fold(star["relation_name"]) in ("", alias)]
    if not chosen or None in chosen:
        return None
    excluded = set(map(fold, star["exclude_list"]))
    replaced = {fold(entry["key"]): type_of(entry["value"]) for entry in star["replace_list"]}
    every = (column for columns in chosen for column in columns or ())
    return [(name, replaced.get(name, column_type)) for name, column_type in every if name not in excluded]


def _renamed(columns: Columns, aliases: Sequence[str]) -> Columns:
    if columns is None:
        return None
    renamed = [(fold(alias), column_type) for alias, (_, column_type) in zip(aliases, columns, strict=False)]
    return [*renamed, *columns[len(renamed) :]]
