"""Turns DuckDB's errors into ours, from their structured form. None of them quotes the SQL that ran."""

import json
import re
from collections.abc import Mapping

from catalog.errors import SqlState, StatementError, canceled
from policy.postgres.typed.values import FAILURE_MARK

_BY_TYPE: Mapping[str, SqlState] = {
    "Binder": SqlState.SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION,
    "Catalog": SqlState.UNDEFINED_OBJECT,
    "Constraint": SqlState.INTEGRITY_CONSTRAINT_VIOLATION,
    "Conversion": SqlState.INVALID_TEXT_REPRESENTATION,
    "Dependency": SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
    "Divide by Zero": SqlState.DIVISION_BY_ZERO,
    "INTERRUPT": SqlState.QUERY_CANCELED,
    "IO": SqlState.IO_ERROR,
    "Invalid Input": SqlState.INVALID_PARAMETER_VALUE,
    "Mismatch Type": SqlState.DATATYPE_MISMATCH,
    "Not implemented": SqlState.FEATURE_NOT_SUPPORTED,
    "Out of Memory": SqlState.OUT_OF_MEMORY,
    "Out of Range": SqlState.NUMERIC_VALUE_OUT_OF_RANGE,
    "Parser": SqlState.SYNTAX_ERROR,
    "Permission": SqlState.INSUFFICIENT_PRIVILEGE,
    "Syntax": SqlState.SYNTAX_ERROR,
    "TransactionContext": SqlState.INVALID_TRANSACTION_STATE,
    "INTERNAL": SqlState.INTERNAL_ERROR,
    "FATAL": SqlState.INTERNAL_ERROR,
}

