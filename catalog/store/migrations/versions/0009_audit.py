"""Grants of AUDIT, past states, saved queries, and an access history that has columns and can be searched."""

import hashlib
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_TIME = sa.DateTime(timezone=True)
_LISTS = {"relations": "table", "clear_columns": "clear", "masked_columns": "masked"}
_KEPT = (
    "share_id, ts, id, outcome, is_catalog_query, user_name, row_count, duration_ms, sqlstate, client_address, "
    "policy_version, preview_as, login_name, roles, attributes, query_text"
)
# The old rows that agree in these get the same digests. PostgreSQL compares JSON only as text.
_ALIKE = ("share_id", "user_name", "outcome", "is_catalog_query", *_LISTS)
_COMPARED = [f"coalesce(CAST(h.{name} AS TEXT), 'null')" if name in _LISTS else f"h.{name}" for name in _ALIKE]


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
    _rewrite_histories()


def _rewrite_histories() -> None:
    _add_history_shares()
    op.drop_index("ix_policy_history_owner_id_ts")
    op.drop_column("policy_history", "owner_id")
    op.create_index("ix_policy_history_share_id_ts", "policy_history", ["share_id", "ts"])
    op.rename_table("access_history", "old_accesses")
    if op.get_bind().dialect.name == "postgresql":  # There, a key's name is also that of an index of the schema.
        op.drop_constraint("pk_access_history", "old_accesses")
    _add_footprints()
    _add_counts()
    _add_rows()
    op.drop_table("old_accesses")
    op.drop_table("old_digests")


def _required(kind: Any, *names: str, is_key: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, primary_key=is_key) for name in names]


def _add_history_shares() -> None:
    op.create_table(
        "history_shares",
        *_required(sa.Text, "id", is_key=True),
        *_required(sa.Text, "name"),
        sa.Column("owner_id", sa.Text, nullable=False, index=True),
        sa.Column("owner_name", sa.Text),
    )
    # A dropped share's last change names its last owner. An access that was written late may name an earlier one.
    op.execute("INSERT INTO history_shares (id, name, owner_id) SELECT id, name, owner_id FROM shares")
    for table in ("policy_history", "access_history"):
        op.execute(
            f"INSERT INTO history_shares (id, name, owner_id) SELECT share_id, share_name, owner_id FROM {table} "
            "WHERE share_id IS NOT NULL GROUP BY 1, 2, 3 ORDER BY max(ts) DESC ON CONFLICT DO NOTHING"
        )
    op.execute("UPDATE history_shares SET owner_name = (SELECT name FROM users WHERE users.id = owner_id)")


def _add_footprints() -> None:
    footprints = op.create_table(
        "access_footprints",
        *_required(sa.LargeBinary, "footprint", is_key=True),
        *_required(sa.Text, "share_id", "outcome"),
        *_required(sa.Boolean, "is_catalog_query"),
        sa.Column("used_until", _TIME, nullable=False, index=True),
        *(sa.Column(name, sa.JSON, nullable=name != "relations") for name in _LISTS),
        sa.Index("ix_access_footprints_share_id_outcome_is_catalog_query", "share_id", "outcome", "is_catalog_query"),
    )
    its_footprint = sa.ForeignKey("access_footprints.footprint", ondelete="CASCADE")
    terms = op.create_table(
        "access_terms",
        sa.Column("footprint", sa.LargeBinary, its_footprint, primary_key=True),
        *_required(sa.LargeBinary, "term", is_key=True),
        *_required(sa.Text, "share_id", "kind"),
        *_required(sa.JSON, "name"),
        sa.Column("used_until", _TIME, index=True),
        sa.Index("ix_access_terms_share_id_term_footprint", "share_id", "term", "footprint"),
    )
    digests = op.create_table(
        "old_digests",
        *(sa.Column(name, sa.Boolean if name == "is_catalog_query" else sa.Text) for name in _ALIKE),
        *_required(sa.LargeBinary, "footprint", "user_term"),
    )
    found: dict[sa.Table, dict[object, dict[str, Any]]] = {footprints: {}, terms: {}, digests: {}}
    alike = ", ".join(_COMPARED)
    query = f"SELECT {alike}, max(ts) AS newest FROM old_accesses h GROUP BY {alike} ORDER BY newest"
    for *values, newest in op.get_bind().execute(sa.text(query).columns(newest=_TIME)):
        old = dict(zip(_ALIKE, values, strict=True))
        share_id, used_until = old["share_id"], _quarter_of(newest) + timedelta(minutes=15)
        read = {"share_id": share_id, "outcome": old["outcome"], "is_catalog_query": bool(old["is_catalog_query"])}
        read |= {name: json.loads(old[name]) for name in _LISTS}
        key = _digest(*read.values())
        found[footprints][key] = read | {"footprint": key, "used_until": used_until}
        names = [(kind, name) for column, kind in _LISTS.items() for name in read[column] or ()]
        for kind, name in (*names, ("user", old["user_name"])):
            term = _digest(share_id, kind, "".join(c.lower() if c.isascii() else c for c in name))
            row = {"footprint": key, "term": term, "share_id": share_id, "kind": kind, "name": name}
            found[terms][key, term] = row | {"used_until": used_until if kind == "user" else None}
        found[digests][tuple(values)] = old | {"footprint": key, "user_term": term}
    for table, rows in found.items():
        op.bulk_insert(table, list(rows.values()))


