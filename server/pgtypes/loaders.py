"""Which loader reads each PostgreSQL type."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType

from policy.postgres.time_input import time_text
from server.pgtypes.codec import Loader
from server.pgtypes.duck_type import DuckType
from server.pgtypes.families import (
    booleans,
    bytestrings,
    datetimes,
    floats,
    integers,
    intervals,
    numerics,
    strings,
)
from server.pgtypes.mapping import pg_type

# In text format, a `regclass` or one of its kin is given by name or by number.
_OBJECT_REFERENCE = Loader(None, str, lambda data: str(integers.OID.from_binary(data)))

LOADERS: Mapping[str, Loader] = MappingProxyType(
    {
        "bool": booleans.BOOL,
        "int2": integers.INT2,
        "int4": integers.INT4,
        "int8": integers.INT8,
        "oid": integers.OID,
        "float4": floats.FLOAT4,
        "float8": floats.FLOAT8,
        "numeric": numerics.NUMERIC,
        "text": strings.TEXT,
        "varchar": strings.TEXT,
        "bpchar": strings.TEXT,
        "char": strings.TEXT,
        "name": strings.TEXT,
        "unknown": strings.UNKNOWN,
        "json": strings.JSON,
        "jsonb": strings.JSONB,
        "bytea": bytestrings.BYTEA,
        "bit": bytestrings.BIT,
        "varbit": bytestrings.BIT,
        "uuid": bytestrings.UUID,
        "date": datetimes.DATE,
        "time": datetimes.TIME,
        "timetz": datetimes.TIMETZ,
        "timestamp": datetimes.TIMESTAMP,
        "timestamptz": datetimes.TIMESTAMPTZ,
        "interval": intervals.INTERVAL,
        "regclass": _OBJECT_REFERENCE,
        "regnamespace": _OBJECT_REFERENCE,
        "regproc": _OBJECT_REFERENCE,
        "regrole": _OBJECT_REFERENCE,
        "regtype": _OBJECT_REFERENCE,
    }
)


def loader_for(typname: str, wanted: DuckType | None) -> Loader:
    """PostgreSQL rounds a time to microseconds. For a type of DuckDB's that holds nanoseconds, they are kept."""
    if wanted and wanted.name.endswith("_NS") and pg_type(wanted).typname == typname:
        return replace(LOADERS[typname], from_text=partial(time_text, kind=typname, nanoseconds=True))
    return LOADERS[typname]
