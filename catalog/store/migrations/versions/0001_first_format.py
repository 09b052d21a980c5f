"""The first format: accounts, databases and shares, with the preset roles and the server's secret."""

import secrets
from datetime import UTC, datetime
from itertools import pairwise
from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_users()
    _create_roles()
    _create_shares()


def _part_of(name: str, target: str, *, index: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, sa.ForeignKey(target, ondelete="CASCADE"), primary_key=True, index=index)


def _instant(name: str, *, nullable: bool = False) -> sa.Column[datetime]:
    return sa.Column(name, sa.DateTime(timezone=True), nullable=nullable)


def _create_users() -> None:
    server_secrets = op.create_table(
        "server_secrets",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("secret", sa.LargeBinary, nullable=False),
    )
    op.bulk_insert(server_secrets, [{"name": "salt", "secret": secrets.token_bytes(32)}])
    op.create_table(
        "users",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_key", sa.Text, nullable=False, unique=True),
        sa.Column("folder_key", sa.Text, nullable=False, unique=True),
        sa.Column("email", sa.Text, unique=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("guest", sa.Boolean, nullable=False),
        sa.Column("disabled", sa.Boolean, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("salt", sa.LargeBinary, nullable=False),
        sa.Column("iterations", sa.Integer, nullable=False),
        sa.Column("stored_key", sa.LargeBinary),
        sa.Column("server_key", sa.LargeBinary),
        _instant("created_at"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_key", sa.Text, nullable=False),
        sa.Column("read_only", sa.Boolean, nullable=False),
        sa.Column("stored_key", sa.LargeBinary, nullable=False),
        sa.Column("server_key", sa.LargeBinary, nullable=False),
        _instant("created_at"),
        _instant("expires_at", nullable=True),
        sa.UniqueConstraint("user_id", "name_key"),
    )
    op.create_table(
        "retired_names",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name_key", sa.Text, primary_key=True),
    )


def _create_roles() -> None:
    roles = op.create_table(
        "roles",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        _instant("created_at"),
    )
    op.create_table("user_roles", _part_of("holder_id", "users.id"), _part_of("role_id", "roles.id", index=True))
    role_roles = op.create_table(
        "role_roles", _part_of("holder_id", "roles.id"), _part_of("role_id", "roles.id", index=True)
    )
    ids = {name: str(uuid4()) for name in ("admin", "builder", "explorer")}
    op.bulk_insert(roles, [{"id": ids[name], "name": name, "created_at": datetime.now(UTC)} for name in ids])
    op.bulk_insert(role_roles, [{"holder_id": holder, "role_id": held} for holder, held in pairwise(ids.values())])


def _create_shares() -> None:
    op.create_table(
        "databases",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner_id", sa.Text, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_key", sa.Text, nullable=False),
        sa.Column("file_name", sa.Text, nullable=False),
        _instant("created_at"),
        sa.UniqueConstraint("owner_id", "name_key"),
        sa.UniqueConstraint("id", "owner_id"),
    )
    op.create_table(
        "shares",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner_id", sa.Text, nullable=False),
        sa.Column("database_id", sa.Text, nullable=False, index=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_key", sa.Text, nullable=False, index=True),
        sa.Column("token", sa.Text, nullable=False, unique=True),
        sa.Column("access", sa.Text, nullable=False),
        sa.Column("visibility", sa.Text, nullable=False),
        sa.Column("update_mode", sa.Text, nullable=False),
        sa.Column("include_pattern", sa.JSON),
        sa.Column("snapshot_file", sa.Text),
        sa.Column("policy_version", sa.Integer, nullable=False),
        _instant("created_at"),
        _instant("updated_at"),
        sa.UniqueConstraint("owner_id", "name_key"),
        sa.ForeignKeyConstraint(
            ["database_id", "owner_id"], ["databases.id", "databases.owner_id"], ondelete="CASCADE", onupdate="CASCADE"
        ),
    )
    op.create_table(
        "secure_views",
        _part_of("share_id", "shares.id"),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("schema_name", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("replaces", sa.Boolean, nullable=False),
        sa.Column("column_names", sa.JSON, nullable=False),
    )
    for name, grantee in (("user_grants", "users.id"), ("role_grants", "roles.id")):
        op.create_table(
            name, _part_of("share_id", "shares.id"), _part_of("grantee_id", grantee, index=True), _instant("granted_at")
        )
