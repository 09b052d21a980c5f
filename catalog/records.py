"""The records that the catalog returns. Ids are random and never reused, so a name's next holder inherits nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal
from uuid import uuid4

ADMIN = "admin"
BUILDER = "builder"
EXPLORER = "explorer"
PRESET_ROLES = (ADMIN, BUILDER, EXPLORER)
"""Each preset role holds the next one."""

SHARE_URL_PREFIX = "md:_share/"

UserKind = Literal["user", "service account"]
Access = Literal["RESTRICTED", "ORGANIZATION", "UNRESTRICTED"]
Visibility = Literal["DISCOVERABLE", "HIDDEN"]
Update = Literal["AUTOMATIC", "MANUAL"]
LimitName = Literal["max_statement_seconds", "max_running_statements", "max_rows"]
GranteeType = Literal["user", "role"]


def new_id() -> str:
    return str(uuid4())


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class User:
    id: str
    name: str
    email: str | None
    kind: UserKind
    guest: bool
    disabled: bool
    settings: Mapping[str, str] = field(hash=False)
    """The settings that each of the user's sessions starts with, such as `dialect`."""
    created_at: datetime
    attributes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The values that `current_attribute` returns, by their lower-case names."""


@dataclass(frozen=True)
class Role:
    id: str
    name: str
    created_at: datetime

    @property
    def preset(self) -> bool:
        return self.name in PRESET_ROLES


@dataclass(frozen=True)
class Limit:
    name: str
    value: float
    role_name: str | None = None
    """The role that has the limit, or None if it is the user's own."""


@dataclass(frozen=True)
class Token:
    id: str
    user_id: str
    name: str
    read_only: bool
    created_at: datetime
    expires_at: datetime | None

    def is_expired(self, at: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= at


@dataclass(frozen=True)
class Database:
    id: str
    owner_id: str
    name: str
    file_name: str  # The file is in the owner's folder of databases.
    created_at: datetime


@dataclass(frozen=True)
class SecureView:
    schema: str
    name: str
    sql: str
    replaces: bool
    columns: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ShareSummary:
    """A share without its secure views, whose bodies may take megabytes. A policy must never be compiled from it."""

    id: str
    owner_id: str
    database_id: str
    name: str
    token: str = field(repr=False)
    access: Access
    visibility: Visibility
    update: Update
    include_pattern: tuple[str, ...] | None  # None includes everything, and an empty tuple nothing.
    snapshot_file: str | None  # The file is in the owner's folder of snapshot files.
    policy_version: int
    created_at: datetime
    updated_at: datetime

    @property
    def url(self) -> str:
        return f"{SHARE_URL_PREFIX}{self.name}/{self.token}"

    @property
    def version(self) -> str:
        """Changes with the options and the policy, and never equals that of an earlier share of the same name."""
        return f"{self.policy_version}-{self.id[:8]}"


@dataclass(frozen=True, kw_only=True)
class Share(ShareSummary):
    secure_views: tuple[SecureView, ...]


@dataclass(frozen=True)
class Grant:
    share_id: str
    grantee_type: GranteeType
    grantee_id: str
    grantee_name: str
    granted_at: datetime
