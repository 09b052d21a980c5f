"""Which columns and rows of a table a statement can need, so that a slice, or another engine, gives no more.

The statement still runs whole on what is sent. So a demand may be too wide, and must never be too narrow: whatever is
not on a list here makes it wider.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from policy.sql.definitions import Column
from policy.sql.quoting import fold, quote_identifier

Span = tuple[int, int]

# Each of these reaches columns without naming them.
_WILDCARDS = frozenset({"columns", "natural", "pivot", "unpivot", "pivot_wider", "pivot_longer", "#"})
_OPERATORS: Mapping[type, str] = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
# This gives each typed literal's keyword, and the column types that need no cast to be compared with it.
_DATES = {
    exp.DataType.Type.DATE: ("DATE", r"DATE|TIMESTAMP( WITH TIME ZONE)?"),
    exp.DataType.Type.TIMESTAMPNTZ: ("TIMESTAMP", r"TIMESTAMP( WITH TIME ZONE)?"),
    exp.DataType.Type.TIMESTAMPTZ: ("TIMESTAMPTZ", r"TIMESTAMP WITH TIME ZONE"),
}
_JOIN_KINDS = ("", "INNER", "OUTER", "CROSS")
_PLAIN_VALUE = r"'(?:[^']++|'')*+'|[0-9]+(?:\.[0-9]+)?"
# Columns of these types can be compared with a string, or with a number, without failing on any row.
_TEXT_TYPES = r"VARCHAR|UUID|DATE|TIMESTAMP( WITH TIME ZONE)?"
_NUMBER_TYPES = r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|DOUBLE|DECIMAL\(\d+,\d+\)"
# To be compared with a fraction or a long number, a column is cast to a decimal type that may be too narrow for it.
_WIDE_DECIMAL = r"DECIMAL\((19|[23]\d),\d+\)"
_LONG_NUMBER = r"[\d.]{19}"
# The gate checks every condition, in an engine that others depend on, so their total length is limited.
_MAX_CONDITION_CHARS = 16 * 1024


@dataclass(frozen=True)
class _Condition:
    column: str
    column_types: str
    template: str
    values: Span
    """Where the values are in the text. A statement that reuses this one has others of the same length there."""

    def never_fails_on(self, column: Column, values: str) -> bool:
        may_overflow = re.search(_LONG_NUMBER, values) or ("." in values and re.fullmatch(_WIDE_DECIMAL, column.type))
        is_risky = self.column_types == _NUMBER_TYPES and may_overflow
        return not is_risky and re.fullmatch(self.column_types, column.type) is not None


@dataclass(frozen=True)
class Demand:
    """The columns and rows of one table that a statement can need."""

    words: frozenset[str] | None
    """A column is needed only if its folded name is among these. None means that any column may be needed."""
    conditions: tuple[_Condition, ...]

    def columns_among(self, columns: Sequence[Column]) -> tuple[str, ...]:
        """Returns the needed columns, and always at least one, so that the rows can still be counted."""
        needed = tuple(column.name for column in columns if self.words is None or fold(column.name) in self.words)
        return needed or (columns[0].name,)

    def filter_on(self, columns: Sequence[Column], sql: str) -> str:
        """Returns a condition to run in the statement's own time zone, or an empty string if all rows are needed."""
        return " AND ".join(test for test, _ in self._tests(columns, sql))

    def filter_in_utc(self, columns: Sequence[Column], sql: str) -> str:
        """Returns a condition that is right in any zone and never fails. The statement reports a bad constant."""
        tests = self._tests([column for column in columns if "ZONE" not in column.type], sql)
        return " AND ".join(f"CASE WHEN TRY({values}) IS NULL THEN true ELSE {test} END" for test, values in tests)

    def comparisons(self, columns: Sequence[Column], sql: str) -> Iterator[tuple[str, str, str]]:
        """Yields each test as a column's name, an operator, and SQL for the constant or for the items after IN."""
        by_name = {fold(column.name): column for column in columns}
        for condition in self.conditions:
            column, values = by_name.get(condition.column), sql[slice(*condition.values)]
            if column and condition.never_fails_on(column, values):
                operator, constants = condition.template.split(" ", 1)
                yield column.name, operator, constants.strip("()").format(values)

    def _tests(self, columns: Sequence[Column], sql: str) -> Iterator[tuple[str, str]]:
        """Yields each test, with an expression that converts its constants to the column's type."""
        by_name, room = {fold(column.name): column for column in columns}, _MAX_CONDITION_CHARS
        for condition in self.conditions:
            column, (start, end) = by_name.get(condition.column), condition.values
            if column and end - start <= room and condition.never_fails_on(column, sql[start:end]):
                test = f"{quote_identifier(column.name)} {condition.template.format(sql[start:end])}"
                room -= len(test)
                yield test, f"CAST([{sql[start:end]}] AS {column.type}[])"


