"""One's own tokens, and for an admin those of service accounts."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field

from policy.sql.quoting import quote_identifier, quote_literal
from server.http.api_session import PathName, TheSession
from server.http.middleware import guarded_router
from server.http.models import Body, Done, Name, Record, Text

router = guarded_router("Tokens")

_Holder = Annotated[Name | None, Query(description="A service account, for an admin. By default, the caller.")]


class Token(Record):
    token_name: str
    read_only: bool
    created_at: datetime
    expires_at: datetime | None
    attributes: dict[str, str]


class NewToken(Body):
    token_name: Name = Field(description="The name by which it is listed and dropped.")
    read_only: bool = Field(default=False, description="Whether it is refused every change.")
    expires_in: Name | None = Field(
        default=None, examples=["30 days"], description="Such as `30 days`. By default, it never expires."
    )
    attributes: dict[Name, Text] = Field(
        default={},
        min_length=1,  # A caller whose list came out empty must not get a token with all its own rights.
        description="With these, the token only reads shares. Leave it out for a token that has none.",
    )


class Secret(Body):
    token: str = Field(repr=False, description="It cannot be had again.")


@router.get("/tokens")
def list_tokens(session: TheSession, account: _Holder = None) -> list[Token]:
    """`SHOW TOKENS`."""
    return [Token(**record) for record in session.records(f"SHOW TOKENS{_for(account)} WITH ATTRIBUTES")]


@router.post("/tokens")
def create_token(token: NewToken, session: TheSession, account: _Holder = None) -> Secret:
    """`CREATE TOKEN`."""
    expiry = f" EXPIRES IN {quote_literal(token.expires_in)}" if token.expires_in else ""
    values = ", ".join(f"{quote_identifier(name)} = {quote_literal(value)}" for name, value in token.attributes.items())
    options = f"{_for(account)}{' READ ONLY' * token.read_only}{expiry}{values and f' ATTRIBUTE {values}'}"
    return Secret(token=session.value(f"CREATE TOKEN {quote_identifier(token.token_name)}{options}"))


@router.delete("/tokens/{token}")
def drop_token(token: PathName, session: TheSession, account: _Holder = None) -> Done:
    """`DROP TOKEN`."""
    return session.run(f"DROP TOKEN {quote_identifier(token)}{_for(account)}")


def _for(account: str | None) -> str:
    return f" FOR {quote_identifier(account)}" if account else ""
