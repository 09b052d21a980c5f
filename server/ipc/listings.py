"""The columns of `md_information_schema`, whose rows come from the catalog."""

from collections.abc import Mapping

from policy.sql.definitions import Column

_TIMESTAMP = "TIMESTAMP WITH TIME ZONE"

LISTINGS: Mapping[str, tuple[Column, ...]] = {
    "owned_shares": (
        *(Column(name, "VARCHAR") for name in ("name", "url", "source_db_name")),
        Column("source_db_uuid", "UUID"),
        *(Column(name, "VARCHAR") for name in ("access", "visibility", "update")),
        Column("created_ts", _TIMESTAMP),
        Column("grants", "STRUCT(grantee_name VARCHAR, grantee_type VARCHAR)[]"),
        Column("include_pattern", "VARCHAR[]"),
    ),
    "shared_with_me": (
        *(Column(name, "VARCHAR") for name in ("name", "url", "owner", "visibility")),
        Column("created_ts", _TIMESTAMP),
        Column("updated_ts", _TIMESTAMP),
        *(Column(name, "VARCHAR") for name in ("update", "access")),
    ),
}

# These can have millions of rows, so each statement is sent only what it needs of them.
HISTORIES: Mapping[str, tuple[Column, ...]] = {
    "access_history": (
        Column("ts", _TIMESTAMP),
        *(Column(name, "VARCHAR") for name in ("user_name", "share_name", "query_text")),
        Column("relations", "VARCHAR[]"),
        Column("row_count", "BIGINT"),
        Column("duration_ms", "DOUBLE"),
        *(Column(name, "VARCHAR") for name in ("outcome", "sqlstate", "client_address")),
        Column("policy_version", "INTEGER"),
        *(Column(name, "VARCHAR") for name in ("preview_as", "share_id", "login_name")),
        Column("roles", "VARCHAR[]"),
        Column("attributes", "MAP(VARCHAR, VARCHAR)"),
        *(Column(name, "VARCHAR[]") for name in ("clear_columns", "masked_columns")),
        Column("owner_name", "VARCHAR"),
        Column("is_catalog_query", "BOOLEAN"),
    ),
    "policy_history": (
        Column("ts", _TIMESTAMP),
        *(Column(name, "VARCHAR") for name in ("user_name", "share_name", "action", "detail")),
        Column("policy_version", "INTEGER"),
        *(Column(name, "VARCHAR") for name in ("login_name", "share_id", "owner_name")),
    ),
}