def _add_counts() -> None:
    counts = op.create_table(
        "access_counts",
        *_required(sa.Text, "share_id", is_key=True),
        *_required(_TIME, "start", is_key=True),
        *_required(sa.Text, "outcome", is_key=True),
        *_required(sa.Boolean, "is_catalog_query", is_key=True),
        *_required(sa.BigInteger, "statements"),
    )
    minute = "substr(ts, 1, 16)" if op.get_bind().dialect.name == "sqlite" else "date_trunc('minute', ts)"
    kinds = "share_id, outcome, is_catalog_query"
    query = f"SELECT min(ts) AS first, count(*), {kinds} FROM old_accesses GROUP BY {kinds}, {minute}"
    found = Counter[tuple[object, ...]]()
    for first, count, share_id, outcome, is_catalog_query in op.get_bind().execute(sa.text(query).columns(first=_TIME)):
        found[share_id, _quarter_of(first), outcome, bool(is_catalog_query)] += count
    op.bulk_insert(counts, [dict(zip(counts.c.keys(), (*key, n), strict=True)) for key, n in found.items()])


def _add_rows() -> None:
    op.create_table(
        "access_history",
        *_required(sa.Text, "share_id", is_key=True),
        *_required(_TIME, "ts", is_key=True),
        *_required(sa.Text, "id", is_key=True),
        *_required(sa.LargeBinary, "footprint", "user_term"),
        *_required(sa.Text, "outcome"),
        *_required(sa.Boolean, "is_catalog_query"),
        *_required(sa.Text, "user_name"),
        *_required(sa.BigInteger, "row_count"),
        *_required(sa.Double, "duration_ms"),
        sa.Column("sqlstate", sa.Text),
        *_required(sa.Text, "client_address"),
        *_required(sa.Integer, "policy_version"),
        *(sa.Column(name, sa.Text) for name in ("preview_as", "login_name")),
        *(sa.Column(name, sa.JSON) for name in ("roles", "attributes")),
        *_required(sa.Text, "query_text"),
    )
    same = " AND ".join(f"d.{name} = {value}" for name, value in zip(_ALIKE, _COMPARED, strict=True))
    op.execute(
        f"INSERT INTO access_history ({_KEPT}, footprint, user_term) "
        f"SELECT h.{_KEPT.replace(', ', ', h.')}, d.footprint, d.user_term "
        f"FROM old_accesses h LEFT JOIN old_digests d ON {same}"  # A row that found no digests would fail the upgrade.
    )
    for columns in (["user_term", "ts"], ["footprint", "ts"], ["user_term", "footprint", "ts"]):
        op.create_index(f"ix_access_history_{'_'.join(columns)}", "access_history", columns)


def _digest(*values: object) -> bytes:
    return hashlib.sha256(json.dumps(values).encode()).digest()[:16]


def _quarter_of(moment: datetime) -> datetime:
    moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return moment.replace(minute=moment.minute // 15 * 15, second=0, microsecond=0)
