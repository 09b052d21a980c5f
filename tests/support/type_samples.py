"""Values of each DuckDB type, and ways to carry them through DuckDB and read the messages back."""

import struct
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache

import duckdb
from hypothesis import strategies as st

from server.pgtypes.codec import Style
from server.pgtypes.encoder import ARROW_SETTINGS, FEW_ROWS, RowEncoder


@cache
def database():
    return duckdb.connect(config={**ARROW_SETTINGS, "threads": 1}).execute("SET TimeZone = 'UTC'")


def query(sql, parameters=None):
    """Returns the column types and the rows, as the engine hands them over."""
    relation = database().sql(sql, params=parameters)
    return [str(column) for column in relation.types], relation.to_arrow_reader().read_next_batch()


def messages(data, code):
    data, position, bodies = bytes(data), 0, []
    while position < len(data):
        assert data[position : position + 1] == code
        end = position + 1 + int.from_bytes(data[position + 1 : position + 5])
        bodies.append(data[position + 5 : end])
        position = end
    assert position == len(data)
    return bodies


def data_rows(data):
    rows = []
    for body in messages(data, b"D"):
        position, row = 2, []
        for _ in range(int.from_bytes(body[:2])):
            (length,) = struct.unpack_from("!i", body, position)
            row.append(None if length == -1 else body[position + 4 : position + 4 + length])
            position += 4 + max(length, 0)
        assert position == len(body)
        rows.append(row)
    return rows


def encode_both_ways(types, batch, binary, time_zone="UTC", **style):
    """Returns the rows' cells, having checked that a large batch and small ones give the same bytes."""
    encoder = RowEncoder(types, [binary] * len(types), Style(time_zone, **style))
    assert batch.num_rows > FEW_ROWS
    small = b"".join(encoder.encode(batch.slice(start, FEW_ROWS)) for start in range(0, batch.num_rows, FEW_ROWS))
    rows = data_rows(encoder.encode(batch))
    assert rows == data_rows(small)
    return rows


def column_of(duckdb_type, texts):
    """Makes a column that repeats `texts` until it is large. It starts at an odd offset of its buffer."""
    lead = texts[-1:] * 3
    repeated = texts * (FEW_ROWS // len(texts) + 1)
    types, batch = query(f"SELECT unnest($1::VARCHAR[])::{duckdb_type}", [lead + repeated])
    return types, batch.slice(len(lead))


def cells(duckdb_type, texts, binary, time_zone="UTC", **style):
    return [
        row[0] for row in encode_both_ways(*column_of(duckdb_type, texts), binary, time_zone, **style)[: len(texts)]
    ]


@dataclass(frozen=True)
class Sample:
    duckdb_type: str
    postgres_type: str
    texts: st.SearchStrategy
    """The values are written as DuckDB reads them. All are within PostgreSQL's range."""

    def lists(self):
        return st.lists(st.none() | self.texts, min_size=1, max_size=12)

    def for_postgres(self, text):
        if text is None or self.duckdb_type == "VARCHAR":
            return text
        if self.duckdb_type == "BLOB":
            return "\\x" + text.replace("\\x", "")
        return text.replace(" (BC)", "") + " BC" if "(BC)" in text else text


def integers(low, end):
    return (st.sampled_from([low, end - 1]) | st.integers(low, end - 1)).map(str)


def decimals(width, scale):
    digits = st.integers(1, width).flatmap(lambda count: st.integers(1 - 10**count, 10**count - 1))
    return digits.map(lambda number: format(Decimal(f"{number}e-{scale}"), "f"))


def floats(width):
    round_numbers = st.builds("{}e{}".format, st.integers(-9999, 9999), st.integers(-12, 30))
    return st.floats(width=width).map(repr) | round_numbers


def in_any_era(day, rest=""):
    return st.sampled_from(
        [f"{day}{rest}", f"{day.year % 4000 + 1:04d}-03-15 (BC){rest}", f"{day.year + 10_000}-12-31{rest}"]
    )


def timestamps(suffix="", timespec="microseconds"):
    moments = st.datetimes() | st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1))
    return INFINITIES | moments.flatmap(lambda at: in_any_era(at.date(), f" {at.time().isoformat(timespec)}{suffix}"))


