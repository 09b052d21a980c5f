"""PostgreSQL itself judges the bytes."""

import random
import struct

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg import sql

from catalog.errors import StatementError
from server.pgtypes.codec import Style
from server.pgtypes.copy_out import CopyEncoder, CopyFormat
from server.pgtypes.encoder import FEW_ROWS
from server.pgtypes.mapping import PG_TYPES, PG_TYPES_BY_NAME, WireType, wire_type
from server.pgtypes.parameters import decode_parameter
from tests.support.sampling import examples
from tests.support.type_samples import SAMPLES, STRINGS, cells, encode_both_ways, messages, query

pytestmark = pytest.mark.system


@pytest.fixture
def judge(postgres):
    with psycopg.connect(postgres, autocommit=True) as connection:
        yield connection


def ask(judge, statement, parameters, binary):
    result = judge.execute(statement, parameters, binary=binary).pgresult
    described = WireType(result.ftype(0), result.fsize(0), result.fmod(0))
    return described, [result.get_value(row, 0) for row in range(result.ntuples)]


def judged_cells(judge, postgres_type, texts, binary):
    return ask(judge, f"SELECT unnest(%s::text[])::{postgres_type}", [texts], binary)[1]


def test_type_table_is_postgresqls(judge):
    columns = "oid, typname, format_type(oid, NULL), typlen, typcategory, typarray, typelem"
    actual = judge.execute(f"SELECT {columns} FROM pg_type WHERE oid = ANY(%s)", [[row.oid for row in PG_TYPES]])
    assert sorted(actual) == sorted(tuple(vars(row).values()) for row in PG_TYPES)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.duckdb_type)
def test_values_and_arrays_are_postgresqls_bytes(judge, sample):
    @examples(12)
    @given(sample.lists(), st.booleans())
    def check(texts, binary):
        theirs = [sample.for_postgres(text) for text in texts]
        assert ask(judge, f"SELECT unnest(%s::text[])::{sample.postgres_type}", [theirs], binary) == (
            wire_type(sample.duckdb_type),
            cells(sample.duckdb_type, texts, binary),
        )
        prefixes = f"SELECT ($1::VARCHAR[])[:range]::{sample.duckdb_type}[] FROM range({FEW_ROWS + 1})"
        types, batch = query(prefixes, [texts])
        prefix = "ARRAY(SELECT unnest(%s::text[]) LIMIT n)"
        prefixes = f"SELECT {prefix}::{sample.postgres_type}[] FROM generate_series(0, {FEW_ROWS}) n"
        ours = [row[0] for row in encode_both_ways(types, batch, binary)]
        assert ask(judge, prefixes, [theirs], binary) == (wire_type(types[0]), ours)

    check()


@pytest.mark.parametrize(
    ("duckdb_type", "postgres_type", "layout", "bits"), [("FLOAT", "float4", "f", 24), ("DOUBLE", "float8", "d", 53)]
)
def test_floats_of_every_magnitude_print_as_in_postgresql(judge, duckdb_type, postgres_type, layout, bits):
    chance = random.Random(1)
    values = [struct.unpack(layout, chance.randbytes(struct.calcsize(layout)))[0] for _ in range(3000)]
    values += [chance.uniform(-1, 1) * 2**power for power in range(-30, bits + 30) for _ in range(40)]
    values += [2.0**power for power in range(-126, 128)]
    values += [float(f"{digits}e{power}") for digits in range(1, 100) for power in range(-9, 36)]
    texts = [repr(struct.unpack(layout, struct.pack(layout, value))[0]) for value in values]
    assert cells(duckdb_type, texts, False) == judged_cells(judge, postgres_type, texts, False)


