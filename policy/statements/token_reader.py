"""A position in one statement's tokens, and the steps that every parser takes from it."""

from collections.abc import Callable
from typing import TypeVar

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import fold
from policy.sql.tokenizer import StatementText, Token, TokenKind

T = TypeVar("T")
Word = TypeVar("Word", bound=str)

# This is enough to recognize a token by, without echoing megabytes.
_MAX_QUOTED_CHARS = 64


class TokenReader:
    """Steps through tokens. Callers give keywords in upper case, and a quoted name never matches one."""

    def __init__(self, statement: StatementText) -> None:
        self._statement = statement
        self._tokens = statement.tokens
        self._index = 0
        self._quotes_tokens = True
        self._first_keyword = self.keyword()

    def conceal(self) -> None:
        """Stops errors from quoting tokens: a mistyped statement can have its password anywhere, in any form."""
        self._quotes_tokens = False

    def peek(self, ahead: int = 0) -> Token | None:
        index = self._index + ahead
        return self._tokens[index] if index < len(self._tokens) else None

    def keyword(self, ahead: int = 0) -> str | None:
        token = self.peek(ahead)
        if token and token.kind in (TokenKind.WORD, TokenKind.SYMBOL) and token.value.isascii():
            return token.value.upper()
        return None

    def at(self, *words: str, ahead: int = 0) -> bool:
        if self._index == ahead == 0 and words[0] != self._first_keyword:
            return False  # Nearly every call ends here, as each parser tries its statements in turn.
        return all(self.keyword(ahead + i) == word for i, word in enumerate(words))

    def at_kind(self, *kinds: TokenKind, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token is not None and token.kind in kinds

    def at_name(self, ahead: int = 0) -> bool:
        return self.at_kind(TokenKind.WORD, TokenKind.QUOTED_NAME, ahead=ahead)

    def at_end(self, ahead: int = 0) -> bool:
        return self.peek(ahead) is None

    def accept(self, *words: str) -> bool:
        """Steps over all of these words, or none."""
        found = self.at(*words)
        if found:
            self._index += len(words)
        return found

    def accept_any(self, *choices: Word) -> Word | None:
        """Steps over the first choice that fits, and returns it. A choice may be several words."""
        keyword = self.keyword()
        for choice in choices:
            if keyword and choice.startswith(keyword) and self.accept(*choice.split()):
                return choice
        return None

    def accept_before_name(self, word: str) -> bool:
        """Steps over an optional word, unless it is itself the name that must follow."""
        return self.at_name(1) and self.accept(word)

    def expect(self, *words: str) -> None:
        for word in words:
            if not self.accept(word):
                raise self.expected(word if word.isalpha() or "_" in word else f'"{word}"')

    def choose(self, *choices: Word) -> Word:
        choice = self.accept_any(*choices)
        if choice is None:
            raise self.expected(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return choice

    def take(self, what: str, *kinds: TokenKind) -> Token:
        token = self.peek()
        if token is None or token.kind not in kinds:
            raise self.expected(what)
        self._index += 1
        return token

    def name(self, what: str) -> str:
        """Reads a name in the letter case that it was written in."""
        return self.take(what, TokenKind.WORD, TokenKind.QUOTED_NAME).value

    def folded_name(self, what: str) -> str:
        """Reads a name as PostgreSQL does: in lower case unless it is quoted."""
        token = self.take(what, TokenKind.WORD, TokenKind.QUOTED_NAME)
        return fold(token.value) if token.kind is TokenKind.WORD else token.value

    def qualified_name(self, what: str, max_parts: int) -> tuple[str, ...]:
        parts = [self.name(what)]
        while len(parts) < max_parts and self.accept("."):
            parts.append(self.name(what))
        return tuple(parts)

    def string(self, what: str) -> str:
        return self.take(f"{what} in single quotes", TokenKind.STRING).value

    def value(self, what: str) -> str:
        """Reads a string, a signed number or a folded name, as text."""
        if self.at_name():
            return self.folded_name(what)
        if sign := self.accept_any("+", "-"):
            return sign.strip("+") + self.take("a number", TokenKind.NUMBER).value
        return self.take(what, TokenKind.STRING, TokenKind.NUMBER).value

    def comma_list(self, item: Callable[[], T]) -> tuple[T, ...]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return tuple(items)

    def bracketed_list(self, item: Callable[[], T]) -> tuple[T, ...]:
        self.expect("(")
        items = self.comma_list(item)
        if not self.accept(")"):
            raise self.expected('"," or ")"')
        return items

    def until(self, what: str, *stops: str) -> StatementText:
        """Reads at least one token, up to one of these symbols outside brackets or up to the end."""
        first, depth = self._index, 0
        while token := self.peek():
            if token.kind is TokenKind.SYMBOL:
                if depth == 0 and token.value in stops:
                    break
                depth += (token.value in ("(", "[", "{")) - (token.value in (")", "]", "}"))
                if depth < 0:
                    raise self.expected('")"' if stops else "the end of the statement")
            self._index += 1
        if self._index == first:
            raise self.expected(what)
        return self._statement.part(first, self._index)

    def bracketed_source(self, what: str) -> str:
        """Reads all that is written between a pair of parentheses, comments included."""
        self.expect("(")
        start = self._tokens[self._index - 1].end
        self.until(what, ")")
        self.expect(")")
        return self._statement.text[start : self._tokens[self._index - 1].start]

    def finish(self) -> None:
        if not self.at_end():
            raise self.expected("the end of the statement")

    @property
    def position(self) -> int:
        token = self.peek()
        return (token.start if token else len(self._statement.text)) + 1

    def error(
        self, message: str, sqlstate: SqlState = SqlState.SYNTAX_ERROR, hint: str | None = None, back: int = 0
    ) -> StatementError:
        """Returns an error positioned at the next token, or `back` tokens before it."""
        position = self._tokens[self._index - back].start + 1 if back else self.position
        return StatementError(sqlstate, message, hint=hint, position=position)

    def expected(self, what: str) -> StatementError:
        token = self.peek()
        if token is None:
            place = " at end of input"
        elif self._quotes_tokens and token.kind not in (TokenKind.STRING, TokenKind.QUOTED_NAME):
            place = f' at or near "{token.value[:_MAX_QUOTED_CHARS]}"'
        else:
            place = ""  # What is in quotes may be a password, or a share's URL.
        return self.error(f"syntax error{place}: expected {what}")

    def once(self, seen: set[str], option: str) -> None:
        """Refuses an option that was just read for the second time, since either of its values could be meant."""
        if option in seen:
            raise self.error(f"conflicting or redundant options: {option[:_MAX_QUOTED_CHARS]} is given twice", back=1)
        seen.add(option)

    def if_not_exists(self, or_replace: bool) -> bool:
        found = self.accept("IF", "NOT", "EXISTS")
        if found and or_replace:
            raise self.error("OR REPLACE and IF NOT EXISTS cannot be used together", back=3)
        return found
