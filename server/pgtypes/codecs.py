"""Which codec writes each DuckDB type."""

from functools import lru_cache

from server.pgtypes.codec import Codec, Style
from server.pgtypes.duck_type import DuckType, parse_type
from server.pgtypes.families import bytestrings, datetimes, documents, numerics, strings, variants
from server.pgtypes.families.arrays import ArrayCodec, VectorCodec
from server.pgtypes.families.booleans import BooleanCodec
from server.pgtypes.families.floats import FloatCodec, RoundedFloatCodec
from server.pgtypes.families.integers import IntegerCodec
from server.pgtypes.families.intervals import INTERVAL_CODECS
from server.pgtypes.mapping import is_pg_array, pg_type
from server.pgtypes.zones import find_zone


@lru_cache(maxsize=1024)
def codec_for(duckdb_type: str, style: Style) -> Codec:
    parsed = parse_type(duckdb_type)
    if is_pg_array(parsed):
        return ArrayCodec(item_codec(parsed.children[0], style), pg_type(parsed).element_oid)
    return item_codec(parsed, style)


def item_codec(duck_type: DuckType, style: Style) -> Codec:
    """Returns the codec of a value in a document, where any list is JSON's and none is PostgreSQL's array."""
    children = [item_codec(child, style) for child in duck_type.children]
    match duck_type.name:
        case "BOOLEAN":
            return BooleanCodec()
        case "TINYINT" | "UTINYINT" | "SMALLINT" | "USMALLINT" | "INTEGER" | "UINTEGER" | "BIGINT":
            return IntegerCodec(pg_type(duck_type).length)
        case "OID":
            return IntegerCodec(4, signed=False)
        case "INT2VECTOR":
            return VectorCodec(IntegerCodec(2), pg_type(duck_type).element_oid)
        case "FLOAT" | "DOUBLE":
            size, extra = pg_type(duck_type).length, style.extra_float_digits
            return FloatCodec(size) if extra > 0 else RoundedFloatCodec(size, extra)
        case "DECIMAL":
            return numerics.DecimalCodec(scale=duck_type.numbers[1])
        case "HUGEINT":
            return numerics.DecimalCodec(scale=0)
        case "UBIGINT" | "UHUGEINT":
            return numerics.UnsignedCodec(scale=0)
        case "BIGNUM":
            return numerics.BignumCodec(scale=0)
        case "VARCHAR" | "ENUM" | "NULL":
            return strings.TextCodec(style.allows_nul)
        case "JSON":
            return strings.JsonCodec()
        case "BLOB":
            return bytestrings.BlobCodec()
        case "BIT":
            return bytestrings.BitCodec()
        case "UUID":
            return bytestrings.UuidCodec()
        case "DATE":
            return datetimes.DateCodec()
        case "TIME":
            return datetimes.TimeCodec(10**6)
        case "TIME_NS":
            return datetimes.TimeCodec(10**9)
        case "TIME WITH TIME ZONE":
            return datetimes.TimeTzCodec()
        case "TIMESTAMP_S":
            return datetimes.TimestampCodec(1, None)
        case "TIMESTAMP_MS":
            return datetimes.TimestampCodec(10**3, None)
        case "TIMESTAMP":
            return datetimes.TimestampCodec(10**6, None)
        case "TIMESTAMP_NS":
            return datetimes.TimestampCodec(10**9, None)
        case "TIMESTAMP WITH TIME ZONE":
            return datetimes.TimestampCodec(10**6, find_zone(style.time_zone))
        case "TIMESTAMPTZ_NS":
            return datetimes.TimestampCodec(10**9, find_zone(style.time_zone))
        case "INTERVAL":
            return INTERVAL_CODECS[style.interval_style]()
        case "LIST":
            return documents.ListCodec(*children)
        case "TUPLE":
            return documents.TupleCodec(children)
        case "STRUCT":
            return documents.StructCodec(duck_type.fields, children)
        case "MAP":
            return documents.MapCodec(*children)
        case "UNION":
            return documents.UnionCodec(duck_type.fields, children)
        case "VARIANT":
            return variants.VariantCodec()
        case "GEOMETRY":
            return variants.GeometryCodec()
    return variants.UnknownCodec(duck_type.name)