def find_demands(tables: Sequence[exp.Table], tokens: Sequence[Token], sql: str) -> Mapping[int, Demand]:
    """Returns the demands by each table node's `id`. A table named twice is sent once for both, so it has none."""
    texts = [fold(token.text) for token in tokens]
    words = frozenset(texts).union(*(text.split() for text in texts if " " in text))
    names = Counter(fold(table.name) for table in tables)
    # Where a table's name neither declares it nor qualifies a column, it stands for the whole row.
    bare = Counter(
        text for at, text in enumerate(texts) if texts[at + 1 : at + 2] != ["."] or "(" in texts[at + 3 : at + 4]
    )
    bare -= names + Counter(fold(table.alias) for table in tables)
    demands, stars, filters = {}, _selects_with_stars(tables), dict[int, list[tuple[str, _Condition]]]()
    for table in tables:
        select = table.parent.parent if isinstance(table.parent, exp.From | exp.Join) else None
        is_plain = _has_only(table, "this", "db", "catalog", "alias") and not table.alias_column_names
        if isinstance(select, exp.Select) and is_plain and names[fold(table.name)] == 1:
            name = fold(table.alias_or_name)
            if id(select) not in filters:
                filters[id(select)] = list(_conditions(select, sql)) if _WILDCARDS.isdisjoint(words) else []
            conditions = tuple(condition for qualifier, condition in filters[id(select)] if qualifier in ("", name))
            is_narrow = _WILDCARDS.isdisjoint(words) and id(select) not in stars and not bare[name]
            if is_narrow or conditions:
                demands[id(table)] = Demand(words if is_narrow else None, conditions)
    return demands


def _selects_with_stars(tables: Sequence[exp.Table]) -> set[int]:
    """Returns the ids of all the nodes above a star, since a subquery's `t.*` may mean an outer table."""
    found: set[int] = set()
    for star in tables[0].root().find_all(exp.Star) if tables else ():
        node = star.parent
        if isinstance(node, exp.Count) or (isinstance(node, exp.Anonymous) and fold(node.name) == "count"):
            continue
        while node is not None and id(node) not in found:
            found.add(id(node))
            node = node.parent
    return found


def _conditions(select: exp.Select, sql: str) -> Iterator[tuple[str, _Condition]]:
    """Yields the conditions in WHERE, with their qualifiers.

    None of them holds for NULL, so each can be applied below an outer join, but not below kinds such as ASOF.
    """
    joins, where = select.args.get("joins") or (), select.args.get("where")
    is_simple = all(_has_only(join, "this", "on", "side", "kind") and join.kind in _JOIN_KINDS for join in joins)
    if where is None or not is_simple or select.args.get("sample") or where.find(exp.TableSample):
        return
    waiting = [where.this]
    while waiting:
        test = waiting.pop().unnest()
        if isinstance(test, exp.And):
            waiting += [test.expression, test.this]
        elif isinstance(column := test.this, exp.Column) and _has_only(column, "this", "table"):
            found = [_condition(fold(column.name), template, values, sql) for template, values in _comparisons(test)]
            # DuckDB picks one type and collation for both bounds of a BETWEEN, so each depends on the other.
            if len({condition and condition.column_types for condition in found}) == 1:
                yield from ((fold(column.table), condition) for condition in found if condition)


def _comparisons(test: exp.Expr) -> list[tuple[str, Sequence[exp.Expr]]]:
    if type(test) in _OPERATORS:
        return [(f"{_OPERATORS[type(test)]} {{}}", [test.expression])]
    if isinstance(test, exp.Between) and _has_only(test, "this", "low", "high"):
        return [(">= {}", [test.args["low"]]), ("<= {}", [test.args["high"]])]
    if isinstance(test, exp.In) and test.expressions and _has_only(test, "this", "expressions"):
        return [("IN ({})", test.expressions)]
    return []


def _condition(column: str, template: str, values: Sequence[exp.Expr], sql: str) -> _Condition | None:
    first, types = values[0], _TEXT_TYPES if values[0].is_string else _NUMBER_TYPES
    if len(values) == 1 and type(first) is exp.Cast and first.to.this in _DATES and first.this.is_string:
        if first.to.expressions or not _has_only(first, "this", "to"):
            return None
        keyword, types = _DATES[first.to.this]
        values, template = [first.this], template.format(f"{keyword} {{}}")
    if not all(type(v) is exp.Literal and "start" in v.meta and v.is_string == values[0].is_string for v in values):
        return None
    span = values[0].meta["start"], values[-1].meta["end"] + 1
    # The values are copied from the text, since a long list's middle is not in the tree. Nothing else may be there.
    is_plain = all(re.fullmatch(_PLAIN_VALUE, sql[v.meta["start"] : v.meta["end"] + 1]) for v in values)
    gaps = (sql[one.meta["end"] + 1 : other.meta["start"]] for one, other in pairwise(values))
    return _Condition(column, types, template, span) if is_plain and all(gap.strip() == "," for gap in gaps) else None


def _has_only(node: exp.Expr, *keys: str) -> bool:
    return not any(value for key, value in node.args.items() if key not in keys)
