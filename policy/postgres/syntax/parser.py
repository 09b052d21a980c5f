"""DuckDB's grammar with PostgreSQL's additions. Every call stays `Anonymous`, and every type keeps its text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokenizer_core import TokenType

from policy.postgres.syntax import spelling
from policy.postgres.syntax.edits import JOIN_END, remember_origins
from policy.postgres.syntax.operators import OperatorParser
from policy.postgres.trees import NULLS_PLACED, SPAN, WRITTEN, call, data_type
from policy.sql.quoting import fold

_STRING_FORMS = (TokenType.BYTE_STRING, TokenType.HEREDOC_STRING)
_IN_ANY_DIALECT = (spelling.drop_qualifiers, spelling.quote_names)
_IN_POSTGRES = (*_IN_ANY_DIALECT, spelling.simplify_clauses, spelling.read_strings)
_UNITS = ("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")
_DUCKDB_UNITS = (*_UNITS, "WEEK", "QUARTER", "DECADE", "CENTURY", "MILLISECOND", "MICROSECOND")
_INTERVAL_UNITS = frozenset({*_DUCKDB_UNITS, *(f"{unit}S" for unit in _DUCKDB_UNITS), "CENTURIES", "MILLENNIUM"})


class _Parser(OperatorParser):
    FUNCTIONS: ClassVar = {}
    FUNCTION_PARSERS: ClassVar = {
        **{name: DuckDBParser.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST")},
        "EXTRACT": lambda self: self._parse_extract(),
        "OVERLAY": lambda self: call("overlay", *self._parse_arguments("PLACING", "FROM", "FOR")),
        "POSITION": lambda self: self._parse_position(),
        "SUBSTRING": lambda self: self._parse_substring(),
        "TRIM": lambda self: self._parse_trim(),
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {
        name: DuckDBParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("CASE", "MAP")
    }
    # DuckDB 2 has no arrow lambdas, so `f(j -> 'a')` reads from JSON.
    LAMBDAS: ClassVar = {TokenType.FARROW: DuckDBParser.LAMBDAS[TokenType.FARROW]}
    COLUMN_OPERATORS: ClassVar = {TokenType.DOT: None}
    _operand_start = 0

    def _parse_type(self, parse_interval: bool = True, fallback_to_identifier: bool = False) -> exp.Expr | None:
        """Reads an operand, with its casts, subscripts and fields."""
        if not self._curr or fallback_to_identifier:
            return super()._parse_type(parse_interval, fallback_to_identifier)
        outer, start = self._operand_start, self._curr.start
        self._operand_start = start
        this = self._spanning(self._parse_interval() or self._parse_typed_literal() or self._parse_column(), start)
        while this is not None and self._curr.token_type in (TokenType.DCOLON, TokenType.L_BRACKET, TokenType.DOT):
            if self._match(TokenType.DCOLON):
                this = self._spanning(exp.Cast(this=this, to=self._required(self._parse_types())), start)
            else:
                this = self._spanning(self._parse_column_ops(this), start)
        self._operand_start = outer
        return this

    def _parse_column(self) -> exp.Expr | None:
        outer, start = self._operand_start, self._curr.start
        self._operand_start = start
        parsed = self._spanning(super()._parse_column(), start)
        self._operand_start = outer
        return parsed

    def _parse_atom(self) -> None:
        """Turns off a shortcut of sqlglot's, on which an operand would get no span."""

    def _parse_primary(self) -> exp.Expr | None:
        start = self._curr.start
        return self._spanning(super()._parse_primary(), start)

    def _parse_bracket(self, this: exp.Expr | None = None) -> exp.Expr | None:
        if self._curr.token_type == TokenType.L_BRACKET:
            self._spanning(this, self._operand_start)
        return super()._parse_bracket(this)

    def _parse_bracket_key_value(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        item = super()._parse_bracket_key_value(*args, **kwargs)
        return self._parse_comprehension(item) if self._match(TokenType.FOR) else item

    def _parse_function_call(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        outer, start = self._operand_start, self._curr.start
        self._operand_start = start
        parsed = self._spanning(super()._parse_function_call(*args, **kwargs), start)
        self._operand_start = outer
        return parsed

    def _parse_window(self, this: exp.Expr | None, alias: bool = False) -> exp.Expr | None:
        return super()._parse_window(this if alias else self._spanning(this, self._operand_start), alias)

    def expression(self, instance: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(instance, exp.WithinGroup):
            self._spanning(instance, self._operand_start)
        return super().expression(instance, *args, **kwargs)

    def _replace_lambda(self, node: exp.Expr | None, expressions: list[exp.Expr]) -> exp.Expr | None:
        return node

    def _parse_typed_literal(self) -> exp.Expr | None:
        index = self._index
        if self._curr.token_type not in self.TYPE_TOKENS and self._next.token_type != TokenType.STRING:
            return None
        kind = self._try_parse(self._parse_types)
        if isinstance(kind, exp.DataType) and self._curr.token_type == TokenType.STRING:
            return exp.Cast(this=self._parse_primary(), to=kind)
        self._retreat(index)
        return None

    def _parse_interval(self, require_interval: bool = True) -> exp.Expr | None:  # type: ignore[override]
        """Reads the forms with a unit after the value. The others are typed literals."""
        index = self._index
        if self._next.token_type in (TokenType.STRING, TokenType.NUMBER, TokenType.L_PAREN) and self._match(
            TokenType.INTERVAL
        ):
            value, first = self._try_parse(self._parse_primary), self._curr
            if value is not None and self._match_texts(_INTERVAL_UNITS):
                if self._match_text_seq("TO") and not self._match_texts(_UNITS):
                    raise ParseError("Expected a unit after TO")
                return exp.Interval(this=value, unit=exp.var(" ".join(self._find_sql(first, self._prev).split())))
            if value is not None and value.is_string:
                return exp.Cast(this=value, to=data_type("interval"))
        self._retreat(index)
        return None

    def _parse_types(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        if self._curr.token_type in self.NESTED_TYPE_TOKENS and self._next.token_type == TokenType.LT:
            return None  # `range < 5` is a comparison, not the start of another dialect's `RANGE<INT>`.
        index, start = self._index, self._curr.start
        if fold(self._curr.text) == "pg_catalog" and self._next.token_type == TokenType.DOT:
            self._advance(2)
        first = self._curr
        parsed = super()._parse_types(*args, **kwargs)
        if not isinstance(parsed, exp.DataType):
            self._retreat(index)
            return None
        if fold(first.text) == "bit" and self._match_text_seq("VARYING") and self._match(TokenType.L_PAREN):
            self._parse_number()
            self._match_r_paren()
        is_array = self._match(TokenType.ARRAY) or self._prev.token_type == TokenType.ARRAY
        written = self._find_sql(first, self._prev)
        parsed.meta[WRITTEN] = written[: -len("array")].rstrip() + "[]" if is_array else written
        return self._spanning(parsed, start)

    def _parse_arguments(self, *words: str) -> list[exp.Expr]:
        """Reads arguments that are parted by commas or by these words."""
        arguments = [self._required(self._parse_disjunction())]
        while self._match(TokenType.COMMA) or self._match_texts(words):
            arguments.append(self._required(self._parse_disjunction()))
        return arguments

    def _parse_extract(self) -> exp.Expr:
        field = self._advance_any()
        source = self._required(self._parse_disjunction() if field and self._match(TokenType.FROM) else None)
        return call("extract", exp.Literal.string(field.text if field else ""), source)

    def _parse_position(self, haystack_first: bool = False) -> exp.Expr:  # type: ignore[override]
        first = self._required(self._parse_bitwise())
        if self._match(TokenType.IN):
            return call("position", self._required(self._parse_bitwise()), first)
        return call("position", first, *self._parse_arguments() if self._match(TokenType.COMMA) else ())

    def _parse_substring(self) -> exp.Expr:  # type: ignore[override]
        string, parts = self._required(self._parse_disjunction()), {}
        if self._match(TokenType.COMMA):
            return call("substring", string, *self._parse_arguments())
        while self._match_texts(("FROM", "SIMILAR", "FOR", "ESCAPE")):
            is_start = self._prev.text.upper() in ("FROM", "SIMILAR")
            parts[is_start] = self._required(self._parse_disjunction())
        count = [parts[False]] if False in parts else []
        return call("substring", string, parts.get(True) or exp.Literal.number(1), *count)

    def _parse_trim(self) -> exp.Expr:  # type: ignore[override]
        side = self._prev.text.upper() if self._match_texts(("BOTH", "LEADING", "TRAILING")) else "BOTH"
        arguments = [] if self._curr.token_type == TokenType.FROM else self._parse_arguments()
        if self._match(TokenType.FROM):
            arguments = [*self._parse_arguments(), *arguments]
        return call({"BOTH": "btrim", "LEADING": "ltrim", "TRAILING": "rtrim"}[side], *arguments)

    def _parse_update_assignment(self) -> exp.Expr | None:
        target = self._parse_type()
        if not self._match(TokenType.EQ):
            return target
        return exp.PropertyEQ(this=target, expression=self._parse_disjunction() or self._parse_var(any_token=True))

    def _parse_unnest(self, with_alias: bool = True) -> None:
        """Leaves `unnest` in FROM to be read like any other table function."""

    def _parse_table(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        start = self._curr.start
        return self._spanning(super()._parse_table(*args, **kwargs), start)

    def _parse_join(self, *args: Any, **kwargs: Any) -> exp.Join | None:
        join = super()._parse_join(*args, **kwargs)
        if join:
            join.meta[JOIN_END] = self._prev.end + 1
        return join

    def _parse_order(self, this: exp.Expr | None = None, *args: Any, **kwargs: Any) -> exp.Expr | None:
        start = self._curr.start
        parsed = super()._parse_order(this, *args, **kwargs)
        return parsed if this else self._spanning(parsed, start)

    def _parse_limit(self, this: exp.Expr | None = None, *args: Any, **kwargs: Any) -> exp.Expr | None:
        start = self._curr.start
        parsed = super()._parse_limit(this, *args, **kwargs)
        return parsed if this else self._spanning(parsed, start)

    def _parse_ordered(self, parse_method: Callable[[], exp.Expr | None] | None = None) -> exp.Ordered | None:
        start = self._curr.start
        ordered = self._spanning(super()._parse_ordered(parse_method), start)
        if ordered:
            last_words = [token.text.upper() for token in self._tokens[self._index - 2 : self._index]]
            ordered.meta[NULLS_PLACED] = last_words in (["NULLS", "FIRST"], ["NULLS", "LAST"])
        return ordered

    def _warn_unsupported(self) -> None:
        """Raises where sqlglot would log the statement, which may hold a password."""
        raise ParseError("Not a statement that can be translated")


class _Tokenizer(DuckDB.Tokenizer):
    KEYWORDS: ClassVar = {word: token for word, token in DuckDB.Tokenizer.KEYWORDS.items() if word != "DIV"}


class _AsSpelled(DuckDB):
    PRESERVE_ORIGINAL_NAMES = True
    Tokenizer = _Tokenizer
    Parser = _Parser


@dataclass(frozen=True)
class Parsed:
    tree: exp.Expr
    names_pg_catalog: bool


def parse(sql: str, postgres_dialect: bool) -> Parsed:
    """Raises SqlglotError for what is not one statement that this grammar knows."""
    dialect = _AsSpelled()
    tokens = dialect.tokenize(sql)
    names_pg_catalog = spelling.names_pg_catalog(sql, tokens)
    respelled = spelling.respell(sql, tokens, _IN_POSTGRES if postgres_dialect or names_pg_catalog else _IN_ANY_DIALECT)
    if respelled != sql:
        tokens = dialect.tokenize(respelled)
    for token in tokens:
        if token.token_type in _STRING_FORMS:
            token.token_type = TokenType.STRING
        elif token.token_type == TokenType.PARAMETER and token.text == "@":  # It is an operator, and no variable.
            token.token_type = TokenType.TILDE
    try:
        trees = dialect.parser().parse(tokens, respelled)
    except (AttributeError, IndexError, TypeError, ValueError) as error:  # Odd input trips sqlglot in many ways.
        raise ParseError("Not a statement that can be translated") from error
    statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if len(statements) != 1 or statements[0].find(exp.Command):
        raise ParseError("Not a statement that can be translated")
    statements[0].meta[SPAN] = (0, len(respelled))
    remember_origins(statements[0], respelled)
    return Parsed(statements[0], names_pg_catalog)
