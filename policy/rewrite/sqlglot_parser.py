"""sqlglot's DuckDB grammar, made to tell where things stand in the text.

The rewriter edits the text in place and never writes a tree back out, so whatever it does not touch runs exactly as
it was written.
"""

from typing import Any, ClassVar, TypeVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokenizer_core import Token, TokenType

E = TypeVar("E", bound=exp.Expr | None)

SPAN = "span"
"""In `meta`: the offsets of a node's first character and of the one after its last."""

_SPECIAL_FORMS = ("CAST", "TRY_CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM")


class _Parser(DuckDBParser):
    # Every call stays anonymous. sqlglot would check a macro's arguments against some other database's function.
    FUNCTIONS: ClassVar = {}
    FUNCTION_PARSERS: ClassVar = {name: DuckDBParser.FUNCTION_PARSERS[name] for name in _SPECIAL_FORMS}
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {
        name: DuckDBParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("ANY", "CASE", "MAP", "@")
    }

    def _parse_types(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        if self._curr.token_type in self.NESTED_TYPE_TOKENS and self._next.token_type == TokenType.LT:
            return None  # `range < 5` is a comparison. sqlglot would read the start of another dialect's `RANGE<INT>`.
        start = self._curr.start
        return self._spanning(super()._parse_types(*args, **kwargs), start)

    def _parse_cte(self) -> Any:
        start = self._curr.start
        return self._spanning(super()._parse_cte(), start)

    def _parse_simplified_pivot(self, is_unpivot: bool | None = None) -> exp.Pivot:
        """sqlglot's own takes no joined source, no expression around an aggregate, and no ORDER BY or LIMIT."""
        start = self._curr.start
        source = self._spanning(self._parse_pivot_source(), start)
        columns = self._parse_csv(self._parse_pivot_column) if self._match(TokenType.ON) else []
        into = self._parse_unpivot_columns()
        using = self._parse_csv(self._parse_expression) if self._match(TokenType.USING) else []
        pivot = exp.Pivot(
            this=source, expressions=columns, using=using, group=self._parse_group(), unpivot=is_unpivot, into=into
        )
        pivot.set("fields", [m for m in (self._parse_order(), self._parse_limit(), self._parse_offset()) if m])
        return pivot

    def _parse_pivot_source(self) -> exp.Expr | None:
        source = self._parse_table()
        while source is not None and (join := self._parse_join()):
            source.append("joins", join)
        return source

    def _parse_pivot_column(self) -> exp.Expr | None:
        start = self._curr.start
        column = self._parse_bitwise()
        if self._match(TokenType.IN):
            values_start = self._curr.start
            return self._spanning(self._parse_in(column), values_start)
        if self._match(TokenType.ALIAS, advance=False):
            return self._parse_alias(column)
        return self._spanning(column, start)

    def _spanning(self, node: E, start: int) -> E:
        if node is not None:
            node.meta[SPAN] = (start, self._prev.end + 1)
        return node


def tokenize(sql: str) -> list[Token]:
    return DuckDB().tokenize(sql)


def parse(sql: str, tokens: list[Token]) -> list[exp.Expr | None]:
    return _Parser(dialect=DuckDB()).parse(tokens, sql)
