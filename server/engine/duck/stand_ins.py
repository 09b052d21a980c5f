"""How a database stores a view over shares, which DuckDB could not bind: as a view with the same columns and no rows.

That stand-in carries the real query in a string, so it is listed, renamed, dropped, copied and backed up as any view.
Whatever reads the stand-in itself fails.
"""

import json
from collections.abc import Sequence
from dataclasses import astuple, replace

from policy.sql.definitions import Column, Relation, SavedShare
from policy.sql.quoting import quote_identifier, quote_literal
from policy.sql.tokenizer import TokenKind, tokens_of

MARK = "view_over_shares"
_REFUSAL = "error('a view over a share can be read only by its name or through other views, not through a macro')"


def stand_in_query(columns: Sequence[Column], query: str, shares: Sequence[SavedShare]) -> str:
    """A column that was a constant would let DuckDB answer some filters with no rows, and no error."""
    items = ", ".join(f"CAST(refusal AS {column.type}) AS {quote_identifier(column.name)}" for column in columns)
    saved = quote_literal(json.dumps({"query": query, "shares": list(map(astuple, shares))}))
    return f"SELECT {items} FROM (SELECT CAST({_REFUSAL} AS VARCHAR) AS refusal, {saved} AS {MARK}) WHERE refusal > ''"


def as_saved(view: Relation) -> Relation:
    """Returns a stand-in as the view that it stands for, and any other view as it is."""
    if not (view.query and view.sql and MARK in view.query):
        return view
    tokens = tokens_of(view.query).tokens
    texts = (a.value for a, b in zip(tokens, tokens[2:], strict=False) if (a.kind, b.value) == (TokenKind.STRING, MARK))
    try:
        saved = json.loads(next(texts, ""))
        query, shares = str(saved["query"]), tuple(SavedShare(*map(str, share)) for share in saved["shares"])
        # JSON can hold a NUL and half of a surrogate pair, which no SQL text can.
        if b"\0" in "".join([query, *(part for share in shares for part in astuple(share))]).encode():
            return view
    except (ValueError, TypeError, KeyError, RecursionError):
        return view
    head = view.sql.rpartition(view.query)[0]
    return replace(view, sql=f"{head}{query};", query=query, shares=shares) if shares else view