@pytest.mark.parametrize(
    "zone", ["America/New_York", "europe/dublin", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Apia", "UTC+3:30"]
)
def test_zone_offsets_are_postgresqls(judge, zone):
    texts = [f"{year:04d}-{month:02d}-01 00:00:00.5+00" for year in (1, 1850, 1916, 2050, 2999) for month in (1, 7)]
    texts += ["9999-12-31 23:30:00+00", "20000-07-01 00:00:00+00", "2011-12-30 09:59:59+00", "2011-12-30 10:00:00+00"]
    texts += ["2024-03-10 06:59:59.999999+00", "2024-03-10 07:00:00+00", "2024-11-03 05:30:00+00"]
    judge.execute("SELECT set_config('TimeZone', %s, false)", [zone])
    assert cells("TIMESTAMPTZ", texts, False, zone) == judged_cells(judge, "timestamptz", texts, False)


@pytest.mark.parametrize("style", ["postgres", "postgres_verbose", "iso_8601"])
def test_intervals_print_in_each_style_as_in_postgresql(judge, style):
    seconds = (0, 1, -1, 0.000001, -1.5, 10, 60, -60, 3600, -3661.25, 100_000)
    texts = [f"{m} months {d} days {s:f} seconds" for m in (0, 1, -1, 12, -14) for d in (0, 1, -1, 20) for s in seconds]
    judge.execute(f"SET IntervalStyle = {style}")
    assert cells("INTERVAL", texts, False, interval_style=style) == judged_cells(judge, "interval", texts, False)


@pytest.mark.parametrize("digits", [0, -3, -15])
@pytest.mark.parametrize(("duckdb_type", "postgres_type"), [("FLOAT", "float4"), ("DOUBLE", "float8")])
def test_floats_are_rounded_as_extra_float_digits_asks(judge, duckdb_type, postgres_type, digits):
    texts = ["0.30000000000000004", "-0", "1e15", "123456789.123456789", "0.00001234", "NaN", "-Infinity", "100"]
    judge.execute(f"SET extra_float_digits = {digits}")
    ours = cells(duckdb_type, texts, False, extra_float_digits=digits)
    assert ours == judged_cells(judge, postgres_type, texts, False)


def options_sql(options):
    def argument(value):
        if isinstance(value, tuple):
            return f"({', '.join(value)})"
        return "" if value is True else "*" if value == "*" else sql.quote(value)

    return ", ".join(f"{name} {argument(value)}" for name, value in options.items())


@pytest.mark.parametrize(
    "options",
    [
        {"format": "text"},
        {"delimiter": "|", "null": "", "header": True},
        {"format": "csv", "header": "on"},
        {"format": "csv", "quote": "'", "escape": "\\", "null": "N", "delimiter": "."},
        {"format": "csv", "force_quote": ("a",)},
        {"format": "csv", "force_quote": "*", "header": True},
        {"format": "binary"},
    ],
    ids=str,
)
def test_copy_messages_are_postgresqls(judge, options):
    @examples(12)
    @given(st.lists(st.none() | STRINGS, min_size=1, max_size=20), st.sampled_from(["", ', 1.5::float8 AS "b,|"']))
    def check(texts, more):
        for rows in (texts, texts * (FEW_ROWS + 1)):
            types, batch = query(f"SELECT unnest($1::text[]) AS a {more}", [rows])
            encoder = CopyEncoder(batch.schema.names, types, CopyFormat.from_options(options), Style())
            ours = encoder.header() + encoder.encode(batch) + encoder.trailer()
            select = f"SELECT unnest({sql.quote(rows)}::text[]) AS a {more}"
            with judge.cursor().copy(f"COPY ({select}) TO STDOUT ({options_sql(options)})") as copy:
                assert messages(ours, b"d") == [bytes(message) for message in copy]

    check()


@pytest.mark.parametrize(
    "options",
    [
        {"format": "xml"},
        {"colour": "red"},
        {"delimiter": True},
        {"delimiter": "ab"},
        {"delimiter": "é"},
        {"delimiter": "\n"},
        {"delimiter": "n"},
        {"null": "a\rb"},
        {"null": "a\tb"},
        {"header": "match"},
        {"header": "perhaps"},
        {"quote": "'"},
        {"escape": "'"},
        {"force_quote": "*"},
        {"format": "binary", "delimiter": ","},
        {"format": "binary", "null": "x"},
        {"format": "binary", "header": True},
        {"format": "csv", "quote": ""},
        {"format": "csv", "quote": ","},
        {"format": "csv", "escape": "ab"},
        {"format": "csv", "null": '"'},
        {"format": "csv", "force_quote": "a"},
        {"format": "csv", "force_quote": ("missing",)},
        {"format": "csv", "force_null": ("a",)},
    ],
    ids=str,
)
def test_bad_copy_options_fail_as_in_postgresql(judge, options):
    with pytest.raises(psycopg.Error) as theirs:
        judge.execute(f"COPY (SELECT 1 AS a) TO STDOUT ({options_sql(options)})")
    with pytest.raises(StatementError) as ours:
        CopyEncoder(["a"], ["INTEGER"], CopyFormat.from_options(options), Style())
    assert (ours.value.sqlstate, ours.value.message) == (theirs.value.sqlstate, theirs.value.diag.message_primary)


SPELLINGS = {
    "bool": ["t", " YES ", "of", "0", "fa"],
    "int4": [" +007 ", "-2147483648"],
    "float8": [".5", "1.", "-INF", "nan", "1E-320", "-0"],
    "numeric": ["1e3", "-.50", "1.5E-7", " 00012.3400 ", "0"],
    "bytea": ["\\x00 ff", "a\\\\b\\001é", ""],
    "varbit": ["b101", "x1F"],
    "uuid": ["{A0EEBC99-9C0B4EF8-BB6D6BB9-BD380A11}", "a0eebc999c0b4ef8bb6d6bb9bd380a11"],
    "date": ["2024-1-2", "20240102", "2024/01/02", "2024-01-02 +01", "0044-03-15 BC +01", "2024-01-02T23:00Z", "epoch"],
    "time": ["1:02", "01:02:03.5+02", "12:30 AM", "1:30 pm", "23:59:60", "2024-01-02 03:04:05"],
    "timetz": ["01:02:03-0530", "01:02Z"],
    "timestamp": ["2024-01-02", "2024-01-02T03:04:05.678+09:00", "2024-01-02 24:00:00", "0044-03-15 01:00:00+01 BC"],
    "timestamptz": ["2024-01-02 03:04-8", "2024-07-02 03:04 Europe/Paris", "2024-01-02 03:04:05 UTC", "2024-01-02 +01"],
    "interval": [
        "1 day, 0:00:01",
        "-1 days +23:59:59.5",
        "@ 1 year 2 mons ago",
        "1 years -2 mons 3 days 4 hours 5 mins 6.5 secs",
        "P1Y2M3DT4H5M6.5S",
        "P-1W",
        "1.5 months",
        "1.55 years",
        "0.5 weeks",
        "1-2",
        "3 4:05:06",
        "90",
        "1h 30m",
        "2 centuries 3 ms",
    ],
    "_text": ['{ a b , "c,d" ,NULL,"NULL",\\"x, nUll,\\NULL,""}', "{}", " { } ", "[1:2]={a,b}"],
}


@pytest.mark.parametrize(("typname", "text"), [(name, text) for name in SPELLINGS for text in SPELLINGS[name]])
def test_parameter_text_means_what_it_does_in_postgresql(judge, typname, text):
    parameter = decode_parameter(text.encode(), False, PG_TYPES_BY_NAME[typname].oid, None)
    types, batch = query(f"SELECT CAST($1 AS {parameter.type}) FROM range({FEW_ROWS + 1})", [parameter.value])
    assert encode_both_ways(types, batch, False)[0] == judged_cells(judge, typname, [text], False)
