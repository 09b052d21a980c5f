"""An admin's limits on users and roles, and publications that are lists of parts."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for table, holders in (("user_limits", "users.id"), ("role_limits", "roles.id")):
        op.create_table(
            table,
            sa.Column("holder_id", sa.Text, sa.ForeignKey(holders, ondelete="CASCADE"), primary_key=True),
            sa.Column("name", sa.Text, primary_key=True),
            sa.Column("value", sa.Double, nullable=False),
        )
    op.add_column("publications", sa.Column("is_in_parts", sa.Boolean, nullable=False, server_default=sa.false()))
