"""The server's messages, as bytes. No I/O."""

import struct
from collections.abc import Sequence

from buenavista.postgres import ServerResponse

from catalog.errors import DuckshareError, Notice, SqlState, StatementError
from server.pgwire.contract import Field, ResultChangedError
from server.pgwire.startup import PROTOCOL_VERSION
from server.session.transaction import TransactionStatus

_MAX_COLUMNS = 0xFFFF  # Their number travels in 16 bits.


def _message(code: bytes, body: bytes = b"") -> bytes:
    return struct.pack("!ci", code, len(body) + 4) + body


def _string(text: str) -> bytes:
    """A NUL would end the string early, and the client would read the rest as fields that a user chose."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace") + b"\0"


TLS_ACCEPTED = b"S"
ENCRYPTION_DECLINED = b"N"
AUTHENTICATION_OK = _message(ServerResponse.AUTHENTICATION_REQUEST, struct.pack("!i", 0))
PARSE_COMPLETE = _message(ServerResponse.PARSE_COMPLETE)
BIND_COMPLETE = _message(ServerResponse.BIND_COMPLETE)
CLOSE_COMPLETE = _message(ServerResponse.CLOSE_COMPLETE)
PORTAL_SUSPENDED = _message(ServerResponse.PORTAL_SUSPENDED)
EMPTY_QUERY = _message(ServerResponse.EMPTY_QUERY_RESPONSE)
NO_DATA = _message(ServerResponse.NO_DATA)
COPY_DONE = _message(b"c")


def negotiate_protocol_version(unsupported: Sequence[str]) -> bytes:
    return _message(b"v", struct.pack("!ii", PROTOCOL_VERSION, len(unsupported)) + b"".join(map(_string, unsupported)))


def sasl_mechanisms(names: Sequence[str]) -> bytes:
    return _authentication(10, b"".join(map(_string, names)) + b"\0")


def sasl_continue(data: bytes) -> bytes:
    return _authentication(11, data)


def sasl_final(data: bytes) -> bytes:
    return _authentication(12, data)


def backend_key_data(process_id: int, secret: bytes) -> bytes:
    return _message(ServerResponse.BACKEND_KEY_DATA, struct.pack("!I", process_id) + secret)


def parameter_status(name: str, value: str) -> bytes:
    return _message(ServerResponse.PARAMETER_STATUS, _string(name) + _string(value))


def ready_for_query(status: TransactionStatus) -> bytes:
    return _message(ServerResponse.READY_FOR_QUERY, status.encode())


def parameter_description(oids: Sequence[int]) -> bytes:
    return _message(ServerResponse.PARAMETER_DESCRIPTION, struct.pack(f"!H{len(oids)}I", len(oids), *oids))


def row_description(fields: Sequence[Field] | None) -> bytes:
    if fields is None:
        return NO_DATA
    columns = b"".join(
        _string(field.name)
        + struct.pack("!IhIhih", 0, 0, field.type_oid, field.type_size, field.type_modifier, field.binary)
        for field in fields
    )
    return _message(ServerResponse.ROW_DESCRIPTION, _column_count(len(fields)) + columns)


def command_complete(tag: str) -> bytes:
    return _message(ServerResponse.COMMAND_COMPLETE, _string(tag))


def copy_in_response(column_count: int, binary: bool) -> bytes:
    return _message(b"G", _copy_formats(column_count, binary))


def copy_out_response(column_count: int, binary: bool) -> bytes:
    return _message(b"H", _copy_formats(column_count, binary))


def error_response(error: DuckshareError, *, fatal: bool) -> bytes:
    severity = "FATAL" if fatal else "ERROR"
    position = str(error.position) if error.position else None
    # asyncpg and pgJDBC prepare the statement again only if the error names this routine of PostgreSQL's.
    routine = "RevalidateCachedQuery" if isinstance(error, ResultChangedError) else None
    fields = _fields(
        S=severity, V=severity, C=error.sqlstate, M=error.message, D=error.detail, H=error.hint, P=position, R=routine
    )
    return _message(ServerResponse.ERROR_RESPONSE, fields)


def notice_response(notice: Notice) -> bytes:
    fields = _fields(S=notice.severity, V=notice.severity, C=notice.sqlstate, M=notice.message, H=notice.hint)
    return _message(ServerResponse.NOTICE_RESPONSE, fields)


def _authentication(step: int, data: bytes) -> bytes:
    return _message(ServerResponse.AUTHENTICATION_REQUEST, struct.pack("!i", step) + data)


def _fields(**fields: str | None) -> bytes:
    return b"".join(code.encode() + _string(text) for code, text in fields.items() if text is not None) + b"\0"


def _column_count(count: int) -> bytes:
    if count > _MAX_COLUMNS:
        raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, f"a result can have at most {_MAX_COLUMNS} columns")
    return struct.pack("!H", count)


def _copy_formats(column_count: int, binary: bool) -> bytes:
    return struct.pack("!b", binary) + _column_count(column_count) + struct.pack("!h", binary) * column_count
