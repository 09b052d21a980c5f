"""Each format's writer, on batches from a real DuckDB."""

import csv
import io
import json
import re
import zipfile
from contextlib import ExitStack, closing
from datetime import datetime, time
from types import SimpleNamespace
from xml.etree import ElementTree

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import Column
from server.engine.duck.cursor import Cursor, deserialize, serialize
from server.formats import workbook
from server.formats.arrow_columns import without_leftovers
from server.formats.writer import CHUNK_BYTES, ResultFormat, Sink, in_chunks
from server.formats.writers import writer_for
from server.ipc.requests import ArrowRows, Fetch
from server.pgtypes.arrow_buffers import storage
from server.pgtypes.codec import Style
from server.pgtypes.codecs import item_codec
from server.pgtypes.copy_out import CopyEncoder, CopyFormat
from server.pgtypes.duck_type import parse_type
from tests.support.sampling import examples
from tests.support.type_samples import SAMPLES, column_of, messages, query

STYLE = Style("America/St_Johns", allows_nul=True)


def written(name, types, batch, scratch=None, **options):
    output, columns = io.BytesIO(), list(map(Column, batch.schema.names, types))
    sink = Sink(output.write, scratch=scratch)
    with closing(writer_for(columns, ResultFormat(name, **options), STYLE, sink)) as writer:
        for part in in_chunks(batch):
            writer.write(part)
        writer.finish()
    return output.getvalue()


def table_of(name, types, batch):
    data = pa.BufferReader(written(name, types, batch))
    return pa.ipc.open_stream(data).read_all() if name == "arrow" else pq.ParquetFile(data).read()


def csv_rows(sql, **options):
    return list(csv.reader(io.StringIO(written("csv", *query(sql), **options).decode(), newline="")))


def sheet_of(sql, scratch):
    return openpyxl.load_workbook(io.BytesIO(written("xlsx", *query(sql), scratch))).active


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.duckdb_type)
@examples(12)
@given(data=st.data())
@pytest.mark.slow
def test_each_type_is_exact_in_each_format(sample, data):
    types, batch = column_of(sample.duckdb_type, data.draw(sample.lists()))
    codec = item_codec(parse_type(types[0]), STYLE)
    values = codec.values(storage(batch.column(0)))
    lines = written("json", types, batch).split(b"\n")[1:-1]
    assert [line.lstrip(b",") for line in lines] == [
        b"[%b]" % (b"null" if v is None else codec.json(v)) for v in values
    ]
    texts = [[None if value is None else codec.text(value).decode()] for value in values]
    assert json.loads(written("json", types, batch, as_text=True) + b"]}")["rows"] == texts
    copy = CopyEncoder(batch.schema.names, types, CopyFormat.from_options({"format": "csv", "header": True}), STYLE)
    assert written("csv", types, batch) == b"".join(messages(copy.header() + bytes(copy.encode(batch)), b"d"))
    assert written("json", types, without_leftovers(batch)) == written("json", types, batch)
    for name in ("arrow", "parquet"):
        try:
            column = storage(table_of(name, types, batch).column(0).combine_chunks())
        except StatementError as error:
            limit = 10**38 if "HUGEINT" in types[0] else 2**63 // 1000
            assert error.sqlstate == "22003"
            assert any(abs(v if isinstance(v, int) else v[2]) >= limit for v in values if v is not None)
            continue
        if pa.types.is_string(column.type):
            assert [[text] for text in column.to_pylist()] == texts
        else:
            read = item_codec(parse_type("TIMESTAMP_MS"), STYLE) if column.type == pa.timestamp("ms") else codec
            assert [[None if v is None else read.text(v).decode()] for v in read.values(column)] == texts


NESTED = {
    "[1, NULL]": [1, None],
    "[[true], NULL, []]": [[True], None, []],
    "[1, 2]::INT[2]": [1, 2],
    "{'a': 'x'::ENUM('x', 'y'), 'b': [{'c': 1::HUGEINT}]}": {"a": "x", "b": [{"c": 1}]},
    "MAP {'k': [1]}": [("k", [1])],
    "(1, 'a')": {"element1": 1, "element2": "a"},
    "union_value(n := 1)::UNION(n INT, s TEXT)": '{"n":1}',
    "[union_value(n := 1)::UNION(n INT, s TEXT), NULL]": ['{"n":1}', None],
    "{'a': 1}::VARIANT": '{"a":1}',
    "['{}'::JSON]": ["{}"],
    "{'a': []::JSON[], 'b': []::UUID[]}": {"a": [], "b": []},
    "'POINT (1 2)'::GEOMETRY": "POINT (1 2)",
    "[NULL]": [None],
    "[]": [],
    "NULL": None,
}


