"""Decides which of DuckDB's statements a builder may run.

The sandbox keeps a builder to their own data. These rules keep them from changing attachments and settings.
"""

from dataclasses import dataclass
from itertools import pairwise

import duckdb

from catalog.errors import SqlState, StatementError
from policy.rewrite.analyze import without_literals
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import fold
from policy.sql.tokenizer import TokenKind, tokens_of, top_level
from server.engine.builder.copy_targets import check_copy_targets
from server.engine.duck.connection import Connection

_DEFINING = ("CREATE", "DROP", "ALTER")
_ALLOWED = (
    *_DEFINING,
    "SELECT",
    "INSERT",
    "UPDATE",
    "DELETE",
    "MERGE_INTO",
    "COPY",
    "ANALYZE",
    "VACUUM",
    "CALL",
    "MULTI",
)
_PRAGMAS = (
    "collations",
    "database_size",
    "force_checkpoint",
    "metadata_info",
    "platform",
    "show",
    "storage_info",
    "table_info",
    "version",
)
_CHECKPOINTS = frozenset({"checkpoint", "force_checkpoint"})
_REMOVING = ("DROP", "DELETE", "TRUNCATE")
# These run SQL on a connection of their own, outside the statement's transaction, or report on other connections.
_REFUSED_FUNCTIONS = frozenset(
    {
        "create_external_resource",
        "deregister_external_resource",
        "destroy_external_resource",
        "duckdb_external_resources",
        "duckdb_live_query_metrics",
        "duckdb_temporary_files",
        "json_execute_serialized_sql",
        "register_external_resource",
        "register_external_resource_type",
    }
)
_OBJECT_KINDS = ("TABLE", "VIEW", "SCHEMA", "INDEX", "SEQUENCE", "TYPE", "MACRO", "FUNCTION", "TRIGGER")
_CREATE_MODIFIERS = (
    "OR",
    "REPLACE",
    "TEMP",
    "TEMPORARY",
    "LOCAL",
    "GLOBAL",
    "UNLOGGED",
    "UNIQUE",
    "RECURSIVE",
    "SECURE",
)


@dataclass(frozen=True)
class AllowedStatement:
    command: str
    """PostgreSQL's command tag for the statement, without a row count."""
    only_reads: bool
    changes_definitions: bool
    is_temporary: bool
    checkpoints: bool
    writes_file: bool
    only_removes: bool
    runs_text: bool
    """True if the statement runs SQL from a string, which none of these rules has seen."""


def classify(sql: str, is_query: bool, connection: Connection, files: str) -> AllowedStatement:
    tokens = tokens_of(sql).tokens
    outline, _ = without_literals(sql)
    with connection.errors(outline):
        statements = connection.raw.extract_statements(outline)
    names = {fold(token.value) for token in tokens if token.kind in (TokenKind.WORD, TokenKind.QUOTED_NAME)}
    words = [token.value.upper() for _, token in top_level(tokens) if token.kind is TokenKind.WORD] or ["SELECT"]
    if any(name.startswith(GENERATED_PREFIX) for name in names):
        raise StatementError(SqlState.RESERVED_NAME, f'names that start with "{GENERATED_PREFIX}" are reserved')
    kind = _kind_of(statements[0]) if len(statements) == 1 else ""
    subject = next((word for word in words[1:] if word not in _CREATE_MODIFIERS), "")
    is_allowed = (
        (kind in _ALLOWED and (words[0] not in _DEFINING or subject in _OBJECT_KINDS))
        or (kind == "PRAGMA" and words[0] == "PRAGMA" and fold(subject) in _PRAGMAS)
        or (words[0] in ("SET", "RESET") and subject == "VARIABLE")
    )
    command = _command(kind, words[0], subject, is_query)
    if not is_allowed:
        raise StatementError(
            SqlState.INSUFFICIENT_PRIVILEGE, f"permission denied for {command}: the server manages its engines"
        )
    called = {fold(token.value) for token, after in pairwise(tokens) if after[:2] == (TokenKind.SYMBOL, "(")}
    if refused := sorted(called & _REFUSED_FUNCTIONS):
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, f"permission denied for function {refused[0]}")
    checkpoints = not _CHECKPOINTS.isdisjoint(names if kind in ("CALL", "PRAGMA") else called)
    return AllowedStatement(
        command,
        only_reads=(is_query and kind in ("SELECT", "MULTI")) or kind in ("CALL", "PRAGMA"),
        changes_definitions=kind in _DEFINING or words[0] in _DEFINING,
        is_temporary=words[0] == "CREATE" and not names.isdisjoint(("temp", "temporary")),
        checkpoints=checkpoints,
        writes_file=check_copy_targets(tokens, files),
        only_removes=words[0] in _REMOVING or (words[0] == "ALTER" and "DROP" in words and "ADD" not in words),
        runs_text="query" in called,
    )


def _kind_of(statement: duckdb.Statement) -> str:
    try:
        return str(statement.type.name)
    except ValueError:  # The Python client has no name for some, such as UPDATE EXTENSIONS and CONNECT.
        return ""


def _command(kind: str, first: str, subject: str, is_query: bool) -> str:
    if first in _DEFINING:
        return f"{first} {subject}"
    if first == "TRUNCATE":
        return "TRUNCATE TABLE"
    by_kind = {"INSERT": "INSERT 0", "UPDATE": "UPDATE", "DELETE": "DELETE", "MERGE_INTO": "MERGE"}
    return by_kind.get(kind) or (
        "SELECT" if is_query or first in ("CALL", "PRAGMA") else first.replace("FORCE", "CHECKPOINT")
    )
