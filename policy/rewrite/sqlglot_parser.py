"""sqlglot's DuckDB grammar, made to record where things stand, so that the rewriter can edit the text in place.

The rewriter never writes a tree back out, so whatever it does not touch runs exactly as it was written.
"""

from itertools import zip_longest
from typing import Any, ClassVar, TypeVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokenizer_core import Token, TokenType

E = TypeVar("E", bound=exp.Expr | None)

SPAN = "span"
"""The key in a node's `meta` for the offsets of its first character and of the one after its last."""
ITEM_END = "item end"
"""The key for the offset just after an item of a select list."""

_SPECIAL_FORMS = ("CAST", "TRY_CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM")
_QUERY_STARTS = (TokenType.SELECT, TokenType.FROM, TokenType.WITH, TokenType.L_PAREN)
# DuckDB takes these as the names of columns, and sqlglot does not everywhere.
_UNRESERVED = frozenset(
    {"alter", "cube", "drop", "force", "grant", "insert", "install", "interval", "lock", "map", "partitioned_by"}
    | {"regexp", "revoke", "rlike", "rollback", "rollup", "uncache", "values", "xor"}
)
_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)
_STRINGS = (TokenType.STRING, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING)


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

    def _parse_type(self, parse_interval: bool = True, fallback_to_identifier: bool = False) -> exp.Expr | None:
        """Reads `my_enum 'x'` too. sqlglot takes only the types that it knows before a string."""
        tokens, start, after = self._tokens, self._curr.start, self._index + 1
        while after + 2 < len(tokens) and tokens[after].token_type == TokenType.DOT:
            after += 2
        if self._curr.token_type not in _NAMES or after >= len(tokens) or tokens[after].token_type not in _STRINGS:
            return super()._parse_type(parse_interval, fallback_to_identifier)
        self._advance(after - self._index)
        user_type = self._spanning(exp.DataType(this=exp.DataType.Type.USERDEFINED), start)
        return self._parse_column_ops(exp.Cast(this=self._parse_primary(), to=user_type))

    def _parse_wrapped_id_vars(self, optional: bool = False) -> list[exp.Expr]:
        if self._prev.text.upper() == "KEY" and self._tokens[self._index - 2].token_type == TokenType.USING:
            return self._parse_wrapped_csv(self._parse_expression)  # USING KEY takes aggregates too.
        return super()._parse_wrapped_id_vars(optional)

    def _parse_projections(self) -> tuple[list[exp.Expr], None]:
        def parse_item() -> exp.Expr | None:
            if (item := self._parse_expression()) is not None:
                item.meta[ITEM_END] = self._prev.end + 1
            return item

        return self._parse_csv(parse_item), None

    def _parse_cte(self) -> Any:
        start = self._curr.start
        return self._spanning(super()._parse_cte(), start)

    def _parse_simplified_pivot(self, is_unpivot: bool | None = None) -> exp.Pivot:
        """Also reads a joined source, an expression around an aggregate, ORDER BY and LIMIT, which sqlglot does not."""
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
    """Parses the tokens. If that fails, tries again with the keywords that DuckDB does not reserve read as names."""
    try:
        return _Parser(dialect=DuckDB()).parse(tokens, sql)
    except ParseError:
        names = [token for token, after in zip_longest(tokens, tokens[1:]) if _may_be_a_name(token, after, sql)]
        if not names or tokens[0].token_type not in _QUERY_STARTS:
            raise
    for token in names:
        token.token_type = TokenType.IDENTIFIER
    return _Parser(dialect=DuckDB()).parse(tokens, sql)


def _may_be_a_name(token: Token, after: Token | None, sql: str) -> bool:
    if sql[token.start : token.end + 1].lower() not in _UNRESERVED:
        return False
    return after is None or after.token_type not in (TokenType.L_PAREN, TokenType.L_BRACE, TokenType.NUMBER, *_STRINGS)