@pytest.mark.parametrize("name", ["arrow", "parquet"])
def test_nested_values_keep_their_shape(name):
    for sql, value in NESTED.items():
        types, batch = query(f"SELECT unnest([{sql}, NULL, {sql}, NULL, {sql}]) AS v")
        table = table_of(name, types, batch.slice(1, 3))
        table.validate(full=True)
        assert table["v"].to_pylist() == [None, value, None], sql
        assert table_of(name, types, batch.slice(0, 0)).schema == table.schema


def test_nested_values_for_another_engine_keep_their_types():
    others = ("union_value(s := 'a')::UNION(n INT, s TEXT)", "[{'a': [1]::INT[1]}, NULL]", "'1'::BIT", "1::BIGNUM")
    for sql in (*NESTED, *others):
        types, batch = query(f"SELECT unnest([{sql}, NULL, {sql}, NULL, {sql}]) AS v")
        for part in (batch, batch.slice(1, 3), batch.slice(0, 0)):
            sent = deserialize(serialize(without_leftovers(part)))
            assert sent.schema.equals(batch.schema, check_metadata=True)
            assert written("json", types, sent) == written("json", types, part), sql


def test_arrow_has_no_bytes_but_those_of_the_values():
    """The two batches differ under their NULLs, outside their slices, and in their dictionaries and metadata."""

    def batch_with(secret):
        texts, numbers = pa.array([str(secret), "a", str(secret), str(secret)]), pa.array([secret, 1, secret, secret])
        flags, decimals = pa.array([secret > 7, True, secret > 7, secret > 7]), numbers.cast(pa.decimal128(38, 0))
        intervals = pa.array([(n, n, 1000 * n) for n in numbers.to_pylist()], pa.month_day_nano_interval())
        absent, bounds = pa.array([False, False, True, False]), pa.array([0, 1, 2, 3, 4], pa.int32())

        def nulled(array):
            return pa.Array.from_buffers(array.type, 4, [pa.py_buffer(b"\x0b"), *array.buffers()[1:]])

        columns = {
            "BIGINT": nulled(numbers),
            "BOOLEAN": nulled(flags),
            "DECIMAL(38,0)": nulled(decimals),
            "HUGEINT": nulled(decimals),
            "INTERVAL": nulled(intervals),
            "VARCHAR": nulled(texts),
            "BLOB": nulled(texts.cast(pa.binary())),
            "ENUM('a')": nulled(texts).dictionary_encode(),
            "BIGINT[]": pa.ListArray.from_arrays(bounds, numbers, mask=absent),
            "BIGINT[1]": pa.FixedSizeListArray.from_arrays(numbers, 1, mask=absent),
            "STRUCT(n BIGINT, t VARCHAR)": pa.StructArray.from_arrays([numbers, texts], ["n", "t"], mask=absent),
            "MAP(VARCHAR, BIGINT)": pa.MapArray.from_arrays(bounds, texts, numbers, mask=absent),
            "INTEGER": pa.array([secret, 1, 1, secret], pa.int32()),
        }
        return list(columns), pa.record_batch(columns, metadata={"secret": str(secret)})

    for name in ("arrow", "parquet"):
        for start, count in ((1, 2), (1, 1)):
            one, other = (written(name, t, batch.slice(start, count)) for t, batch in map(batch_with, (7, 987654)))
            assert one == other

    def for_an_engine(secret):
        """A secure view has no enum, and DuckDB puts no value in the metadata."""
        batch = batch_with(secret)[1].drop_columns("ENUM('a')").replace_schema_metadata()
        members = [pa.array([secret] * 4), pa.array([secret, 1, None, secret])]
        unions = pa.UnionArray.from_sparse(pa.array([0, 1, 1, 0], pa.int8()), members)
        return bytes(serialize(without_leftovers(batch.append_column("u", unions).slice(1, 2))))

    assert for_an_engine(7) == for_an_engine(987654)


