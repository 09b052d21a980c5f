"""The one error family. Anything else that is raised is our own bug."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class SqlState(StrEnum):
    """PostgreSQL's codes, under PostgreSQL's names."""

    SUCCESSFUL_COMPLETION = "00000"
    WARNING = "01000"
    CONNECTION_FAILURE = "08006"
    TRANSACTION_RESOLUTION_UNKNOWN = "08007"
    PROTOCOL_VIOLATION = "08P01"
    FEATURE_NOT_SUPPORTED = "0A000"
    INVALID_GRANT_OPERATION = "0LP01"
    CARDINALITY_VIOLATION = "21000"
    DATA_EXCEPTION = "22000"
    NUMERIC_VALUE_OUT_OF_RANGE = "22003"
    INVALID_DATETIME_FORMAT = "22007"
    DATETIME_FIELD_OVERFLOW = "22008"
    INVALID_TIME_ZONE_DISPLACEMENT_VALUE = "22009"
    DIVISION_BY_ZERO = "22012"
    INTERVAL_FIELD_OVERFLOW = "22015"
    CHARACTER_NOT_IN_REPERTOIRE = "22021"
    INVALID_PARAMETER_VALUE = "22023"
    INVALID_TEXT_REPRESENTATION = "22P02"
    INVALID_BINARY_REPRESENTATION = "22P03"
    BAD_COPY_FILE_FORMAT = "22P04"
    INTEGRITY_CONSTRAINT_VIOLATION = "23000"
    NOT_NULL_VIOLATION = "23502"
    FOREIGN_KEY_VIOLATION = "23503"
    UNIQUE_VIOLATION = "23505"
    CHECK_VIOLATION = "23514"
    INVALID_TRANSACTION_STATE = "25000"
    ACTIVE_SQL_TRANSACTION = "25001"
    READ_ONLY_SQL_TRANSACTION = "25006"
    NO_ACTIVE_SQL_TRANSACTION = "25P01"
    IN_FAILED_SQL_TRANSACTION = "25P02"
    IDLE_IN_TRANSACTION_SESSION_TIMEOUT = "25P03"
    INVALID_SQL_STATEMENT_NAME = "26000"
    INVALID_AUTHORIZATION_SPECIFICATION = "28000"
    INVALID_PASSWORD = "28P01"
    DEPENDENT_OBJECTS_STILL_EXIST = "2BP01"
    INVALID_CURSOR_NAME = "34000"
    INVALID_SAVEPOINT_SPECIFICATION = "3B001"
    INVALID_CATALOG_NAME = "3D000"
    INVALID_SCHEMA_NAME = "3F000"
    SERIALIZATION_FAILURE = "40001"
    SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION = "42000"
    INSUFFICIENT_PRIVILEGE = "42501"
    SYNTAX_ERROR = "42601"
    INVALID_NAME = "42602"
    NAME_TOO_LONG = "42622"
    DUPLICATE_COLUMN = "42701"
    AMBIGUOUS_COLUMN = "42702"
    UNDEFINED_COLUMN = "42703"
    UNDEFINED_OBJECT = "42704"
    DUPLICATE_OBJECT = "42710"
    GROUPING_ERROR = "42803"
    DATATYPE_MISMATCH = "42804"
    WRONG_OBJECT_TYPE = "42809"
    UNDEFINED_FUNCTION = "42883"
    RESERVED_NAME = "42939"
    UNDEFINED_TABLE = "42P01"
    UNDEFINED_PARAMETER = "42P02"
    DUPLICATE_CURSOR = "42P03"
    DUPLICATE_DATABASE = "42P04"
    DUPLICATE_PREPARED_STATEMENT = "42P05"
    DUPLICATE_SCHEMA = "42P06"
    DUPLICATE_TABLE = "42P07"
    AMBIGUOUS_ALIAS = "42P09"
    INVALID_CURSOR_DEFINITION = "42P11"
    INVALID_OBJECT_DEFINITION = "42P17"
    INSUFFICIENT_RESOURCES = "53000"
    DISK_FULL = "53100"
    OUT_OF_MEMORY = "53200"
    TOO_MANY_CONNECTIONS = "53300"
    CONFIGURATION_LIMIT_EXCEEDED = "53400"
    PROGRAM_LIMIT_EXCEEDED = "54000"
    STATEMENT_TOO_COMPLEX = "54001"
    OBJECT_NOT_IN_PREREQUISITE_STATE = "55000"
    OBJECT_IN_USE = "55006"
    CANT_CHANGE_RUNTIME_PARAM = "55P02"
    QUERY_CANCELED = "57014"
    ADMIN_SHUTDOWN = "57P01"
    CRASH_SHUTDOWN = "57P02"
    CANNOT_CONNECT_NOW = "57P03"
    SYSTEM_ERROR = "58000"
    IO_ERROR = "58030"
    UNDEFINED_FILE = "58P01"
    INTERNAL_ERROR = "XX000"
    DATA_CORRUPTED = "XX001"

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[str]]:
        """Pickles by value. Debian 12's Python 3.11.2 would use `getattr`, which the front refuses from an engine."""
        return type(self), (self.value,)


ErrorCode = Literal[
    "open quote",
    "open comment",
    "open dollar quote",
    "dollar tag",
    "semicolon in brackets",
    "at a line",
    "damaged file",
    "not downloaded",
    "not translated",
]


@dataclass(eq=False)
class DuckshareError(Exception):
    """An error whose every field may be shown to the client."""

    sqlstate: SqlState
    message: str
    hint: str | None = None
    detail: str | None = None
    position: int | None = None
    """The position in the statement, in characters from 1, as on the wire."""
    code: ErrorCode | None = None
    """This lets our own code tell two errors with one SQLSTATE apart, without reading their messages."""

    def __str__(self) -> str:
        return self.message

    @property
    def with_hint(self) -> str:
        return f"{self.message.removesuffix('.')}. {self.hint}" if self.hint else self.message

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.sqlstate, self.message, self.hint, self.detail, self.position, self.code)


class StatementError(DuckshareError):
    """An error that fails one statement and leaves the connection open."""


class FatalError(DuckshareError):
    """An error that ends the connection, because the peer is broken or is not allowed in."""


class SetupError(Exception):
    """Something that the operator must mend, such as a port in use. The command line prints it as one line."""


class FolderInUseError(SetupError):
    """Another process holds the data folder's lock."""


@dataclass(frozen=True)
class Notice:
    """A message for the client that does not fail the statement."""

    message: str
    severity: str = "NOTICE"
    sqlstate: SqlState = SqlState.SUCCESSFUL_COMPLETION
    hint: str | None = None


def canceled() -> StatementError:
    return StatementError(SqlState.QUERY_CANCELED, "canceling statement due to user request")
