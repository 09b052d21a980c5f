"""The catalog's tables, in types that SQLite and PostgreSQL share. A change here needs a migration.

A `name_key` holds the name as it compares, so that no database's own collation decides which names are equal.
"""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)


class Instant(TypeDecorator[datetime]):
    """A timestamp column that is kept in UTC, because SQLite drops the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return None if value is None else value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def _part_of(name: str, target: str, *, index: bool = False) -> Column[str]:
    """Returns a primary key column that refers to `target`. Deleting the target deletes the row."""
    return Column(name, Text, ForeignKey(target, ondelete="CASCADE"), primary_key=True, index=index)


# SQLite cannot alter a constraint that has no name.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

server_secrets = Table(
    "server_secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("secret", LargeBinary, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("name_key", Text, nullable=False, unique=True),
    Column("folder_key", Text, nullable=False, unique=True),
    Column("email", Text, unique=True),
    Column("kind", Text, nullable=False),
    Column("guest", Boolean, nullable=False),
    Column("disabled", Boolean, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("attributes", JSON, nullable=False, server_default="{}"),
    Column("salt", LargeBinary, nullable=False),
    Column("iterations", Integer, nullable=False),
    Column("stored_key", LargeBinary),
    Column("server_key", LargeBinary),
    Column("created_at", Instant, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    Column("name", Text, nullable=False),
    Column("name_key", Text, nullable=False),
    Column("read_only", Boolean, nullable=False),
    Column("stored_key", LargeBinary, nullable=False),
    Column("server_key", LargeBinary, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("expires_at", Instant, index=True),
    Column("attributes", JSON, nullable=False, server_default="{}"),
    UniqueConstraint("user_id", "name_key"),
    Index(None, "user_id", "created_at"),
)

user_links = Table(
    "user_links",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False, unique=True),
    Column("issuer", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("vouched_until", Instant, nullable=False),
    Column("vouched_at", Instant),
    Column("refresh_token", LargeBinary),
    Column("email", Text),
    Column("roles", JSON, nullable=False),
    Column("attributes", JSON, nullable=False),
    UniqueConstraint("issuer", "subject"),
)

roles = Table(
    "roles",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("created_at", Instant, nullable=False),
)

user_roles = Table(
    "user_roles", metadata, _part_of("holder_id", "users.id"), _part_of("role_id", "roles.id", index=True)
)

role_roles = Table(
    "role_roles", metadata, _part_of("holder_id", "roles.id"), _part_of("role_id", "roles.id", index=True)
)

user_limits, role_limits = (
    Table(
        name,
        metadata,
        _part_of("holder_id", holders),
        Column("name", Text, primary_key=True),
        Column("value", Double, nullable=False),
    )
    for name, holders in (("user_limits", "users.id"), ("role_limits", "roles.id"))
)

# Each row has one holder, and one of the last four columns.
identity_grants = Table(
    "identity_grants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE")),
    Column("role_id", Text, ForeignKey("roles.id", ondelete="CASCADE")),
    Column("on_user_id", Text, ForeignKey("users.id", ondelete="CASCADE")),
    Column("on_role_id", Text, ForeignKey("roles.id", ondelete="CASCADE")),
    Column("attribute", Text),
    Column("is_audit", Boolean, nullable=False, server_default=false()),
)

saved_queries = Table(
    "saved_queries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    *(Column(name, Text, nullable=False) for name in ("name", "name_key", "database", "sql")),
    Column("updated_at", Instant, nullable=False),
    UniqueConstraint("user_id", "name_key"),
)

retired_names = Table(
    "retired_names",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name_key", Text, primary_key=True),
)

databases = Table(
    "databases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner_id", Text, ForeignKey("users.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("name_key", Text, nullable=False),
    Column("file_name", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    UniqueConstraint("owner_id", "name_key"),
    UniqueConstraint("id", "owner_id"),
)

mirrors = Table(
    "mirrors",
    metadata,
    _part_of("database_id", "databases.id"),
    Column("builder_id", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("tables", JSON(none_as_null=True)),
    Column("refresh_seconds", Double, nullable=False),
    Column("secrets", JSON, nullable=False),
    *(Column(name, Instant, nullable=False) for name in ("data_as_of", "changed_at", "attempted_at")),
    Column("is_refreshing", Boolean, nullable=False),
    Column("sqlstate", Text),
    Column("error", Text),
)

source_secrets = Table(
    "source_secrets",
    metadata,
    _part_of("owner_id", "users.id"),
    Column("name_key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Column("created_at", Instant, nullable=False),
)

shares = Table(
    "shares",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner_id", Text, nullable=False),
    Column("database_id", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("name_key", Text, nullable=False, index=True),
    Column("token", Text, nullable=False, unique=True),
    Column("access", Text, nullable=False),
    Column("visibility", Text, nullable=False),
    Column("update_mode", Text, nullable=False),
    Column("include_pattern", JSON(none_as_null=True)),
    Column("snapshot_file", Text),
    Column("policy_version", Integer, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("updated_at", Instant, nullable=False),
    Column("snapshot_as_of", Instant),
    Column("exclude_pattern", JSON, nullable=False, server_default="[]"),
    Column("reviewed_tables", JSON(none_as_null=True)),
    UniqueConstraint("owner_id", "name_key"),
    # A share always has its database's owner, and follows the database to a new one.
    ForeignKeyConstraint(
        ["database_id", "owner_id"], ["databases.id", "databases.owner_id"], ondelete="CASCADE", onupdate="CASCADE"
    ),
)

secure_views = Table(
    "secure_views",
    metadata,
    _part_of("share_id", "shares.id"),
    Column("position", Integer, primary_key=True),
    Column("schema_name", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("replaces", Boolean, nullable=False),
    Column("column_names", JSON, nullable=False),
)

share_rules = Table(
    "share_rules",
    metadata,
    _part_of("share_id", "shares.id"),
    Column("position", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("patterns", JSON, nullable=False),
    Column("tag", Text),
    Column("expression", Text),
)

user_grants = Table(
    "user_grants",
    metadata,
    _part_of("share_id", "shares.id"),
    _part_of("grantee_id", "users.id", index=True),
    Column("granted_at", Instant, nullable=False),
)

role_grants = Table(
    "role_grants",
    metadata,
    _part_of("share_id", "shares.id"),
    _part_of("grantee_id", "roles.id", index=True),
    Column("granted_at", Instant, nullable=False),
)

# Both histories belong to whoever owns a share now, or owned it last. A row here outlives the share and its owner.
history_shares = Table(
    "history_shares",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("owner_id", Text, nullable=False, index=True),
    Column("owner_name", Text),
)

# `catalog/sharing/accesses.py` explains the next four tables.
access_history = Table(
    "access_history",
    metadata,
    Column("share_id", Text, primary_key=True),
    Column("ts", Instant, primary_key=True),
    Column("id", Text, primary_key=True),
    *(Column(name, LargeBinary, nullable=False) for name in ("footprint", "user_term")),
    Column("outcome", Text, nullable=False),
    Column("is_catalog_query", Boolean, nullable=False),
    Column("user_name", Text, nullable=False),
    Column("row_count", BigInteger, nullable=False),
    Column("duration_ms", Double, nullable=False),
    Column("sqlstate", Text),
    Column("client_address", Text, nullable=False),
    Column("policy_version", Integer, nullable=False),
    *(Column(name, Text) for name in ("preview_as", "login_name")),
    *(Column(name, JSON) for name in ("roles", "attributes")),
    Column("query_text", Text, nullable=False),
    Index(None, "user_term", "ts"),
    Index(None, "footprint", "ts"),
    Index(None, "user_term", "footprint", "ts"),
)

access_footprints = Table(
    "access_footprints",
    metadata,
    Column("footprint", LargeBinary, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("share_id", "outcome")),
    Column("is_catalog_query", Boolean, nullable=False),
    Column("used_until", Instant, nullable=False, index=True),
    Column("relations", JSON, nullable=False),
    *(Column(name, JSON) for name in ("clear_columns", "masked_columns")),
    Index(None, "share_id", "outcome", "is_catalog_query"),
)

access_terms = Table(
    "access_terms",
    metadata,
    Column("footprint", LargeBinary, ForeignKey("access_footprints.footprint", ondelete="CASCADE"), primary_key=True),
    Column("term", LargeBinary, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("share_id", "kind")),
    Column("name", JSON, nullable=False),  # Unlike PostgreSQL's text, JSON holds any name that DuckDB allows.
    Column("used_until", Instant, index=True),  # Only a user's term has one. The others last as their footprint does.
    Index(None, "share_id", "term", "footprint"),
)

access_counts = Table(
    "access_counts",
    metadata,
    Column("share_id", Text, primary_key=True),
    Column("start", Instant, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("is_catalog_query", Boolean, primary_key=True),
    Column("statements", BigInteger, nullable=False),
)

policy_history = Table(
    "policy_history",
    metadata,
    Column("ts", Instant, nullable=False),
    *(Column(name, Text) for name in ("share_id", "share_name", "user_name")),
    Column("action", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("policy_version", Integer),
    Column("login_name", Text),
    Index(None, "share_id", "ts"),
)

# `catalog/past/subjects.py` says what a row is about. It holds from `valid_from` until just before `valid_to`.
past_states = Table(
    "past_states",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("scope", "kind", "key")),
    Column("state", JSON, nullable=False),
    Column("valid_from", Instant, nullable=False),
    Column("valid_to", Instant),
    *(Column(name, JSON(none_as_null=True)) for name in ("made_by", "ended_by")),
    Index(None, "scope", "kind", "key", "valid_to"),
)

catalog_state = Table(
    "catalog_state",
    metadata,
    Column("id", Text, primary_key=True),
    Column("generation", BigInteger, nullable=False),
    Column("is_claimed", Boolean, nullable=False),
    Column("primary_address", Text),
)

publications = Table(
    "publications",
    metadata,
    _part_of("share_id", "shares.id"),
    *(Column(name, Text, nullable=False) for name in ("series", "file_name", "sha256", "stamp")),
    Column("size_bytes", BigInteger, nullable=False),
    Column("published_at", Instant, nullable=False),
    Column("is_in_parts", Boolean, nullable=False, server_default=false()),
)
