"""Decodes the values of a Bind message into values for DuckDB."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from catalog.errors import SqlState, StatementError
from policy.postgres.time_input.errors import BadTimeError
from server.pgtypes.codec import Loader, Value
from server.pgtypes.document_loader import document_from_text, type_sql
from server.pgtypes.duck_type import DuckType, parse_type
from server.pgtypes.families.arrays import array_from_binary, array_from_text, array_item_oid
from server.pgtypes.families.numerics import NUMERIC, fitting_type
from server.pgtypes.loaders import LOADERS, loader_for
from server.pgtypes.long_arrays import LONG_ARRAY_BYTES, integers_as_text, strings_as_text
from server.pgtypes.mapping import PG_TYPES_BY_NAME, PG_TYPES_BY_OID, TYPNAMES, PgType, is_pg_array, pg_type

ANY_ARRAY_OID = 2277
"""With the text `{}`, it declares an empty list that suits any type of item."""
_UNKNOWN = PG_TYPES_BY_NAME["unknown"]
# `[1, 2]` is how a DuckDB user writes a list. `[1:2]={1,2}` is an array with bounds.
_JSON_ARRAY = re.compile(rb"\s*\[.*\]\s*\Z", re.DOTALL)
_NESTED_ARRAY = re.compile(rb"\s*(?:\[[-+\d:\[\]]+\s*=\s*)?\{\s*\{")
# For a list of these, DuckDB casts each item of the text. A list of JSON it would read as one document.
_READ_FROM_LIST_TEXT = ("VARCHAR", "UUID", "DATE")
_INTEGER_BYTES = {"int2": 2, "int4": 4, "int8": 8}
_INTEGER_RANGES: tuple[tuple[str, int | Decimal, int | Decimal], ...] = (
    ("TINYINT", -(2**7), 2**7),
    ("UTINYINT", 0, 2**8),
    ("USMALLINT", 0, 2**16),
    ("UINTEGER", 0, 2**32),
    ("UBIGINT", 0, 2**64),
    ("HUGEINT", -(2**127), 2**127),
    ("UHUGEINT", 0, 2**128),
    ("BIGNUM", Decimal("-Infinity"), Decimal("Infinity")),
)


@dataclass(frozen=True)
class Parameter:
    value: Value
    type: str | None
    """The type to cast the placeholder to. It is safe to write into SQL."""


def declared_type(oid: int) -> str | None:
    declared = PG_TYPES_BY_OID.get(oid, _UNKNOWN)
    loader = _loader(declared)
    if loader is None or loader.duckdb_type is None:
        return None
    return loader.duckdb_type + ("[]" if _is_array(declared) else "")


def has_several_dimensions(array: bytes | None, binary: bool) -> bool:
    return array is not None and (int.from_bytes(array[:4]) > 1 if binary else bool(_NESTED_ARRAY.match(array)))


def decode_parameter(data: bytes | None, binary: bool, oid: int, inferred: str | None) -> Parameter:
    """`inferred` is the type that the statement wants. It counts if `oid` is 0, or is what Describe gives for it."""
    if (oid, data) == (ANY_ARRAY_OID, b"{}"):
        return Parameter([], None)
    wanted = None if inferred is None else parse_type(inferred)
    sent = PG_TYPES_BY_OID.get(oid) if oid else _UNKNOWN
    if sent is None or _loader(sent) is None:
        if binary and data is not None:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, f"binary parameters of type {oid} are not supported")
        sent = _UNKNOWN
    if sent is _UNKNOWN and wanted is not None:
        # Left without a cast, text takes the wanted type as a literal would, even if that is an enum.
        sent = _UNKNOWN if pg_type(wanted).typname == "text" else pg_type(wanted)
        if wanted.name == "LIST" and not binary and has_several_dimensions(data, binary):
            sent = pg_type(_innermost_list(wanted))
    try:
        return _decode(data, binary, sent, wanted)
    # These messages leave the value out, since it can be a secret.
    except UnicodeError:
        message = 'invalid byte sequence for encoding "UTF8"'
        raise StatementError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, message) from None
    except BadTimeError as error:
        raise error.shown(_item_type(sent).sql_name, " in a parameter") from None
    except OverflowError:
        is_time = _item_type(sent).category in "DT"
        state = SqlState.DATETIME_FIELD_OVERFLOW if is_time else SqlState.NUMERIC_VALUE_OUT_OF_RANGE
        raise StatementError(state, f"parameter is out of range for type {sent.sql_name}") from None
    except (ValueError, struct.error):
        name = inferred if wanted and wanted.is_nested and _is_json(sent) else sent.sql_name
        if binary:
            state, problem = SqlState.INVALID_BINARY_REPRESENTATION, "incorrect binary data format"
        else:
            state, problem = SqlState.INVALID_TEXT_REPRESENTATION, "invalid input syntax"
        raise StatementError(state, f"{problem} for type {name} in a parameter") from None


def _decode(data: bytes | None, binary: bool, sent: PgType, wanted: DuckType | None) -> Parameter:
    loader = loader_for(_item_type(sent).typname, wanted)
    if data is not None and _is_array(sent):
        return _decode_array(data, binary, sent, wanted if wanted and is_pg_array(wanted) else None)
    if _is_array(sent):
        return Parameter(None, declared_type(sent.oid))
    if wanted and wanted.is_nested and _is_json(sent) and (sql := type_sql(wanted)):
        if data is None:
            return Parameter(None, sql)
        return Parameter(document_from_text(str(loader.from_binary(data)) if binary else data.decode(), wanted), sql)
    value = None if data is None else loader.from_binary(data) if binary else loader.from_text(data.decode())
    values = [] if value is None else [value]
    return Parameter(value, _choose_type(values, loader, wanted if wanted and pg_type(wanted) is sent else None))


def _decode_array(data: bytes, binary: bool, sent: PgType, wanted: DuckType | None) -> Parameter:
    loader = LOADERS[_item_type(sent).typname]
    # A binary array names its items' type, and that is how they are laid out.
    if binary and LOADERS.get(PG_TYPES_BY_OID.get(array_item_oid(data), _UNKNOWN).typname) is not loader:
        raise ValueError
    wanted_item = wanted.children[0] if wanted and pg_type(wanted) is sent else None
    loader = loader_for(_item_type(sent).typname, wanted_item)
    is_long, item_bytes = len(data) >= LONG_ARRAY_BYTES, _INTEGER_BYTES.get(_item_type(sent).typname)
    if is_long and item_bytes and (found := integers_as_text(data, binary, item_bytes)):
        extremes = [loader.from_text(str(number)) for number in found[1:]]
        return Parameter(found[0], f"{_choose_type(extremes, loader, wanted_item)}[]")
    if binary:
        value = array_from_binary(data, loader.from_binary)
    elif wanted and _JSON_ARRAY.match(data) and (sql := type_sql(wanted)):
        return Parameter(document_from_text(data.decode(), wanted), sql)
    else:
        value = array_from_text(data.decode(), loader.from_text)
    depth, items = 1, [item for item in value if item is not None]
    while any(isinstance(item, list) for item in items):
        rows = [item for item in items if isinstance(item, list)]
        if len(rows) < len(items):
            raise ValueError
        depth, items = depth + 1, [item for row in rows for item in row if item is not None]
    if depth > 1 and wanted:  # DuckDB would turn each inner list into one text.
        message = "an array parameter has more than one dimension, where the statement takes a list of plain values"
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, "Cast it to a list of lists, such as text[][].")
    item_type = _choose_type(items, loader, wanted_item) or "VARCHAR"
    text = strings_as_text(value) if is_long and item_type in _READ_FROM_LIST_TEXT else None
    return Parameter(text or value, item_type + "[]" * depth)


def _choose_type(values: Sequence[Value], loader: Loader, wanted: DuckType | None) -> str | None:
    """Returns the wanted type only if it holds the values exactly. Rounding `1.005` would change `price > $1`."""
    if wanted is not None and wanted.name in TYPNAMES and _holds(wanted, values):
        return type_sql(wanted)
    if loader is NUMERIC and values:
        return fitting_type([str(value) for value in values])
    return loader.duckdb_type


def _holds(wanted: DuckType, values: Sequence[Value]) -> bool:
    for name, low, end in _INTEGER_RANGES:
        if name == wanted.name:
            numbers = [Decimal(str(value)) for value in values]
            return all(n.is_finite() and low <= n < end and n == n.to_integral_value() for n in numbers)
    return not values or wanted.name not in ("DECIMAL", "TIMESTAMP_S", "TIMESTAMP_MS")


def _innermost_list(kind: DuckType) -> DuckType:
    return _innermost_list(kind.children[0]) if kind.name == "LIST" and kind.children[0].name == "LIST" else kind


def _is_array(sent: PgType) -> bool:
    return sent.typname.startswith("_")


def _is_json(sent: PgType) -> bool:
    return sent.typname in ("json", "jsonb")


def _item_type(sent: PgType) -> PgType:
    return PG_TYPES_BY_OID[sent.element_oid] if _is_array(sent) else sent


def _loader(sent: PgType) -> Loader | None:
    return LOADERS.get(_item_type(sent).typname)
