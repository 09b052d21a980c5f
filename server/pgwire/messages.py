"""The messages of a client that has logged in. No I/O.

A frame's length says where the next one starts whatever its body holds, so a bad body is only a StatementError.
"""

from dataclasses import dataclass, field

from buenavista.postgres import ClientCommand

from catalog.errors import SqlState, StatementError
from server.base.settings import Settings
from server.ipc.requests import BoundValue
from server.pgwire.field_reader import FieldReader, decode_text, malformed
from server.pgwire.framing import Frame

# PostgreSQL keeps 63 bytes of a name. Sessions hold these by the thousand, so they cannot be as long as a message.
MAX_NAME_BYTES = 1024


class Code(ClientCommand):  # type: ignore[misc]
    """buenavista's codes, and those that it lacks."""

    COPY_DATA = b"d"
    COPY_DONE = b"c"
    COPY_FAIL = b"f"
    FUNCTION_CALL = b"F"


@dataclass(frozen=True, slots=True)
class Parse:
    name: str
    sql: str = field(repr=False)
    parameter_oids: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Bind:
    portal: str
    statement: str
    values: tuple[BoundValue, ...] = field(repr=False)
    binary_results: tuple[bool, ...]


@dataclass(frozen=True, slots=True)
class Target:
    """What a Describe or a Close is about."""

    is_portal: bool
    name: str


@dataclass(frozen=True, slots=True)
class Execute:
    portal: str
    max_rows: int
    """0 asks for all rows."""


def body_of(frame: Frame, settings: Settings) -> bytes:
    if frame.body is None:
        raise _over_limit(f"message is longer than {settings.max_message_bytes} bytes", "max_message_bytes")
    return frame.body


def read_query(body: bytes, settings: Settings) -> str:
    reader = FieldReader(body)
    sql = _read_sql(reader, settings)
    reader.finish()
    return sql


def read_parse(body: bytes, settings: Settings) -> Parse:
    reader = FieldReader(body)
    name, sql = _read_name(reader), _read_sql(reader, settings)
    oids = tuple(reader.read_uint32() for _ in range(_read_parameter_count(reader, settings)))
    reader.finish()
    return Parse(name, sql, oids)


def read_bind(body: bytes, settings: Settings) -> Bind:
    reader = FieldReader(body)
    portal, statement = _read_name(reader), _read_name(reader)
    formats = _read_formats(reader)
    count = _read_parameter_count(reader, settings)
    if len(formats) <= 1:
        formats = (formats or (False,)) * count
    elif len(formats) != count:
        raise malformed(f"bind message has {len(formats)} parameter formats but {count} parameters")
    values = tuple(BoundValue(_read_value(reader), binary) for binary in formats)
    binary_results = _read_formats(reader)
    reader.finish()
    return Bind(portal, statement, values, binary_results)


def read_target(body: bytes) -> Target:
    reader = FieldReader(body)
    kind, name = reader.read_bytes(1), _read_name(reader)
    reader.finish()
    if kind not in (b"P", b"S"):
        raise malformed(f"invalid message subtype {kind[0]}")
    return Target(kind == b"P", name)


def read_execute(body: bytes) -> Execute:
    reader = FieldReader(body)
    portal, max_rows = _read_name(reader), reader.read_int32()
    reader.finish()
    return Execute(portal, max(max_rows, 0))


def read_copy_fail(body: bytes) -> str:
    return FieldReader(body).read_string()


def _read_name(reader: FieldReader) -> str:
    name = reader.read_terminated()
    if len(name) > MAX_NAME_BYTES:
        raise StatementError(SqlState.NAME_TOO_LONG, f"statement or portal name is longer than {MAX_NAME_BYTES} bytes")
    return decode_text(name)


def _read_sql(reader: FieldReader, settings: Settings) -> str:
    sql = reader.read_terminated()
    if len(sql) > settings.max_statement_bytes:
        raise _over_limit(f"statement is longer than {settings.max_statement_bytes} bytes", "max_statement_bytes")
    return decode_text(sql)


def _read_parameter_count(reader: FieldReader, settings: Settings) -> int:
    count = reader.read_count()
    if count > settings.max_parameters:
        raise _over_limit(f"statement has more than {settings.max_parameters} parameters", "max_parameters")
    return count


def _read_formats(reader: FieldReader) -> tuple[bool, ...]:
    codes = [reader.read_int16() for _ in range(reader.read_count())]
    for code in codes:
        if code not in (0, 1):
            raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f"unsupported format code: {code}")
    return tuple(code == 1 for code in codes)


def _read_value(reader: FieldReader) -> bytes | None:
    length = reader.read_int32()
    return None if length == -1 else reader.read_bytes(length)


def _over_limit(message: str, setting: str) -> StatementError:
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, hint=f"The server's setting {setting} limits it.")