def test_rows_for_another_engine_lack_the_value_that_a_mask_made_null():
    values = pa.array([0, 987654321, 2, 987654321]).buffers()[1]
    batch = pa.record_batch({"v": pa.Array.from_buffers(pa.int64(), 4, [pa.py_buffer(b"\x05"), values])})
    secret, sent = (987654321).to_bytes(4, "little"), io.BytesIO()
    cursor = Cursor([Column("v", "BIGINT")], iter([batch]), ExitStack())
    cursor.fetch(Fetch(0, 0, ArrowRows()), SimpleNamespace(style=STYLE, max_rows=4), Sink(sent.write))
    assert secret not in sent.getvalue() and deserialize(sent.getvalue())["v"].to_pylist() == [0, None, 2, None]


@pytest.mark.parametrize(
    "output", [ResultFormat("xlsx"), ResultFormat("parquet"), CopyFormat.from_options({"format": "parquet"})]
)
def test_file_that_is_sent_after_its_last_row_obeys_an_edit_of_the_policy(output):
    def refuse(session):
        raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, "a macro was edited")

    def batches():
        yield pa.record_batch({"v": [1]})
        cursor.confirm = refuse

    cursor, sent = Cursor([Column("v", "BIGINT")], batches(), ExitStack()), []
    with pytest.raises(StatementError, match="a macro was edited"):
        cursor.fetch(Fetch(0, 0, output), SimpleNamespace(style=STYLE, max_rows=4), Sink(sent.append))
    assert sent == []


def test_infinite_moments_are_the_numbers_that_duckdb_writes_and_reads_back(tmp_path):
    kinds = ("DATE", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS")
    sql = f"SELECT {', '.join(f'v::{kind}' for kind in kinds)} FROM (VALUES ('infinity'), ('-infinity')) t(v)"
    (file := tmp_path / "result.parquet").write_bytes(written("parquet", *query(sql)))
    with duckdb.connect() as duck:
        for read in (duck.from_arrow(table_of("arrow", *query(sql))), duck.read_parquet(str(file))):
            assert read.project("COLUMNS(*)::TEXT").fetchall() == [("infinity",) * 6, ("-infinity",) * 6]


def test_names_are_made_distinct_only_where_a_reader_needs_it():
    types, batch = query("SELECT 1, 2, 3, 4")
    batch = batch.rename_columns(["a", "A", "a_1", "a"])
    assert table_of("arrow", types, batch).schema.names == ["a", "A", "a_1", "a"]
    assert table_of("parquet", types, batch).schema.names == ["a", "A_2", "a_1", "a_3"]
    assert messages(written("json lines", types, batch), b"d") == [b'{"a":1,"A_2":2,"a_1":3,"a_3":4}\n']


def test_wide_rows_are_cut_into_small_chunks():
    _, batch = query("SELECT repeat('x', 10000) FROM range(1000)")
    parts = list(in_chunks(batch))
    assert sum(map(len, parts)) == 1000 and max(part.nbytes for part in parts) < CHUNK_BYTES


RUN_OR_CHANGED = (
    *("=1+1", "+1", "-a", "@a", " =a", "\ta", "\ra", "\uff1da", "'a", "#N/A", "007", "1E5", "1234567890123456789"),
    *("1/2", "2024-01-02", "12:30 PM", "MARCH1", "2-Sep", "50%", "$5", "(5)", "1,000", "TRUE"),
)
LEFT_ALONE = ("a=b", "Maria", "May", "12 Main St", "a@example.com", "A1", "é", "")


def test_csv_for_a_spreadsheet_marks_what_would_be_run_or_changed():
    texts = (*RUN_OR_CHANGED, *LEFT_ALONE)
    sql = f'SELECT unnest([{", ".join(f"$${text}$$" if "$" not in text else repr(text) for text in texts)}]) AS "=a"'
    assert csv_rows(sql) == [[text] for text in ("=a", *texts)]
    marked = ("\ufeff'=a", *(f"'{text}" for text in RUN_OR_CHANGED), *LEFT_ALONE)
    assert csv_rows(sql, for_spreadsheet=True) == [[text] for text in marked]
    sql = "SELECT -5, 1.500000000000000000, 9007199254740993, 0.1234567890123456, '-inf'::FLOAT, DATE '2024-01-02'"
    expected = ["-5", "1.500000000000000000", "'9007199254740993", "'0.1234567890123456", "'-Infinity", "2024-01-02"]
    assert csv_rows(sql, for_spreadsheet=True)[1] == expected


def test_csv_for_a_spreadsheet_has_no_formula_wherever_lines_are_split():
    """Where the decimal mark is a comma, a spreadsheet splits at semicolons, and so heeds no quote after a comma."""
    texts = ["a;=1+1", "a;; +1;@b", "a\t-1", "a\r\n=1", 'a;"=1"', "\t=1", "a; b=1"]
    types, batch = query('SELECT 1 AS "n;=1", unnest($1::TEXT[]) AS t', [texts])
    text = written("csv", types, batch, for_spreadsheet=True).decode()
    for delimiter in ",;\t":
        cells = [cell for line in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) for cell in line]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert "1,a;'=1+1\n" in text and "1,a; b=1\n" in text