INFINITIES = st.sampled_from(["infinity", "-infinity"])
TIMES = st.just("24:00:00") | st.times().map(str)
OFFSETS = st.sampled_from(["+00", "-08", "+05:30", "-00:30", "+15:59:59", "-15:59:59", "+01:00:01"])
STRINGS = st.one_of(
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8),
    st.text(" \t\n\r\v\f\b{}[](),\"'\\=:|.aN", max_size=5),
    st.sampled_from(["", "NULL", "null", "\\.", "\\N"]),
)
MAX_MICROSECONDS = 2**60 - 2**60 % 3_600_000_000  # The limit on an interval is in whole hours.
INTERVALS = st.builds(
    "{} months {} days {} microseconds".format,
    st.integers(-14, 14) | st.integers(-(2**31), 2**31 - 1),
    st.integers(-2, 2) | st.integers(-(2**31), 2**31 - 1),
    st.just(0) | st.integers(1 - MAX_MICROSECONDS, MAX_MICROSECONDS - 1),
)

SAMPLES = [
    Sample("BOOLEAN", "bool", st.sampled_from(["true", "false"])),
    Sample("TINYINT", "int2", integers(-(2**7), 2**7)),
    Sample("SMALLINT", "int2", integers(-(2**15), 2**15)),
    Sample("INTEGER", "int4", integers(-(2**31), 2**31)),
    Sample("BIGINT", "int8", integers(-(2**63), 2**63)),
    Sample("HUGEINT", "numeric", integers(-(2**127), 2**127)),
    Sample("UTINYINT", "int2", integers(0, 2**8)),
    Sample("USMALLINT", "int4", integers(0, 2**16)),
    Sample("UINTEGER", "int8", integers(0, 2**32)),
    Sample("UBIGINT", "numeric(20,0)", integers(0, 2**64)),
    Sample("UHUGEINT", "numeric", integers(0, 2**128)),
    Sample("BIGNUM", "numeric", integers(-(10**60), 10**60)),
    *(
        Sample(f"DECIMAL({width},{scale})", f"numeric({width},{scale})", decimals(width, scale))
        for width, scale in [(2, 1), (9, 0), (15, 2), (15, 15), (18, 3), (38, 4), (38, 38)]
    ),
    Sample("FLOAT", "float4", floats(32)),
    Sample("DOUBLE", "float8", floats(64)),
    Sample("VARCHAR", "text", STRINGS),
    Sample("ENUM('a b', 'it''s', 'NULL')", "text", st.sampled_from(["a b", "it's", "NULL"])),
    Sample("JSON", "json", st.sampled_from(['{"a": [1, 2.50]}', '"x\\n"', "null", "[]"])),
    Sample("BLOB", "bytea", st.binary(max_size=6).map(lambda data: "".join(f"\\x{byte:02x}" for byte in data))),
    Sample("BIT", "varbit", st.text("01", min_size=1, max_size=20)),
    Sample("UUID", "uuid", st.uuids().map(str)),
    Sample("DATE", "date", INFINITIES | (st.just(date.min) | st.dates()).flatmap(in_any_era)),
    Sample("TIME", "time", TIMES),
    Sample("TIME_NS", "time", TIMES),
    Sample("TIME WITH TIME ZONE", "timetz", st.builds("{}{}".format, TIMES, OFFSETS)),
    Sample("TIMESTAMP", "timestamp", timestamps()),
    Sample("TIMESTAMP_S", "timestamp(0)", timestamps(timespec="seconds")),
    Sample("TIMESTAMP_MS", "timestamp(3)", timestamps(timespec="milliseconds")),
    Sample("TIMESTAMP_NS", "timestamp", INFINITIES | st.datetimes(datetime(1678, 1, 1), datetime(2262, 1, 1)).map(str)),
    Sample("TIMESTAMP WITH TIME ZONE", "timestamptz", timestamps("+00")),
    Sample("TIMESTAMPTZ_NS", "timestamptz", st.datetimes(datetime(1678, 1, 1), datetime(2262, 1, 1)).map(str)),
    Sample("INTERVAL", "interval", INTERVALS),
]
