import json
import pickle
import struct
from datetime import UTC, timedelta
from decimal import Decimal

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.adapt import PyFormat, Transformer

from catalog.errors import StatementError
from server.pgtypes.codec import Style
from server.pgtypes.encoder import RowEncoder
from server.pgtypes.mapping import PG_TYPES, PG_TYPES_BY_NAME, wire_type
from server.pgtypes.parameters import Parameter, declared_type, decode_parameter
from tests.support.sampling import examples
from tests.support.type_samples import SAMPLES, STRINGS, cells, data_rows, database, query


def placeholder(parameter):
    return f"CAST($1 AS {parameter.type})" if parameter.type else "$1"


def evaluate(parameter, expression="{}"):
    return database().execute("SELECT " + expression.format(placeholder(parameter)), [parameter.value]).fetchall()[0][0]


def decode(typname, data, inferred=None):
    oid = PG_TYPES_BY_NAME[typname].oid if typname else 0
    binary = isinstance(data, bytes)
    return decode_parameter(data if binary else data.encode(), binary, oid, inferred)


def only_cell(types, batch, binary):
    return data_rows(RowEncoder(types, [binary], Style()).encode(batch))[0][0]


def sent_back(parameter, duckdb_type, binary):
    return only_cell(*query(f"SELECT {placeholder(parameter)}::{duckdb_type}", [parameter.value]), binary)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.duckdb_type)
@examples(8)
@given(data=st.data())
def test_a_result_sent_back_as_a_parameter_is_the_same_value(sample, data):
    texts, binary, declared = data.draw(st.tuples(sample.lists(), st.booleans(), st.booleans()))
    array_type = sample.duckdb_type + "[]"
    array = only_cell(*query(f"SELECT $1::VARCHAR[]::{array_type}", [texts]), binary)
    for duckdb_type, cell in [(sample.duckdb_type, cells(sample.duckdb_type, texts, binary)[0]), (array_type, array)]:
        # DuckDB has no cast from DECIMAL to BIGNUM, so a numeric gets there only if that type is inferred.
        inferred = None if declared and sample.duckdb_type != "BIGNUM" else duckdb_type
        oid = wire_type(duckdb_type).oid if declared else 0
        parameter = decode_parameter(cell, binary, oid, inferred)
        assert sent_back(parameter, duckdb_type, binary) == cell


SCALARS = [
    st.booleans(),
    st.integers(-(10**37), 10**37),
    st.floats(allow_nan=False),
    st.builds("{}e{}".format, st.integers(-(10**15), 10**15), st.integers(-20, 20)).map(Decimal),
    st.binary(),
    st.uuids(),
    st.dates(),
    st.times(),
    st.datetimes(),
    st.datetimes(timezones=st.just(UTC)).filter(lambda moment: 1 < moment.year < 9999),
    st.timedeltas(timedelta(-(10**6)), timedelta(10**6)),
]


@examples(150)
@given(
    st.one_of(*SCALARS, STRINGS, st.lists(st.lists(st.integers(0, 9), min_size=2, max_size=2), min_size=1)),
    st.sampled_from([PyFormat.TEXT, PyFormat.BINARY]),
)
def test_what_psycopg_sends_reaches_duckdb_unchanged(value, style):
    # Without a connection, psycopg escapes bytes as for a literal.
    dumper = Transformer().get_dumper(value, PyFormat.BINARY if isinstance(value, bytes) else style)
    parameter = decode_parameter(bytes(dumper.dump(value)), dumper.format == psycopg.pq.Format.BINARY, dumper.oid, None)
    assert evaluate(pickle.loads(pickle.dumps(parameter))) == value


