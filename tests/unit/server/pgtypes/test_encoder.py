import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.adapt import Transformer

from catalog.errors import StatementError
from policy.postgres.time_input.zones import FULL_NAMES
from server.pgtypes.codec import Style
from server.pgtypes.copy_out import CopyEncoder, CopyFormat
from server.pgtypes.encoder import FEW_ROWS, RowEncoder
from server.pgtypes.mapping import wire_type
from server.pgtypes.rows import rows_from_batch
from server.pgtypes.zones import duckdb_zone_name
from tests.support.sampling import examples
from tests.support.type_samples import STRINGS, cells, data_rows, encode_both_ways, query

MANY = FEW_ROWS + 1


def load(duckdb_type, cell, binary):
    loader = Transformer().get_loader(wire_type(duckdb_type).oid, psycopg.pq.Format(binary))
    return None if cell is None else loader.load(cell)


def text_of(expression, time_zone="UTC"):
    return encode_both_ways(*query(f"SELECT {expression} FROM range({MANY})"), False, time_zone)[0][0].decode()


@pytest.mark.parametrize(
    ("duckdb_type", "values", "formats"),
    [
        ("BOOLEAN", st.booleans(), [False, True]),
        ("UINTEGER", st.integers(0, 2**32 - 1), [False, True]),
        ("HUGEINT", st.integers(-(2**127), 2**127 - 1), [False, True]),
        ("DECIMAL(20,5)", st.integers(-(10**19), 10**19).map(lambda digits: Decimal(digits) / 10**5), [False, True]),
        ("DOUBLE", st.floats(allow_nan=False), [False, True]),
        ("VARCHAR", STRINGS, [False, True]),
        ("BLOB", st.binary(), [False, True]),
        ("UUID", st.uuids(), [False, True]),
        ("DATE", st.dates(), [False, True]),
        ("TIME", st.times(), [False, True]),
        ("TIMESTAMP", st.datetimes(), [False, True]),
        ("TIMESTAMPTZ", st.datetimes(timezones=st.just(UTC)), [False, True]),
        # Without a connection, psycopg does not know the IntervalStyle.
        ("INTERVAL", st.timedeltas(timedelta(-(10**6)), timedelta(10**6)), [True]),
        ("VARCHAR[]", st.lists(st.none() | STRINGS, max_size=4), [False, True]),
        ("DATE[2]", st.lists(st.none() | st.dates(), min_size=2, max_size=2), [False, True]),
        ("INTEGER[][]", st.lists(st.none() | st.lists(st.integers(0, 9), max_size=3), max_size=3), [False, True]),
        ("STRUCT(a VARCHAR)[]", st.lists(st.fixed_dictionaries({"a": st.none() | STRINGS}), max_size=3), [False, True]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@examples(10)
@given(data=st.data())
def test_psycopg_reads_back_what_went_into_duckdb(duckdb_type, values, formats, data):
    originals = data.draw(st.lists(st.none() | values, min_size=1, max_size=6))
    items = ", ".join([f"CAST(? AS {duckdb_type})"] * len(originals))
    types, batch = query(f"SELECT [{items}][range % {len(originals)} + 1] FROM range({MANY})", originals)
    for binary in formats:
        rows = encode_both_ways(types, batch, binary)[: len(originals)]
        assert [load(types[0], cell, binary) for (cell,) in rows] == originals


def test_every_duckdb_type_is_encoded_alike_in_large_and_small_batches():
    types, batch = query(f"SELECT every.* FROM test_all_types() every, range({MANY // 2}) ORDER BY range")
    rows = encode_both_ways(types, batch.slice(3), False, "Asia/Kolkata", allows_nul=True)
    assert rows[2] == [None] * len(types)
    for duckdb_type, cell in zip(types, rows[1], strict=True):
        assert cell is not None
        if wire_type(duckdb_type).oid == 114:
            assert isinstance(json.loads(cell, parse_constant=pytest.fail), list | dict)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1e23::DOUBLE", "9.999999999999999e+22"),
        ("1e15::DOUBLE", "1e+15"),
        ("123456789012.5::DOUBLE", "123456789012.5"),
        ("-0.00001::DOUBLE", "-1e-05"),
        ("1234567::FLOAT", "1.234567e+06"),
        ("'-inf'::FLOAT", "-Infinity"),
        ("-0.05::DECIMAL(10,2)", "-0.05"),
        ("0::DECIMAL(38,20)", "0.00000000000000000000"),
        ("('1' || repeat('0', 5000))::BIGNUM", "1" + "0" * 5000),
        ("DATE '0044-03-15 (BC)'", "0044-03-15 BC"),
        ("TIMESTAMPTZ '0044-03-15 (BC) 12:00:00+00'", "0044-03-15 12:00:00+00 BC"),
        ("'2020-01-01 00:00:00.1234565'::TIMESTAMP_NS", "2020-01-01 00:00:00.123457"),
        ("INTERVAL '-14 months 3 days -1 second'", "-1 years -2 mons +3 days -00:00:01"),
        ("INTERVAL '3000000 hours'", "3000000:00:00"),
        ("['a,b', '', NULL, 'null', 'q\"\\']", '{"a,b","",NULL,"null","q\\"\\\\"}'),
        ("[]", "{}"),
        ("{'a\"': 'nan'::DOUBLE, 'b': 1.50, 'c': '[1]'::JSON, 'd': true}", '{"a\\"":"NaN","b":1.50,"c":[1],"d":true}'),
        ("{'at': TIMESTAMPTZ '2020-01-01 00:00:00+00'}", '{"at":"2020-01-01T00:00:00+00:00"}'),
        ("MAP {1: 'a'::BLOB, 2: NULL}", '{"1":"\\\\x61","2":null}'),
        ("(1, 'a')", '[1,"a"]'),
        ("[union_value(n := 1)::UNION(s VARCHAR, n INTEGER), union_value(s := 'x')]", '[{"n":1},{"s":"x"}]'),
        ("[{'n': 'inf'::DOUBLE, 's': 'NaN'}::VARIANT, NULL]", '[{"n":"Infinity","s":"NaN"},null]'),
        ("['POINT(1 2)'::GEOMETRY]", '{"POINT (1 2)"}'),
    ],
    ids=lambda value: value[:40],
)
def test_text_of_edge_values(expression, expected):
    assert text_of(expression) == expected


def test_timestamps_follow_the_sessions_zone_across_a_change():
    texts = ["2024-03-31 00:59:59+00", "2024-03-31 01:00:00+00", "1800-01-01 00:00:00+00", "12000-07-01 00:00:00+00"]
    assert cells("TIMESTAMPTZ", texts, False, "europe/paris") == [
        b"2024-03-31 01:59:59+01",
        b"2024-03-31 03:00:00+02",
        b"1800-01-01 00:09:21+00:09:21",
        b"12000-07-01 02:00:00+02",
    ]


@pytest.mark.parametrize("part", [0, pytest.param(1, marks=pytest.mark.slow)], ids=["some", "all"])
def test_every_zone_prints_the_time_that_duckdb_computes_with(part):
    instants = f"to_timestamp(1.74e9 + 2e6 * range) AS t FROM range({MANY})"
    with duckdb.connect(config={"threads": 1}) as duck:
        for zone in FULL_NAMES.values() if part else ["America/Vancouver", "Africa/Casablanca", "<+0530>-5:30"]:
            duck.execute(f"SET TimeZone = '{duckdb_zone_name(zone)}'")
            batch = duck.sql(f"SELECT t, t::TEXT FROM (SELECT {instants})").to_arrow_reader().read_next_batch()
            rows = encode_both_ways(["TIMESTAMP WITH TIME ZONE", "VARCHAR"], batch, False, zone)
            assert [ours for ours, _ in rows] == [theirs for _, theirs in rows], zone


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("count", [2, MANY + 1])
@pytest.mark.parametrize("value", ["t", "['a', t]"])
def test_text_with_a_nul_is_an_error_on_the_wire(value, count, binary):
    types, batch = query(f"SELECT {value} FROM (SELECT if(range = {count - 1}, chr(0), 'a') AS t FROM range({count}))")
    copy_format = CopyFormat.from_options({"format": "binary" if binary else "csv"})
    for encoder in (RowEncoder(types, [binary], Style()), CopyEncoder(["a"], types, copy_format, Style())):
        encoder.encode(batch.slice(0, count - 1))
        with pytest.raises(StatementError, match="NUL character"):
            encoder.encode(batch)
    assert "\0" in rows_from_batch(types, batch, True, Style())[-1][0]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../UTC", ""])
def test_unknown_zone_is_named(zone):
    with pytest.raises(StatementError, match=f'time zone "{zone}" not recognized'):
        RowEncoder(["TIMESTAMP WITH TIME ZONE"], [False], Style(zone))


def test_each_column_has_its_own_format():
    select = "range::INTEGER, DATE '1999-01-01', 'x', nullif(range % 2, 0), TIME '01:00', TIMESTAMP '2000-01-01'"
    types, batch = query(f"SELECT {select} FROM range({2 * MANY})")
    formats = [True, True, False, False, True, False]
    rows = data_rows(RowEncoder(types, formats, Style()).encode(batch.slice(MANY)))
    assert [list(map(load, types, row, formats)) for row in rows] == [
        [number, date(1999, 1, 1), "x", number % 2 or None, time(1), datetime(2000, 1, 1)]
        for number in range(MANY, 2 * MANY)
    ]


def test_batches_without_rows_or_columns():
    types, batch = query(f"SELECT every.* FROM test_all_types() every, range({MANY})")
    assert RowEncoder(types, [True] * len(types), Style()).encode(batch.slice(0, 0)) == b""
    assert data_rows(RowEncoder([], [], Style()).encode(batch.select([]))) == [[]] * batch.num_rows


@pytest.mark.parametrize("column", ["date", "timestamp"])
def test_a_moment_that_binary_cannot_hold_is_an_error_and_never_wraps(column):
    types, batch = query(f"SELECT {column} FROM test_all_types(), range({MANY})")
    with pytest.raises(StatementError, match=f"{column} out of range"):
        RowEncoder(types, [True], Style()).encode(batch)


def test_unknown_type_is_sent_only_if_it_is_stored_as_text():
    _, batch = query("SELECT 'a', 1")
    encoder = RowEncoder(["INET"], [False], Style())
    assert data_rows(encoder.encode(batch.select([0]))) == [[b"a"]]
    with pytest.raises(StatementError, match="values of type INET cannot be sent"):
        encoder.encode(batch.select([1]))


def test_pandas_is_never_imported(tmp_path):
    (tmp_path / "pandas.py").write_text("import os, traceback; traceback.print_stack(); os._exit(1)")
    script = """
import duckdb
from server.pgtypes.codec import Style
from server.pgtypes.copy_out import CopyEncoder, CopyFormat
from server.pgtypes.encoder import ARROW_SETTINGS, RowEncoder
from server.pgtypes.rows import batch_from_rows

connection = duckdb.connect(config=dict(ARROW_SETTINGS))
moments = "date, timestamp, timestamp_s, timestamp_ms, timestamp_tz"
relation = connection.sql(f"SELECT * EXCLUDE ({moments}), 1::VARIANT FROM test_all_types(), range(30)")
types, batch = [str(column) for column in relation.types], relation.to_arrow_reader().read_next_batch()
for binary in (False, True):
    RowEncoder(types, [binary] * len(types), Style("Europe/Paris", allows_nul=True)).encode(batch)
CopyEncoder(relation.columns, types, CopyFormat.from_options({"format": "csv"}), Style(allows_nul=True)).encode(batch)
batch_from_rows(["UUID", "STRUCT(a VARCHAR, b BOOLEAN)[]"], [[None, [{"a": "x", "b": True}]]])
"""
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    finished = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
