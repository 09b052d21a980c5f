"""Takes out of a statement's text what the history must not keep."""

import re

from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import StatementText, TokenKind
from server.ipc.load_options import Load

# Matches, in folded text, a token, a share's URL, and the two forms of a connection string's password.
_SECRET = re.compile(r"dks_|md:_share/|password\s*=|://[^/\s:@]*:[^/\s@]+@")
_CREATE_SECRET = re.compile(r"create\s+(or\s+replace\s+)?((persistent|temporary|temp)\s+)?secret\b")

_VALUE_KINDS = (TokenKind.STRING, TokenKind.NUMBER, TokenKind.LITERALS)
# This many tokens are enough to recognise a statement by.
_MAX_TOKENS = 2000
_MORE_ROWS = re.compile(r"(?<=\))(?:, ?(?:\([-+?, ]*\)|\?))+(?: ?\([-+?, ]*\))?")


def without_secrets(text: StatementText, is_malformed: bool) -> str:
    """Hides passwords, tokens and URLs. They can be pasted anywhere, and a mistyped CREATE USER passes for SQL."""
    folded = fold(text.text)
    if creation := _CREATE_SECRET.match(" ".join(fold(token.value) for token in text.tokens[:5])):
        return f"{creation[0].upper()} '…'"  # A value may lack its quotes, or stand anywhere.
    if not ("password" in folded or _SECRET.search(folded)):
        return text.text
    parts, hides_values = [], False
    for token, end_before in zip(text.tokens, (0, *(token.end for token in text.tokens)), strict=False):
        source = text.text[token.start : token.end]
        is_secret = bool(_SECRET.search(fold(source)))
        is_secret |= hides_values and token.kind in (TokenKind.STRING, TokenKind.QUOTED_NAME)
        parts.append(" " * (token.start > end_before) + ("'…'" if is_secret else source))  # This drops comments too.
        if fold(source) == "password":
            if is_malformed:  # The password may lack its quotes, so hide all the rest.
                return "".join(parts) + " '…'"
            hides_values = True
    return "".join(parts)


def without_values(text: StatementText) -> str:
    """Replaces each literal with `?`, and drops comments and all but the first row of a VALUES."""
    parts, end = [], 0
    for token in text.tokens[:_MAX_TOKENS]:
        source = text.text[token.start : token.end]
        is_value = token.kind in _VALUE_KINDS or fold(source) in ("true", "false") or _SECRET.search(fold(source))
        parts.append(" " * (token.start > end) + ("?" if is_value else source))
        end = token.end
    return _MORE_ROWS.sub(", …", "".join(parts)) + " …" * (len(text.tokens) > _MAX_TOKENS)


def load_text(load: Load) -> str:
    return f"{'CREATE TABLE' if load.new_table else 'COPY'} {quote_identifier(*load.table.name)} FROM ?"