@pytest.mark.parametrize(
    "expression",
    [
        "{'a b': $1, 'it''s': [$1, NULL], 'n': 12345678901234567890.123456789}",
        "MAP {$1: {'raw': encode($1), 'day': DATE '0044-03-15 (BC)', 'x': 'nan'::DOUBLE, 'yes': true}}",
        "[[$1], NULL, []]",
        "MAP {[$1]: INTERVAL '-1 month 2 days'}",
        "(1, {'document': to_json({'k': [$1]})})",
    ],
)
@examples(15)
@given(text=STRINGS)
def test_json_goes_into_nested_types(expression, text):
    types, batch = query("SELECT " + expression.replace("$1", "$1::VARCHAR"), [text])
    document = only_cell(types, batch, False)
    parameter = decode_parameter(document, False, 0, types[0])
    arrived = only_cell(*query(f"SELECT {placeholder(parameter)}", [parameter.value]), False)
    assert json.loads(arrived, parse_float=str) == json.loads(document, parse_float=str)


def test_json_goes_into_unions_and_variants():
    union = "UNION(s VARCHAR, n INTEGER)"
    assert sent_back(decode(None, '{"n": 1}', union), union, False) == b'{"n":1}'
    assert sent_back(decode(None, '{"n": [1]}', "VARIANT"), "VARIANT", False) == b'{"n":[1]}'


def test_untyped_text_stays_text():
    assert decode(None, "may") == Parameter("may", None)
    assert decode_parameter(None, False, 0, None) == Parameter(None, None)
    assert decode_parameter(b"10.0.0.1", False, 869, None) == Parameter("10.0.0.1", None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.50", "DECIMAL(3,2)"),
        ("-0.001", "DECIMAL(4,3)"),
        ("1e5", "DECIMAL(6,0)"),
        ("1." + "0" * 50, "DECIMAL(38,37)"),
        ("1" + "0" * 38, "HUGEINT"),
        ("1e60", "BIGNUM"),
        ("NaN", "DOUBLE"),
        ("-inf", "DOUBLE"),
    ],
)
def test_numeric_gets_a_type_that_fits(text, expected):
    parameter = decode("numeric", text)
    assert parameter.type == expected
    arrived = Decimal(evaluate(parameter, "{}::VARCHAR"))
    assert arrived.is_nan() if text == "NaN" else arrived == Decimal(text)


@pytest.mark.parametrize(
    ("text", "inferred", "comparison"),
    [
        ("1.005", "DECIMAL(10,2)", "{} < 1.01::DECIMAL(10,2)"),
        ("300", "TINYINT", "{} > 127::TINYINT"),
        ("-1", "UBIGINT", "{} < 0::UBIGINT"),
        ("1.5", "HUGEINT", "{} < 2::HUGEINT"),
        ("2020-01-01 00:00:00.7", "TIMESTAMP_S", "{} < '2020-01-01 00:00:01'::TIMESTAMP_S"),
        ("2020-01-01 00:00:00.000000001", "TIMESTAMP_NS", "{} > '2020-01-01'::TIMESTAMP_NS"),
    ],
)
def test_a_value_is_not_squeezed_into_the_inferred_type(text, inferred, comparison):
    assert evaluate(decode(None, text, inferred), comparison) is True


def test_a_declared_type_wins_over_the_inferred_one():
    assert decode("int8", struct.pack("!q", 7), "VARCHAR") == Parameter(7, "BIGINT")
    assert decode("text", "007", "INTEGER") == Parameter("007", "VARCHAR")


def test_a_list_can_be_written_as_json():
    assert evaluate(decode(None, '["a,b", null]', "VARCHAR[]")) == ["a,b", None]


def test_a_nested_list_can_be_written_as_an_array():
    assert evaluate(decode(None, "{{1,2},{NULL}}", "INTEGER[][]")) == [[1, 2], [None]]
    assert evaluate(decode(None, r'{"{\"a\": 1}",NULL}', "STRUCT(a INTEGER)[]")) == [{"a": 1}, None]


@pytest.mark.parametrize("inferred", ["UBIGINT", "HUGEINT", "BIGNUM"])
def test_a_whole_numeric_takes_the_inferred_integer_type(inferred):
    parameter = decode("numeric", "12.00", inferred)
    assert (parameter.type, evaluate(parameter, "{}::VARCHAR")) == (inferred, "12")


def test_the_cast_holds_no_text_of_the_inferred_type_but_quoted_names():
    assert decode(None, "{a}", "ENUM('a', 'b'')')[]").type == "VARCHAR[]"
    assert decode(None, "x", "INTEGER); SELECT (1").type is None
    assert decode(None, "{}", 'STRUCT("a"") --" INTEGER)').type == 'STRUCT("a"") --" INTEGER)'
    assert decode(None, "{}", "STRUCT(a mood)").type == "JSON"


