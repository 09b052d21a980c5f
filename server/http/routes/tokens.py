"""One's own tokens, and for an admin those of service accounts."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field

from policy.sql.quoting import quote_identifier, quote_literal
from server.http.api_session import PathName, TheSession
from server.http.middleware import guarded_router
from server.http.models import Body, Done, Name, Record

router = guarded_router("Tokens")

_Holder = Annotated[Name | None, Query(description="A service account, for an admin. By default, the caller.")]


class Token(Record):
    token_name: str
    read_only: bool
    created_at: datetime
    expires_at: datetime | None


class NewToken(Body):
    token_name: Name
    read_only: bool = False
    expires_in: Name | None = Field(default=None, examples=["30 days"])


class Secret(Body):
    token: str = Field(repr=False, description="It cannot be had again.")


@router.get("/tokens")
def list_tokens(session: TheSession, account: _Holder = None) -> list[Token]:
    """`SHOW TOKENS`."""
    return [Token(**record) for record in session.records(f"SHOW TOKENS{_for(account)}")]


@router.post("/tokens")
def create_token(token: NewToken, session: TheSession, account: _Holder = None) -> Secret:
    """`CREATE TOKEN`."""
    expiry = f" EXPIRES IN {quote_literal(token.expires_in)}" if token.expires_in else ""
    options = f"{_for(account)}{' READ ONLY' * token.read_only}{expiry}"
    return Secret(token=session.value(f"CREATE TOKEN {quote_identifier(token.token_name)}{options}"))


@router.delete("/tokens/{token}")
def drop_token(token: PathName, session: TheSession, account: _Holder = None) -> Done:
    """`DROP TOKEN`."""
    return session.run(f"DROP TOKEN {quote_identifier(token)}{_for(account)}")


def _for(account: str | None) -> str:
    return f" FOR {quote_identifier(account)}" if account else ""
