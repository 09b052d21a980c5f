"""Reads operators with PostgreSQL's spelling and precedence, which sqlglot's grammar does not have."""

import re
from collections.abc import Mapping
from enum import IntEnum, auto
from typing import TypeVar

from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokenizer_core import TokenType

from policy.postgres.trees import OPERATOR, SPAN, Postfix, Prefix, call

_Node = TypeVar("_Node", bound=exp.Expr | None)


class Level(IntEnum):
    OR = auto()
    AND = auto()
    NOT = auto()
    IS = auto()
    COMPARISON = auto()
    PATTERN = auto()
    OTHER = auto()
    SUM = auto()
    PRODUCT = auto()
    POWER = auto()
    ZONE = auto()
    COLLATE = auto()
    SIGN = auto()


_SYMBOLS = re.compile(r"(?:(?!--|/\*)[-+*/<>=~!@#%^&|?])+")
_SYMBOL_LEVELS: Mapping[str, Level] = {
    **dict.fromkeys(("=", "==", "<>", "!=", "<", "<=", ">", ">="), Level.COMPARISON),
    **dict.fromkeys("+-", Level.SUM),
    **dict.fromkeys(("*", "/", "%", "//"), Level.PRODUCT),
    **dict.fromkeys(("^", "**"), Level.POWER),
}
_WORD_LEVELS: Mapping[str, Level] = {
    "OR": Level.OR,
    "AND": Level.AND,
    **dict.fromkeys(("IS", "ISNULL", "NOTNULL"), Level.IS),
    **dict.fromkeys(("BETWEEN", "IN", "LIKE", "ILIKE", "SIMILAR TO", "GLOB", "OVERLAPS"), Level.PATTERN),
    "COLLATE": Level.COLLATE,
}
_SYNONYMS = {"==": "=", "!=": "<>", "~~": "LIKE", "~~*": "ILIKE", "!~~": "NOT LIKE", "!~~*": "NOT ILIKE"}
# Some rules look for these operators by their class. All others are an `Operator`.
_CLASSES: Mapping[str, type[exp.Expr]] = {
    "=": exp.EQ,
    "<>": exp.NEQ,
    "||": exp.DPipe,
    "@>": exp.ArrayContainsAll,
    "<@": exp.ArrayContainedBy,
    "&&": exp.ArrayOverlaps,
}


