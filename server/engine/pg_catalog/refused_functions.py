"""PostgreSQL's functions of system information and administration that have no answer here, each with the reason."""

from collections.abc import Mapping

from catalog.errors import SqlState, StatementError

_NAMES_BY_REASON = {
    "SQL cannot act on the server": """
        pg_backup_start pg_backup_stop pg_create_restore_point pg_import_system_collations
        pg_log_backend_memory_contexts pg_promote pg_reload_conf pg_rotate_logfile pg_switch_wal pg_wal_replay_pause
        pg_wal_replay_resume""",
    "SQL cannot read the server's files": """
        pg_control_checkpoint pg_control_init pg_control_recovery pg_control_system pg_current_logfile
        pg_ls_archive_statusdir pg_ls_dir pg_ls_logdir pg_ls_logicalmapdir pg_ls_logicalsnapdir pg_ls_replslotdir
        pg_ls_tmpdir pg_ls_waldir pg_read_binary_file pg_read_file pg_stat_file""",
    "the server does not have PostgreSQL's write-ahead log": """
        pg_copy_logical_replication_slot pg_copy_physical_replication_slot pg_create_logical_replication_slot
        pg_create_physical_replication_slot pg_current_wal_flush_lsn pg_current_wal_insert_lsn pg_current_wal_lsn
        pg_drop_replication_slot pg_get_wal_resource_managers pg_logical_emit_message
        pg_logical_slot_get_binary_changes pg_logical_slot_get_changes pg_logical_slot_peek_binary_changes
        pg_logical_slot_peek_changes pg_replication_origin_advance pg_replication_origin_create
        pg_replication_origin_drop pg_replication_origin_oid pg_replication_origin_progress
        pg_replication_origin_session_is_setup pg_replication_origin_session_progress
        pg_replication_origin_session_reset pg_replication_origin_session_setup pg_replication_origin_xact_reset
        pg_replication_origin_xact_setup pg_replication_slot_advance pg_walfile_name pg_walfile_name_offset""",
    "the numbers and snapshots of transactions are not shown": """
        pg_current_snapshot pg_export_snapshot pg_get_multixact_members pg_last_committed_xact pg_snapshot_xip
        pg_snapshot_xmax pg_snapshot_xmin pg_visible_in_snapshot pg_xact_commit_timestamp
        pg_xact_commit_timestamp_origin pg_xact_status txid_current_snapshot txid_snapshot_xip txid_snapshot_xmax
        txid_snapshot_xmin txid_status txid_visible_in_snapshot""",
    "there are no advisory locks": """
        pg_advisory_lock pg_advisory_lock_shared pg_advisory_xact_lock pg_advisory_xact_lock_shared
        pg_try_advisory_lock pg_try_advisory_lock_shared pg_try_advisory_xact_lock pg_try_advisory_xact_lock_shared""",
    "there are no BRIN or GIN indexes": """
        brin_desummarize_range brin_summarize_new_values brin_summarize_range gin_clean_pending_list""",
    "the system tables do not list operators": "to_regoper to_regoperator",
    "the system tables do not list their own keys": "pg_get_catalog_foreign_keys",
    "use pg_identify_object, or a cast to regclass": "pg_get_object_address pg_identify_object_as_address",
    "read the column query of pg_stat_activity": "current_query",
    "it must be the only item of the outermost SELECT": "pg_cancel_backend pg_terminate_backend",
}

REASONS: Mapping[str, str] = {name: reason for reason, names in _NAMES_BY_REASON.items() for name in names.split()}

KEPT_FOR_BUILDERS = frozenset({"current_query", "txid_current"})
"""A builder's own SQL gets DuckDB's functions of these names, which tell only of that builder's engine."""


def find_refusal(schema: str | None, name: str) -> StatementError | None:
    """Takes folded names."""
    if schema not in (None, "pg_catalog") or name not in REASONS:
        return None
    return StatementError(SqlState.FEATURE_NOT_SUPPORTED, f"function {name} is not supported here: {REASONS[name]}")
