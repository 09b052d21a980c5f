import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.errors import StatementError
from server.pgtypes.codec import Style
from server.pgtypes.copy_out import CopyEncoder, CopyFormat
from server.pgtypes.encoder import FEW_ROWS
from tests.support.sampling import examples
from tests.support.type_samples import STRINGS, column_of, messages, query

SIGNATURE = b"PGCOPY\n\xff\r\n\0" + bytes(8)


def copy_out(types, batches, **options):
    encoder = CopyEncoder(list("abc")[: len(types)], types, CopyFormat.from_options(options), Style())
    return messages(b"".join([encoder.header(), *map(encoder.encode, batches), encoder.trailer()]), b"d")


@examples(40)
@given(
    st.lists(st.none() | STRINGS, min_size=1, max_size=10),
    st.sampled_from([{}, {"delimiter": "|"}, {"format": "csv"}, {"format": "csv", "escape": "\\", "null": "N"}]),
)
def test_large_and_small_batches_give_the_same_lines(texts, options):
    types, batch = column_of("VARCHAR", texts)
    halves = [batch.slice(0, FEW_ROWS), batch.slice(FEW_ROWS)]
    assert copy_out(types, [batch], **options) == copy_out(types, halves, **options)


@examples(20)
@given(st.lists(STRINGS, min_size=1, max_size=10))
def test_csv_reads_back(texts):
    types, batch = column_of("VARCHAR", texts)
    lines = b"".join(copy_out(types, [batch], format="csv", header=True)).decode()
    assert list(csv.reader(io.StringIO(lines, newline="")))[: len(texts) + 1] == [["a"], *([text] for text in texts)]


@pytest.mark.parametrize("rows", [1, FEW_ROWS + 1])
@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({}, b"\\N\t\tx\\t\\\\\n"),
        ({"format": "csv"}, b',"",x\t\\\n'),
        ({"format": "csv", "force_quote": ("A", "c")}, b',"","x\t\\"\n'),
    ],
)
def test_null_and_empty_text_differ(rows, options, line):
    types, batch = query(f"SELECT NULL, '', 'x\t\\' FROM range({rows})")
    assert copy_out(types, [batch], **options) == [line] * rows


def test_binary_signature_shares_the_first_rows_message():
    types, batch = query("SELECT 7::SMALLINT")
    row = b"\0\1\0\0\0\2\0\7"
    assert copy_out(types, [batch.slice(0, 0), batch, batch], format="binary") == [SIGNATURE + row, row, b"\xff\xff"]
    assert copy_out(types, [], format="binary") == [SIGNATURE + b"\xff\xff"]


def test_only_utf8_is_written():
    assert CopyFormat.from_options({"encoding": "utf-8"}) == CopyFormat()
    with pytest.raises(StatementError, match="encoding must be UTF8"):
        CopyFormat.from_options({"encoding": "latin1"})
