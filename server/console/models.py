"""The bodies of the API's replies. A share's fields are the columns of `md_information_schema`."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from catalog.records import Access, GranteeType, Update, Visibility


class _Body(BaseModel):
    model_config = ConfigDict(frozen=True)


class Health(_Body):
    status: Literal["ok"]


class Problem(_Body):
    detail: str


class Grantee(_Body):
    grantee_name: str
    grantee_type: GranteeType


class _Share(_Body):
    name: str
    url: str = Field(description="What `ATTACH` takes, and a database name to connect to.")
    access: Access
    visibility: Visibility
    update: Update
    created_ts: datetime


class OwnedShare(_Share):
    source_db_name: str
    source_db_uuid: UUID
    grants: list[Grantee]
    include_pattern: list[str] | None = Field(description="Null includes everything, and an empty list nothing.")


class ReceivedShare(_Share):
    owner: str
    updated_ts: datetime


class Shares(_Body):
    owned_shares: list[OwnedShare]
    shared_with_me: list[ReceivedShare] = Field(description="Those that the caller may read, except hidden ones.")