def test_declared_types_are_duckdbs():
    assert [declared_type(oid) for oid in (0, 705, 999_999, 23, 1009)] == [None, None, None, "INTEGER", "VARCHAR[]"]
    for row in PG_TYPES:
        parameter = decode_parameter(None, True, row.oid, None)
        assert parameter == Parameter(None, declared_type(row.oid))
        assert evaluate(parameter) is None


@pytest.mark.parametrize(
    ("typname", "data", "inferred", "sqlstate"),
    [
        ("bool", "o", None, "22P02"),
        ("int4", "1_000", None, "22P02"),
        ("int4", "", None, "22P02"),
        ("int2", "32768", None, "22003"),
        ("int8", "9" * 5000, None, "22003"),
        ("int4", b"\0\0", None, "22P03"),
        ("float4", "1e39", None, "22003"),
        ("float8", "1e-999", None, "22003"),
        ("numeric", "1e1000", None, "22003"),
        ("numeric", "0e-1000", None, "22003"),
        ("numeric", struct.pack("!5H", 1, 1000, 0, 0, 1), None, "22003"),
        ("numeric", "0." + "1" * 39, None, "22003"),
        ("numeric", struct.pack("!5H", 1, 0, 0, 0, 10_000), None, "22P03"),
        ("text", b"\xff", None, "22021"),
        ("json", "{", None, "22P02"),
        ("json", "[" * 100_000, None, "22P02"),
        ("jsonb", b"{}", None, "22P03"),
        ("bytea", "\\x0", None, "22P02"),
        ("bytea", "\\9", None, "22P02"),
        ("varbit", "", None, "22003"),
        ("uuid", b"short", None, "22P03"),
        ("date", "2023-02-29", None, "22008"),
        ("date", "10:00", None, "22007"),
        ("date", struct.pack("!i", 2**31 - 2), None, "22008"),
        ("time", "24:00:01", None, "22008"),
        ("timestamp", struct.pack("!q", 2**63 - 2), None, "22008"),
        ("timestamptz", "2024-01-01 00:00+17", None, "22009"),
        ("interval", "1 fortnight", None, "22007"),
        ("interval", "1 day 2 days", None, "22007"),
        ("interval", "9999999999 days", None, "22015"),
        ("_int4", "{1,}", None, "22P02"),
        ("_int4", "{1},{2}", None, "22P02"),
        ("_int4", "{1,{2}}", None, "22P02"),
        ("_int4", "{" * 7 + "}" * 7, None, "22P02"),
        ("_int4", struct.pack("!5i", 1, 0, 23, 2**31 - 1, 1), None, "22P03"),
        ("_int4", struct.pack("!7i", 1, 0, 700, 1, 1, 4, 0), None, "22P03"),
        (None, '{"b": 1}', "STRUCT(a INTEGER)", "22P02"),
        (None, '{"a": [1]}', "STRUCT(a INTEGER)", "22P02"),
        (None, '{"a": "\\ud800"}', "STRUCT(a VARCHAR)", "22021"),
        ("int2vector", b"\0", None, "0A000"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_bad_input_gets_its_sqlstate(typname, data, inferred, sqlstate):
    with pytest.raises(StatementError) as caught:
        decode(typname, data, inferred)
    assert caught.value.sqlstate == sqlstate


def test_an_error_does_not_quote_the_value():
    with pytest.raises(StatementError) as caught:
        decode("int4", "hunter2")
    assert "hunter2" not in repr(caught.value)


@examples(100)
@given(st.binary(max_size=24) | st.text('0123456789 -+:.eT{}[]",\\', max_size=12).map(str.encode), st.booleans())
def test_any_input_gives_a_parameter_or_a_statement_error(data, binary):
    for row in PG_TYPES:
        try:
            assert isinstance(decode_parameter(data, binary, row.oid, None), Parameter)
        except StatementError as error:
            assert error.sqlstate.startswith(("22", "0A"))
