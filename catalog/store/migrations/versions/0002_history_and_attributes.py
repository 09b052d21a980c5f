"""The access history, the policy history and users' attributes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("users", sa.Column("attributes", sa.JSON, nullable=False, server_default="{}"))
    op.create_table(
        "access_history",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("ts", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("owner_id", "share_id", "share_name", "user_name")),
        sa.Column("query_text", sa.Text, nullable=False),
        sa.Column("relations", sa.JSON, nullable=False),
        sa.Column("row_count", sa.BigInteger, nullable=False),
        sa.Column("duration_ms", sa.Double, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("sqlstate", sa.Text),
        sa.Column("client_address", sa.Text, nullable=False),
        sa.Column("policy_version", sa.Integer, nullable=False),
        sa.Column("preview_as", sa.Text),
    )
    op.create_table(
        "policy_history",
        sa.Column("ts", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Text) for name in ("owner_id", "share_id", "share_name", "user_name")),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("policy_version", sa.Integer),
    )
    for table in ("access_history", "policy_history"):
        op.create_index(f"ix_{table}_owner_id_ts", table, ["owner_id", "ts"])
