"""Finds each name in a statement that the rewriter must resolve, and where it stands."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from policy.postgres.trees import stores_its_sql
from policy.rewrite import sqlglot_parser
from policy.rewrite.column_names import ColumnNames, SelectItem, name_columns, select_items
from policy.rewrite.pushdown import Demand, Span, find_demands
from policy.rewrite.sqlglot_parser import SPAN
from policy.sql.quoting import fold

Path = tuple[str, ...]

_SOURCE_PARENTS = (exp.From, exp.Join, exp.Pivot, exp.Subquery)


@dataclass(frozen=True)
class TableName:
    path: Path
    span: Span
    is_written: bool
    takes_alias: bool  # True if the table has no alias and the syntax allows one after it.
    demand: Demand | None = None


@dataclass(frozen=True)
class Call:
    path: Path
    span: Span
    is_table: bool
    is_chained: bool  # True if the receiver is an expression, as in `(a).f()`. The path is then the bare name.


@dataclass(frozen=True)
class DottedName:
    path: Path
    starts: tuple[int, ...]
    end: int


@dataclass(frozen=True)
class OpenPivot:
    """A PIVOT column whose values must be read from the data. For `IN (subquery)`, `source` is None."""

    column: Span  # The span of the column, or of the subquery after its IN.
    source: Span | None
    ctes: tuple[Span, ...]
    is_recursive: bool


@dataclass(frozen=True)
class References:
    sql: str
    parameters: tuple[tuple[int, Span], ...] = ()
    problem: str | None = None
    """Why sqlglot could not read the statement. Nothing below is then filled in."""
    is_definition: bool = False
    """True if the statement stores its SQL, as CREATE VIEW does."""
    is_temporary: bool = False
    tables: tuple[TableName, ...] = ()
    calls: tuple[Call, ...] = ()
    types: tuple[DottedName, ...] = ()
    columns: tuple[DottedName, ...] = ()
    """Only the column names of three parts or more are listed."""
    pivots: tuple[OpenPivot, ...] = ()
    literals: frozenset[Span] = frozenset()
    """The spans of numbers and strings. Other values of the same length there would change no other field."""
    column_names: ColumnNames = field(default_factory=ColumnNames)
    select_items: tuple[SelectItem, ...] = ()
    is_system_query: bool = False
    prelude: tuple[str, ...] = ()
    """Statements that the translation needs before it, such as one that makes the sequence of a `serial`."""


def find_references(sql: str) -> References:
    if sql[:4].upper() == "SHOW" and not (sql[4:5].isalnum() or sql[4:5] == "_"):
        sql = "DESC" + sql[4:]  # DESC means the same and is as long, and sqlglot can read it.
    try:
        tokens = sqlglot_parser.tokenize(sql)
    except SqlglotError:
        return References(sql, problem="its quoting is not understood")
    parameters = tuple(
        (int(number.text), (dollar.start, number.end + 1))
        for dollar, number in pairwise(tokens)
        if dollar.token_type == TokenType.PARAMETER and number.token_type == TokenType.NUMBER and number.text.isdigit()
    )
    try:
        trees = sqlglot_parser.parse(sql, tokens)
    except (SqlglotError, AttributeError, IndexError, TypeError, ValueError):  # Odd input trips it in many ways.
        return References(sql, parameters, "its syntax is not understood")
    if len(trees) != 1 or trees[0] is None or trees[0].find(exp.Command):
        return References(sql, parameters, "this kind of statement is not understood")
    return _Finder(sql, tokens).read(trees[0], parameters)


class _Finder:
    def __init__(self, sql: str, tokens: list[Token]) -> None:
        self._sql, self._tokens = sql, tokens
        self._index_at = {token.start: index for index, token in enumerate(tokens)}

    def read(self, tree: exp.Expr, parameters: tuple[tuple[int, Span], ...]) -> References:
        nodes = list(tree.walk())
        types = (n.meta[SPAN][0] for n in nodes if isinstance(n, exp.DataType) and SPAN in n.meta)
        columns = (n.parts[0].meta.get("start") for n in nodes if isinstance(n, exp.Column) and n.args.get("db"))
        pivots = (pivot for node in nodes if isinstance(node, exp.Pivot) for pivot in _open_pivots(node))
        tables = [node for node in nodes if isinstance(node, exp.Table)]
        demands = find_demands(tables, self._tokens, self._sql)
        return References(
            self._sql,
            parameters,
            is_definition=stores_its_sql(tree),
            is_temporary=tree.find(exp.TemporaryProperty) is not None,
            tables=tuple(filter(None, (self._table(table, demands.get(id(table))) for table in tables))),
            calls=tuple(self._call(n) for n in nodes if isinstance(n, exp.Anonymous) and self._start_of(n) is not None),
            types=tuple(self._dotted(start) for start in set(types)),
            columns=tuple(self._dotted(start) for start in columns if start in self._index_at),
            pivots=tuple(sorted(pivots, key=lambda pivot: pivot.column[1])),
            literals=frozenset(
                (node.meta["start"], node.meta["end"] + 1)
                for node in nodes
                if isinstance(node, exp.Literal) and "start" in node.meta
            ),
            column_names=name_columns(tree),
            select_items=tuple(select_items(tree)),
        )

    def _table(self, table: exp.Table, demand: Demand | None) -> TableName | None:
        parts = table.parts
        if not parts or not all(isinstance(part, exp.Identifier) for part in parts):
            return None
        start = self._start_of(parts[0])
        if start is None or _is_cte(table):
            return None
        name = self._dotted(start)
        follows_keyword = self._tokens[self._index_at[start] - 1].token_type == TokenType.TABLE
        is_source = isinstance(table.parent, _SOURCE_PARENTS) or table.arg_key == "using"
        statement = table.parent.parent if isinstance(table.parent, exp.Schema) else table.parent
        is_read = (
            is_source
            or isinstance(statement, exp.Describe | exp.Summarize)
            or (isinstance(statement, exp.Copy) and not statement.args.get("kind"))
        )
        return TableName(
            name.path, (start, name.end), not is_read, is_source and not table.alias and not follows_keyword, demand
        )

    def _call(self, call: exp.Anonymous) -> Call:
        last = first = self._index_at[self._start_of(call) or 0]
        while first >= 2 and self._is_dot(first - 1) and self._is_name(first - 2):
            first -= 2
        is_chained = first > 0 and self._is_dot(first - 1)
        first = last if is_chained else first
        holder: exp.Expr = call
        while isinstance(holder.parent, exp.Dot):
            holder = holder.parent
        return Call(
            tuple(token.text for token in self._tokens[first : last + 1 : 2]),
            (self._tokens[first].start, self._tokens[last].end + 1),
            is_table=isinstance(holder.parent, exp.Table | exp.Lateral) and holder.arg_key == "this",
            is_chained=is_chained,
        )

    def _dotted(self, start: int) -> DottedName:
        first = last = self._index_at[start]
        while last + 2 < len(self._tokens) and self._is_dot(last + 1) and self._is_name(last + 2):
            last += 2
        parts = self._tokens[first : last + 1 : 2]
        return DottedName(tuple(t.text for t in parts), tuple(t.start for t in parts), parts[-1].end + 1)

    def _start_of(self, node: exp.Expr) -> int | None:
        start: int | None = node.meta.get("start")
        if start is None and isinstance(node.this, exp.Identifier):
            start = node.this.meta.get("start")
        return start if start in self._index_at else None

    def _is_dot(self, index: int) -> bool:
        return self._tokens[index].token_type == TokenType.DOT

    def _is_name(self, index: int) -> bool:
        token = self._tokens[index]
        if token.token_type == TokenType.IDENTIFIER:
            return True
        first = self._sql[token.start]
        is_word = first.isalpha() or first == "_" or not first.isascii()
        return is_word and self._sql[token.start : token.end + 1] == token.text


def _visible_ctes(node: exp.Expr) -> Iterator[exp.CTE]:
    """Yields the CTEs that the node can see, the innermost first."""
    below, child = node, node
    trail = []
    while True:
        trail.append(child)
        own = child.args.get("with_")
        if isinstance(child, exp.With):
            yield from reversed(child.expressions[: below.index])
            union = below.this.unnest() if isinstance(below, exp.CTE) else None
            if child.recursive and isinstance(union, exp.Union) and any(step is union.expression for step in trail):
                yield child.expressions[below.index or 0]
        elif own is not None and own is not below:
            yield from reversed(own.expressions)
        if child.parent is None:
            return
        below, child = child, child.parent


def _is_cte(table: exp.Table) -> bool:
    namesakes = (cte for cte in _visible_ctes(table) if fold(cte.alias) == fold(table.name))
    if len(table.parts) == 2 and fold(table.db) == "recurring":  # Only a recursive CTE is visible inside itself.
        return any(_is_inside(table, cte) for cte in namesakes)
    return len(table.parts) == 1 and any(True for _ in namesakes)


def _is_inside(node: exp.Expr | None, outer: exp.Expr) -> bool:
    while node is not None and node is not outer:
        node = node.parent
    return node is outer


def _open_pivots(pivot: exp.Pivot) -> Iterator[OpenPivot]:
    if pivot.unpivot or pivot.this is None:
        return
    ctes = list(_visible_ctes(pivot))
    spans = tuple({fold(cte.alias): cte.meta[SPAN] for cte in reversed(ctes)}.values())
    is_recursive = any(isinstance(cte.parent, exp.With) and cte.parent.recursive for cte in ctes)
    for column in pivot.expressions:
        if SPAN not in column.meta:
            continue
        if not isinstance(column, exp.In):
            yield OpenPivot(column.meta[SPAN], pivot.this.meta[SPAN], spans, is_recursive)
        elif column.args.get("query"):
            yield OpenPivot(column.meta[SPAN], None, spans, is_recursive)
