"""The secrets with which one's sources are read. No reply has their values."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Path, Query
from pydantic import Field

from policy.sql.quoting import quote_identifier, quote_literal
from server.http.api_session import PathName, TheSession
from server.http.middleware import guarded_router
from server.http.models import Body, Done, Record, Text

router = guarded_router("Sources")

_SecretName = Annotated[PathName, Path(description="A secret's name.", examples=["warehouse"])]


class SourceSecret(Record):
    name: str
    type: str
    created_at: datetime
    used_by: list[str]


class SecretValues(Body):
    """`user` and `password` are for the type `postgres`, and the others for `s3`."""

    type: Literal["s3", "postgres"] = Field(description="The kind of source that it opens.")
    key_id: Text | None = Field(default=None, repr=False, description="The id of the access key.")
    secret: Text | None = Field(default=None, repr=False, description="The secret of the access key.")
    session_token: Text | None = Field(default=None, repr=False, description="For temporary credentials.")
    region: Text | None = Field(default=None, repr=False, description="The bucket's region.")
    endpoint: Text | None = Field(
        default=None,
        repr=False,
        examples=["https://minio.example.com:9000"],
        description="The URL of a store other than Amazon's.",
    )
    user: Text | None = Field(default=None, repr=False, description="The user in PostgreSQL.")
    password: Text | None = Field(default=None, repr=False, description="That user's password.")


@router.get("/secrets")
def list_secrets(session: TheSession) -> list[SourceSecret]:
    """`SHOW SECRETS`."""
    return [SourceSecret(**record) for record in session.records("SHOW SECRETS")]


@router.put("/secrets/{name}")
def create_secret(
    name: _SecretName,
    values: SecretValues,
    session: TheSession,
    replace: Annotated[bool, Query(description="Replaces a secret of this name.")] = False,
) -> Done:
    """`CREATE SECRET`. With `replace`, none of the earlier values stays."""
    options = ", ".join(f"{key} {quote_literal(value)}" for key, value in values.model_dump(exclude_none=True).items())
    return session.run(f"CREATE{' OR REPLACE' * replace} SECRET {quote_identifier(name)} ({options})")


@router.delete("/secrets/{name}")
def drop_secret(name: _SecretName, session: TheSession) -> Done:
    """`DROP SECRET`. A notice names each mirror that used it."""
    return session.run(f"DROP SECRET {quote_identifier(name)}")
