"""Grants of AUDIT, the columns that each statement read, past states, and the worksheet's saved queries."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("identity_grants", sa.Column("is_audit", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("access_history", sa.Column("clear_columns", sa.JSON))
    op.add_column("access_history", sa.Column("masked_columns", sa.JSON))
    op.add_column(
        "access_history", sa.Column("is_catalog_query", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("shares", sa.Column("snapshot_as_of", sa.DateTime(timezone=True)))
    op.create_table(
        "saved_queries",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "name_key", "database", "sql")),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("user_id", "name_key"),
    )
    op.create_table(
        "past_states",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("scope", "kind", "key")),
        sa.Column("state", sa.JSON, nullable=False),
        sa.Column("valid_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("valid_to", sa.DateTime(timezone=True)),
        *(sa.Column(name, sa.JSON) for name in ("made_by", "ended_by")),
        sa.Index("ix_past_states_scope_kind_key_valid_to", "scope", "kind", "key", "valid_to"),
    )