# DuckDB has one error type where PostgreSQL has many codes. The first pattern that matches "type: message" wins.
_BY_MESSAGE = tuple(
    (re.compile(pattern), sqlstate)
    for pattern, sqlstate in (
        (r"(IO|TransactionContext|FATAL): .*(No space left on device|Disk quota|File too large)", SqlState.DISK_FULL),
        (r"TransactionContext: Failed to commit: (could not|failed to) (allocate|pin)", SqlState.OUT_OF_MEMORY),
        (r"Binder: (Referenced column|.* does not have a column|Column .* not found)", SqlState.UNDEFINED_COLUMN),
        (r"Binder: Column .* does not exist on (left|right) side of join", SqlState.UNDEFINED_COLUMN),
        (r"Binder: Referenced table", SqlState.UNDEFINED_TABLE),
        (r"Binder: Ambiguous reference", SqlState.AMBIGUOUS_COLUMN),
        (r"Binder: (No function matches|Macro .* does not support|Could not choose)", SqlState.UNDEFINED_FUNCTION),
        (r"Binder: .*GROUP BY clause", SqlState.GROUPING_ERROR),
        (r"Binder: Cannot (compare|mix)", SqlState.DATATYPE_MISMATCH),
        (r"(Binder|Catalog): Catalog .* does not exist", SqlState.INVALID_CATALOG_NAME),
        (r"Catalog: Schema .* already exists", SqlState.DUPLICATE_SCHEMA),
        (r"Catalog: (Table|View) .* already exists", SqlState.DUPLICATE_TABLE),
        (r"Catalog: .* already exists", SqlState.DUPLICATE_OBJECT),
        (r"Catalog: (Table|Scalar|Macro|Aggregate) Function", SqlState.UNDEFINED_FUNCTION),
        (r"Catalog: (Table|View) with name", SqlState.UNDEFINED_TABLE),
        (r"Catalog: Schema with name", SqlState.INVALID_SCHEMA_NAME),
        (r"Constraint: NOT NULL", SqlState.NOT_NULL_VIOLATION),
        (r"Constraint: CHECK", SqlState.CHECK_VIOLATION),
        (r"Constraint: Violates foreign key", SqlState.FOREIGN_KEY_VIOLATION),
        (r"(Constraint|TransactionContext): .*([Dd]uplicate key|UNIQUE)", SqlState.UNIQUE_VIOLATION),
        (r"TransactionContext: .*[Cc]onflict", SqlState.SERIALIZATION_FAILURE),
        (r"(TransactionContext|Invalid Input): Cannot (write|execute) .*read-only", SqlState.READ_ONLY_SQL_TRANSACTION),
        (r"Conversion: .*out of range for the destination", SqlState.NUMERIC_VALUE_OUT_OF_RANGE),
        (r"Conversion: invalid (date|time|timestamp) field", SqlState.INVALID_DATETIME_FORMAT),
        (r"Conversion: (date|time|timestamp) field value out of range", SqlState.DATETIME_FIELD_OVERFLOW),
        (r"Invalid Input: invalid input syntax for type (date|time|interval)", SqlState.INVALID_DATETIME_FORMAT),
        (r"Invalid Input: (invalid input syntax|malformed array)", SqlState.INVALID_TEXT_REPRESENTATION),
        (r"Invalid Input: interval out of range", SqlState.DATETIME_FIELD_OVERFLOW),
        (r"(Invalid Input|Out of Range): [Dd]ivision by zero", SqlState.DIVISION_BY_ZERO),
        (r'Invalid Input: relation ".*" does not exist', SqlState.UNDEFINED_TABLE),
        (r'Invalid Input: column ".*" does not exist', SqlState.UNDEFINED_COLUMN),
        (r'Invalid Input: schema ".*" does not exist', SqlState.INVALID_SCHEMA_NAME),
        (r'Invalid Input: database ".*" does not exist', SqlState.INVALID_CATALOG_NAME),
        (r'Invalid Input: function ".*" does not exist', SqlState.UNDEFINED_FUNCTION),
        (r'Invalid Input: ((type|role) ".*" does not exist|unrecognized configuration)', SqlState.UNDEFINED_OBJECT),
        (r"Invalid Input: More than one row", SqlState.CARDINALITY_VIOLATION),
        (r"Invalid Input: Values were not provided", SqlState.UNDEFINED_PARAMETER),
        (r"(Parser|Binder): Max expression depth", SqlState.STATEMENT_TOO_COMPLEX),
        (r"IO: No files found", SqlState.UNDEFINED_FILE),
    )
)
_RAISED = re.compile(rf"Could not convert string ['\"]{re.escape(FAILURE_MARK)}(.*)['\"] to BOOL", re.DOTALL)
_ADVICE = re.compile(r"\n\s*(?=Did you mean|Candidate (?:bindings|functions|macros|tables))")

# A message can quote a value of any size.
_MAX_MESSAGE_CHARS = 4000


def from_duckdb(error: BaseException, sql: str) -> StatementError:
    prefix, _, rest = str(error).partition(" Error: ")
    try:
        fields = json.loads(rest)
        return from_fields(fields["exception_type"], fields["exception_message"], fields.get("position"), sql)
    except (ValueError, KeyError, TypeError):  # The Python client raised it, or no query had started yet.
        return from_fields(prefix, (rest or prefix).split("\n\nLINE ")[0], None, sql)


def from_fields(error_type: str, text: str, byte_offset: str | None, sql: str) -> StatementError:
    text = text[:_MAX_MESSAGE_CHARS]
    if raised := _RAISED.match(text):
        error_type, text, byte_offset = "Invalid Input", raised[1], None
    line = f"{error_type}: {text}"
    sqlstate = next((state for pattern, state in _BY_MESSAGE if pattern.match(line)), None)
    sqlstate = sqlstate or _BY_TYPE.get(error_type, SqlState.DATA_EXCEPTION)
    if sqlstate == SqlState.QUERY_CANCELED:
        return canceled()
    message, *advice = _ADVICE.split(text.strip(), maxsplit=1)
    position = len(sql.encode()[: int(byte_offset)].decode(errors="ignore")) + 1 if byte_offset else None
    return StatementError(sqlstate, message, advice[0] if advice else None, position=position)
