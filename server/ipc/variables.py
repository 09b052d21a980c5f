"""Every setting of a session. SET, SHOW, `current_setting` and `pg_settings` all go by this list.

Each setting that PostgreSQL 15 lets an ordinary user change is in one of three groups: it is honoured, it is held to
the values that describe what happens here anyway, or it cannot change an answer.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from policy.sql.quoting import fold
from server.pgtypes.codec import Style

SERVER_VERSION = "15.0"

_MAX_REAL = sys.float_info.max
_ISOLATION_LEVELS = ("read committed", "read uncommitted", "repeatable read", "serializable")
_MESSAGE_LEVELS = ("notice", "warning", "error", "log", "info", "debug", *(f"debug{n}" for n in "12345"))
_MAX_MILLISECONDS = 10**20


@dataclass(frozen=True)
class Variable:
    name: str
    default: str
    """The default, as SHOW prints it."""
    kind: Literal["bool", "enum", "integer", "real", "string"] = "string"
    choices: tuple[str, ...] = ()
    """The only values that are taken, if there are any."""
    low: float = 0
    high: float = 2**31 - 1
    unit: str = ""
    is_fixed: bool = False
    otherwise: Literal["refuse", "keep", "clamp"] = "refuse"
    """What becomes of any other value. Released programs may send values that PostgreSQL would refuse."""


def _enum(name: str, *choices: str) -> Variable:
    """The first choice is the default."""
    return Variable(name, choices[0], "enum", choices)


def _bool(name: str, *choices: str) -> Variable:
    return Variable(name, choices[0], "bool", choices)


_HONOURED = (
    Variable("application_name", ""),
    Variable("client_encoding", "UTF8"),
    Variable("DateStyle", "ISO, MDY"),
    _bool("default_transaction_deferrable", "off", "on"),
    _enum("default_transaction_isolation", *_ISOLATION_LEVELS),
    _bool("default_transaction_read_only", "off", "on"),
    _enum("dialect", "duckdb", "postgres"),
    _bool("duckshare.result_cache", "on", "off"),
    Variable("extra_float_digits", "1", "integer", low=-15, high=3, otherwise="clamp"),
    Variable("idle_in_transaction_session_timeout", "0", "integer", high=_MAX_MILLISECONDS, unit="ms"),
    # `sql_standard` is left out. It also changes what the text `-1 2:03:04` means, wherever an interval is read.
    _enum("IntervalStyle", "postgres", "postgres_verbose", "iso_8601"),
    # Only `to_char` depends on these, and it refuses the patterns that a locale would change.
    *(Variable(name, "C") for name in ("lc_monetary", "lc_numeric", "lc_time")),
    Variable("role", "none"),
    Variable("search_path", "main"),
    Variable("session_authorization", ""),
    Variable("statement_timeout", "0", "integer", high=_MAX_MILLISECONDS, unit="ms"),
    Variable("TimeZone", "UTC"),
    _bool("transaction_deferrable", "off", "on"),
    _enum("transaction_isolation", *_ISOLATION_LEVELS),
    _bool("transaction_read_only", "off", "on"),
)
_HELD = (
    _bool("array_nulls", "on"),
    _enum("backslash_quote", "safe_encoding", "on"),
    _enum("bytea_output", "hex"),
    Variable("default_table_access_method", "heap", choices=("heap",)),
    Variable("default_tablespace", "", choices=("", "pg_default")),
    _bool("exit_on_error", "off"),
    Variable("idle_session_timeout", "0", "integer", high=0, unit="ms"),
    Variable("local_preload_libraries", "", choices=("",)),
    _enum("password_encryption", "scram-sha-256"),
    _bool("quote_all_identifiers", "off"),
    _bool("standard_conforming_strings", "on"),
    Variable("temp_tablespaces", "", choices=("", "pg_default")),
    Variable("timezone_abbreviations", "Default", choices=("Default",)),
    _bool("transform_null_equals", "off"),
)
_ON_WITHOUT_EFFECT = """
    check_function_bodies debug_pretty_print enable_async_append enable_bitmapscan enable_gathermerge enable_hashagg
    enable_hashjoin enable_incremental_sort enable_indexonlyscan enable_indexscan enable_material enable_memoize
    enable_mergejoin enable_nestloop enable_parallel_append enable_parallel_hash enable_partition_pruning
    enable_seqscan enable_sort enable_tidscan escape_string_warning geqo jit jit_expressions jit_tuple_deforming
    parallel_leader_participation row_security synchronize_seqscans"""
_OFF_WITHOUT_EFFECT = """
    debug_print_parse debug_print_plan debug_print_rewritten enable_partitionwise_aggregate
    enable_partitionwise_join trace_notify trace_sort"""
_WITHOUT_EFFECT = (
    *(_bool(name, "on", "off") for name in _ON_WITHOUT_EFFECT.split()),
    *(_bool(name, "off", "on") for name in _OFF_WITHOUT_EFFECT.split()),
    replace(_enum("client_min_messages", *_MESSAGE_LEVELS), otherwise="keep"),
    Variable("default_text_search_config", "pg_catalog.simple"),
    Variable("lc_messages", "C"),
    Variable("backend_flush_after", "0", "integer", high=256, unit="8kB"),
    Variable("client_connection_check_interval", "0", "integer", unit="ms"),
    Variable("commit_siblings", "5", "integer", high=1000),
    _enum("constraint_exclusion", "partition", "on", "off"),
    Variable("cpu_index_tuple_cost", "0.005", "real", high=_MAX_REAL),
    Variable("cpu_operator_cost", "0.0025", "real", high=_MAX_REAL),
    Variable("cpu_tuple_cost", "0.01", "real", high=_MAX_REAL),
    Variable("cursor_tuple_fraction", "0.1", "real", high=1),
    Variable("default_statistics_target", "100", "integer", low=1, high=10000),
    _enum("default_toast_compression", "pglz", "lz4"),
    Variable("effective_cache_size", "4GB", "integer", low=1, unit="8kB"),
    Variable("effective_io_concurrency", "1", "integer", high=1000),
    _enum("force_parallel_mode", "off", "on", "regress"),
    Variable("from_collapse_limit", "8", "integer", low=1),
    Variable("geqo_effort", "5", "integer", low=1, high=10),
    Variable("geqo_generations", "0", "integer"),
    Variable("geqo_pool_size", "0", "integer"),
    Variable("geqo_seed", "0", "real", high=1),
    Variable("geqo_selection_bias", "2", "real", low=1.5, high=2),
    Variable("geqo_threshold", "12", "integer", low=2),
    Variable("gin_fuzzy_search_limit", "0", "integer"),
    Variable("gin_pending_list_limit", "4MB", "integer", low=64, unit="kB"),
    Variable("hash_mem_multiplier", "2", "real", low=1, high=1000),
    Variable("jit_above_cost", "100000", "real", low=-1, high=_MAX_REAL),
    Variable("jit_inline_above_cost", "500000", "real", low=-1, high=_MAX_REAL),
    Variable("jit_optimize_above_cost", "500000", "real", low=-1, high=_MAX_REAL),
    Variable("join_collapse_limit", "8", "integer", low=1),
    Variable("lock_timeout", "0", "integer", high=_MAX_MILLISECONDS, unit="ms"),
    Variable("log_parameter_max_length_on_error", "0", "integer", low=-1, high=1073741823, unit="B"),
    Variable("logical_decoding_work_mem", "64MB", "integer", low=64, unit="kB"),
    Variable("maintenance_io_concurrency", "10", "integer", high=1000),
    Variable("maintenance_work_mem", "64MB", "integer", low=1024, unit="kB"),
    Variable("max_parallel_maintenance_workers", "2", "integer", high=1024),
    Variable("max_parallel_workers", "8", "integer", high=1024),
    Variable("max_parallel_workers_per_gather", "2", "integer", high=1024),
    Variable("min_parallel_index_scan_size", "512kB", "integer", high=715827882, unit="8kB"),
    Variable("min_parallel_table_scan_size", "8MB", "integer", high=715827882, unit="8kB"),
    Variable("parallel_setup_cost", "1000", "real", high=_MAX_REAL),
    Variable("parallel_tuple_cost", "0.1", "real", high=_MAX_REAL),
    _enum("plan_cache_mode", "auto", "force_generic_plan", "force_custom_plan"),
    Variable("random_page_cost", "4", "real", high=_MAX_REAL),
    Variable("recursive_worktable_factor", "10", "real", low=0.001, high=1e6),
    Variable("seq_page_cost", "1", "real", high=_MAX_REAL),
    _enum("stats_fetch_consistency", "cache", "none", "snapshot"),
    _enum("synchronous_commit", "on", "local", "remote_write", "remote_apply", "off"),
    Variable("tcp_keepalives_count", "0", "integer"),
    Variable("tcp_keepalives_idle", "0", "integer", unit="s"),
    Variable("tcp_keepalives_interval", "0", "integer", unit="s"),
    Variable("tcp_user_timeout", "0", "integer", unit="ms"),
    Variable("temp_buffers", "8MB", "integer", low=100, high=1073741823, unit="8kB"),
    Variable("vacuum_cost_delay", "0", "real", high=100, unit="ms"),
    Variable("vacuum_cost_limit", "200", "integer", low=1, high=10000),
    Variable("vacuum_cost_page_dirty", "20", "integer", high=10000),
    Variable("vacuum_cost_page_hit", "1", "integer", high=10000),
    Variable("vacuum_cost_page_miss", "2", "integer", high=10000),
    Variable("vacuum_failsafe_age", "1600000000", "integer", high=2100000000),
    Variable("vacuum_freeze_min_age", "50000000", "integer", high=1000000000),
    Variable("vacuum_freeze_table_age", "150000000", "integer", high=2000000000),
    Variable("vacuum_multixact_failsafe_age", "1600000000", "integer", high=2100000000),
    Variable("vacuum_multixact_freeze_min_age", "5000000", "integer", high=1000000000),
    Variable("vacuum_multixact_freeze_table_age", "150000000", "integer", high=2000000000),
    Variable("wal_sender_timeout", "1min", "integer", unit="ms"),
    Variable("wal_skip_threshold", "2MB", "integer", unit="kB"),
    Variable("work_mem", "4MB", "integer", low=64, unit="kB", otherwise="keep"),
    _enum("xmlbinary", "base64", "hex"),
    _enum("xmloption", "content", "document"),
)
_FIXED = (
    Variable("block_size", "8192", "integer", is_fixed=True),
    Variable("in_hot_standby", "off", "bool", is_fixed=True),
    Variable("integer_datetimes", "on", "bool", is_fixed=True),
    Variable("is_superuser", "off", "bool", is_fixed=True),
    Variable("lc_collate", "C", is_fixed=True),
    Variable("lc_ctype", "C", is_fixed=True),
    Variable("max_identifier_length", "63", "integer", is_fixed=True),
    Variable("max_index_keys", "32", "integer", is_fixed=True),
    Variable("server_encoding", "UTF8", is_fixed=True),
    Variable("server_version", SERVER_VERSION, is_fixed=True),
    Variable("server_version_num", "150000", "integer", is_fixed=True),
)

VARIABLES: Mapping[str, Variable] = {fold(v.name): v for v in (*_HONOURED, *_HELD, *_WITHOUT_EFFECT, *_FIXED)}
DEFAULTS: Mapping[str, str] = {variable.name: variable.default for variable in VARIABLES.values()}


def style_of(settings: Mapping[str, str]) -> Style:
    """`settings` may leave out those that have their default."""
    names = ("TimeZone", "IntervalStyle", "extra_float_digits")
    time_zone, interval_style, digits = (settings.get(name, DEFAULTS[name]) for name in names)
    return Style(time_zone, interval_style, int(digits))