class OperatorParser(DuckDBParser):
    """Each node that this makes has its SPAN, and each operation has its OPERATOR, such as `+` or `NOT LIKE`."""

    def _parse_disjunction(self) -> exp.Expr | None:
        return self._parse_operation(Level.OR)

    def _parse_bitwise(self) -> exp.Expr | None:
        return self._parse_operation(Level.OTHER)

    def _parse_term(self, parse_mod: bool = True) -> exp.Expr | None:
        return self._parse_operation(Level.OTHER)

    def _spanning(self, node: _Node, start: int) -> _Node:
        if node is not None:
            node.meta[SPAN] = (start, self._prev.end + 1)
        return node

    def _required(self, node: exp.Expr | None) -> exp.Expr:
        if node is None:
            raise ParseError("Expected an expression")
        return node

    def _parse_operation(self, lowest: int) -> exp.Expr | None:
        """Reads an operand with all the operators after it that bind at least as tightly as `lowest`."""
        if not self._curr:
            return None
        start, this = self._curr.start, self._parse_prefixed()
        while this is not None:
            index = self._index
            name, level = self._match_operator()
            operation = self._parse_after(this, name, level) if level and level >= lowest else None
            if operation is None:
                self._retreat(index)
                break
            operation.meta.setdefault(OPERATOR, name)
            this = self._spanning(operation, start)
        return this

    def _parse_prefixed(self) -> exp.Expr | None:
        start, index = self._curr.start, self._index
        name = self._match_symbol() or ("NOT" if self._match(TokenType.NOT) else "")
        if name not in ("NOT", "+", "-", "~", "@", "|/", "||/"):
            self._retreat(index)
            return self._parse_type()
        level = Level.NOT if name == "NOT" else Level.SIGN if name in "+-" else Level.SUM
        operation = Prefix(this=self._required(self._parse_operation(level)))
        operation.meta[OPERATOR] = name
        return self._spanning(operation, start)

    def _match_symbol(self) -> str:
        found = _SYMBOLS.match(self.sql, self._curr.start) if self._curr else None
        if found is None or found[0] == "=>":
            return ""
        symbol = found[0]
        if not re.search(r"[~!@#%^&|?]", symbol):
            symbol = symbol.rstrip("+-") or symbol[0]  # In `a*-1`, the sign belongs to the operand.
        while self._curr and self._curr.start < found.start() + len(symbol):
            self._advance()
        if self._prev.end + 1 != found.start() + len(symbol):
            raise ParseError("Expected a blank between two operators")
        return symbol

    def _match_operator(self) -> tuple[str, Level | None]:
        if symbol := self._match_symbol():
            return _SYNONYMS.get(symbol, symbol), _SYMBOL_LEVELS.get(symbol, Level.OTHER)
        if self._match_text_seq("AT", "TIME", "ZONE"):
            return "AT TIME ZONE", Level.ZONE
        is_negated = bool(self._match(TokenType.NOT))
        if not self._curr or self._curr.token_type in (TokenType.IDENTIFIER, TokenType.STRING):
            return "", None
        word = self._curr.text.upper()
        self._advance()
        if is_negated and word == "NULL":
            return "NOTNULL", Level.IS
        level = _WORD_LEVELS.get(word)
        return (f"NOT {word}", level if level is Level.PATTERN else None) if is_negated else (word, level)

    def _parse_after(self, left: exp.Expr, name: str, level: Level) -> exp.Expr | None:
        if level is Level.IS:
            return self._parse_test(left, name)
        if name in ("IN", "NOT IN"):
            return self._parse_in(left)
        if name.endswith("BETWEEN"):
            is_symmetric = bool(self._match_text_seq("SYMMETRIC"))
            is_marked = is_symmetric or bool(self._match_text_seq("ASYMMETRIC"))
            low = self._required(self._parse_operation(Level.COMPARISON))
            high = self._required(self._parse_bitwise() if self._match(TokenType.AND) else None)
            return exp.Between(this=left, low=low, high=high, symmetric=is_symmetric if is_marked else None)
        if level is Level.COLLATE:
            return exp.Collate(this=left, expression=self._required(self._parse_column()))
        right = self._parse_quantifier() or self._parse_operation(level + 1)
        if right is None:
            return Postfix(this=left) if name == "!" else None  # In `LIMIT 10%`, the sign is no operator.
        if name in ("#>", "#>>"):
            return call(name, left, right)
        operation = _CLASSES.get(name, exp.Operator)(this=left, expression=right)
        if level is Level.PATTERN and self._match(TokenType.ESCAPE):
            operation.set("escape", self._required(self._parse_bitwise()))
        return operation

    def _parse_test(self, left: exp.Expr, name: str) -> exp.Expr:
        test: exp.Expr = Postfix(this=left)
        if name == "IS":
            name += " NOT" * bool(self._match(TokenType.NOT))
            if self._match_text_seq("DISTINCT", "FROM"):
                name += " DISTINCT FROM"
                test = exp.Operator(this=left, expression=self._required(self._parse_operation(Level.COMPARISON)))
            elif self._match_texts(("NULL", "TRUE", "FALSE", "UNKNOWN", "NORMALIZED")):
                name += f" {self._prev.text.upper()}"
            else:
                raise ParseError("Expected a test after IS")
        test.meta[OPERATOR] = {"ISNULL": "IS NULL", "NOTNULL": "IS NOT NULL"}.get(name, name)
        return test

    def _parse_quantifier(self) -> exp.Expr | None:
        kind = self._curr.token_type
        if kind not in (TokenType.ANY, TokenType.SOME, TokenType.ALL) or self._next.token_type != TokenType.L_PAREN:
            return None
        start = self._curr.start
        self._advance()
        operand = self._required(self._parse_primary())
        return self._spanning((exp.All if kind == TokenType.ALL else exp.Any)(this=operand), start)