def test_workbook_has_types_where_they_are_exact_and_text_elsewhere(tmp_path):
    values = {
        "true": True,
        "-999999999999999": -999999999999999,
        "9007199254740993": "9007199254740993",
        "12.50": 12.5,
        "0.1234567890123456": "0.1234567890123456",
        "0.1::DOUBLE + 0.2::DOUBLE": 0.30000000000000004,
        "'nan'::DOUBLE": "NaN",
        "DATE '2024-02-29'": datetime(2024, 2, 29),
        "DATE '1900-02-28'": "1900-02-28",
        "DATE '2024-01-02 (BC)'": "2024-01-02 BC",
        "TIME '01:02:03'": time(1, 2, 3),
        "TIME '24:00:00'": "24:00:00",
        "TIMESTAMP '9999-12-31 03:04:05.678'": datetime(9999, 12, 31, 3, 4, 5, 678000),
        "TIMESTAMP '2024-01-02 03:04:05.6789'": "2024-01-02 03:04:05.6789",
        "[1, 2]": "{1,2}",
        "NULL": None,
        "TIMESTAMPTZ '2024-01-02 12:00:00Z'": datetime(2024, 1, 2, 8, 30),
    }
    cells = sheet_of(f"SELECT {', '.join(values)}", tmp_path)[2]
    assert [(type(cell.value), cell.value) for cell in cells] == [(type(value), value) for value in values.values()]
    assert cells[-1].number_format == 'yyyy-mm-dd hh:mm:ss"-03:30"'
    assert not list(tmp_path.iterdir())


def test_text_in_a_workbook_stays_text(tmp_path):
    texts = [*RUN_OR_CHANGED, "{=1}", "http://example.com", "<r>&</r>", " a\n", "\0\x1b\r\uffff", "_x0041_x0042_"]
    types, batch = query('SELECT unnest($1::TEXT[]) AS "=a"', [texts])
    sheet = zipfile.ZipFile(io.BytesIO(written("xlsx", types, batch, tmp_path))).read("xl/worksheets/sheet1.xml")
    cells = ElementTree.fromstring(sheet).findall(".//{*}c")
    assert {cell.get("t") for cell in cells} == {"inlineStr"}
    stored = ["".join(cell.itertext()) for cell in cells]
    assert [re.sub("_x([0-9A-F]{4})_", lambda match: chr(int(match[1], 16)), text) for text in stored] == ["=a", *texts]


def test_result_beyond_a_sheet_is_refused_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_MAX_ROWS", 1000)
    monkeypatch.setattr(workbook, "_MAX_COLUMNS", 2)
    monkeypatch.setattr(workbook, "_MAX_SHEET_BYTES", 100_000)
    assert sheet_of("FROM range(1000)", tmp_path).max_row == 1001
    assert len(sheet_of("SELECT repeat('x', 32767)", tmp_path)["A2"].value) == 32767
    for sql, fault in {
        "FROM range(1001)": "1,000 rows",
        "SELECT 1, 2, 3": "2 columns",
        "SELECT repeat('😀', 16384)": "32,767 characters",
        "SELECT repeat('x', 1000) FROM range(200)": "GiB",
    }.items():
        with pytest.raises(StatementError, match=fault):
            sheet_of(sql, tmp_path)
    assert not list(tmp_path.iterdir())
