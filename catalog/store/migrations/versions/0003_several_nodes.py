"""What several nodes share: the catalog's own state, and the snapshot files that replicas serve."""

from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    state = op.create_table(
        "catalog_state",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("is_claimed", sa.Boolean, nullable=False),
        sa.Column("primary_address", sa.Text),
    )
    op.bulk_insert(state, [{"id": str(uuid4()), "generation": 0, "is_claimed": False}])
    op.create_table(
        "publications",
        sa.Column("share_id", sa.Text, sa.ForeignKey("shares.id", ondelete="CASCADE"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("series", "file_name", "sha256", "stamp")),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
        sa.Column("published_at", sa.DateTime(timezone=True), nullable=False),
    )
