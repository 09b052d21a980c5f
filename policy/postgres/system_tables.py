"""The names that mark a statement as a query of the system tables."""

from collections.abc import Mapping

SYSTEM_SCHEMAS = frozenset({"pg_catalog", "information_schema"})

# These are listed in full: a user's own table may be called `pg_sales`, and reading it must not change what `/` means.
_TABLES = """
    pg_aggregate pg_am pg_amop pg_amproc pg_attrdef pg_attribute pg_auth_members pg_authid pg_cast pg_class
    pg_collation pg_constraint pg_conversion pg_database pg_db_role_setting pg_default_acl pg_depend pg_description
    pg_enum pg_event_trigger pg_extension pg_foreign_data_wrapper pg_foreign_server pg_foreign_table pg_index
    pg_inherits pg_init_privs pg_language pg_largeobject pg_largeobject_metadata pg_namespace pg_opclass pg_operator
    pg_opfamily pg_parameter_acl pg_partitioned_table pg_policy pg_proc pg_publication pg_publication_namespace
    pg_publication_rel pg_range pg_replication_origin pg_rewrite pg_seclabel pg_sequence pg_shdepend pg_shdescription
    pg_shseclabel pg_statistic pg_statistic_ext pg_statistic_ext_data pg_subscription pg_subscription_rel
    pg_tablespace pg_transform pg_trigger pg_ts_config pg_ts_config_map pg_ts_dict pg_ts_parser pg_ts_template pg_type
    pg_user_mapping
"""
_VIEWS = """
    pg_available_extension_versions pg_available_extensions pg_backend_memory_contexts pg_config pg_cursors
    pg_file_settings pg_group pg_hba_file_rules pg_ident_file_mappings pg_indexes pg_locks pg_matviews pg_policies
    pg_prepared_statements pg_prepared_xacts pg_publication_tables pg_replication_origin_status pg_replication_slots
    pg_roles pg_rules pg_seclabels pg_sequences pg_settings pg_shadow pg_shmem_allocations pg_stat_activity
    pg_stat_all_indexes pg_stat_all_tables pg_stat_archiver pg_stat_bgwriter pg_stat_database
    pg_stat_database_conflicts pg_stat_gssapi pg_stat_progress_analyze pg_stat_progress_basebackup
    pg_stat_progress_cluster pg_stat_progress_copy pg_stat_progress_create_index pg_stat_progress_vacuum
    pg_stat_recovery_prefetch pg_stat_replication pg_stat_replication_slots pg_stat_slru pg_stat_ssl
    pg_stat_subscription pg_stat_subscription_stats pg_stat_sys_indexes pg_stat_sys_tables pg_stat_user_functions
    pg_stat_user_indexes pg_stat_user_tables pg_stat_wal pg_stat_wal_receiver pg_stat_xact_all_tables
    pg_stat_xact_sys_tables pg_stat_xact_user_functions pg_stat_xact_user_tables pg_statio_all_indexes
    pg_statio_all_sequences pg_statio_all_tables pg_statio_sys_indexes pg_statio_sys_sequences pg_statio_sys_tables
    pg_statio_user_indexes pg_statio_user_sequences pg_statio_user_tables pg_stats pg_stats_ext pg_stats_ext_exprs
    pg_tables pg_timezone_abbrevs pg_timezone_names pg_user pg_user_mappings pg_views
"""

PG_CATALOG_RELATIONS = frozenset((_TABLES + _VIEWS).split())

# Each table, though no view, has these columns and types, which `*` does not show. They are numbered from -1 down.
SYSTEM_COLUMNS: Mapping[str, str] = {
    "ctid": "tid",
    "xmin": "xid",
    "cmin": "cid",
    "xmax": "xid",
    "cmax": "cid",
    "tableoid": "oid",
}
TABLES_WITH_SYSTEM_COLUMNS = frozenset(
    {("pg_catalog", name) for name in _TABLES.split()}
    | {("information_schema", f"sql_{name}") for name in ("features", "implementation_info", "parts", "sizing")}
)

# These columns hold the OID of a relation, type, function, schema or role, so clients cast them to `regclass` and its
# kin. One that is left out here gives the same result, but is read as if it could be a name.
_OID_COLUMNS = """
    pg_attrdef.adrelid pg_attribute.attrelid pg_attribute.atttypid pg_class.relnamespace pg_class.reloftype
    pg_class.relowner pg_class.reltoastrelid pg_class.reltype pg_constraint.confrelid pg_constraint.conindid
    pg_constraint.connamespace pg_constraint.conrelid pg_constraint.contypid pg_database.datdba pg_depend.classid
    pg_depend.objid pg_depend.refclassid pg_depend.refobjid pg_description.classoid pg_description.objoid
    pg_enum.enumtypid pg_index.indexrelid pg_index.indrelid pg_inherits.inhparent pg_inherits.inhrelid
    pg_namespace.nspowner pg_policy.polrelid pg_proc.pronamespace pg_proc.proowner pg_proc.prorettype
    pg_rewrite.ev_class pg_sequence.seqrelid pg_sequence.seqtypid pg_statistic_ext.stxnamespace
    pg_statistic_ext.stxrelid pg_trigger.tgconstrrelid pg_trigger.tgfoid pg_trigger.tgrelid pg_type.typbasetype
    pg_type.typelem pg_type.typnamespace pg_type.typowner pg_type.typrelid
"""

OID_COLUMNS = frozenset(_OID_COLUMNS.split())

# There are no objects of these kinds, and clients ask for them about each table.
_EMPTY_RELATIONS = """
    pg_event_trigger pg_extension pg_foreign_server pg_foreign_table pg_inherits pg_matviews
    pg_partitioned_table pg_policies pg_policy pg_publication pg_publication_namespace pg_publication_rel
    pg_statistic_ext pg_trigger
"""

EMPTY_RELATIONS = frozenset(_EMPTY_RELATIONS.split())
