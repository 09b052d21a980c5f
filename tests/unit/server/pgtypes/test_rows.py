from datetime import UTC, date, datetime, timedelta, timezone
from uuid import UUID

import pytest

from server.pgtypes.codec import Style
from server.pgtypes.encoder import FEW_ROWS, RowEncoder
from server.pgtypes.rows import batch_from_rows, encode_rows
from tests.support.type_samples import data_rows, database, encode_both_ways

KEY = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
NOON = datetime(2024, 1, 2, 13, tzinfo=timezone(timedelta(hours=1)))
COLUMNS = [
    ("VARCHAR", "é", "é", "é".encode()),
    ("BOOLEAN", False, False, b"f"),
    ("UBIGINT", 2**64 - 1, 2**64 - 1, b"18446744073709551615"),
    ("DOUBLE", 0.5, 0.5, b"0.5"),
    ("UUID", KEY, UUID(KEY), KEY.encode()),
    ("JSON", "[1]", "[1]", b"[1]"),
    ("DATE", date(1999, 1, 1), date(1999, 1, 1), b"1999-01-01"),
    ("TIMESTAMP WITH TIME ZONE", NOON, NOON.astimezone(UTC), b"2024-01-02 12:00:00+00"),
    ("UUID[]", [KEY, None], [UUID(KEY), None], b"{%b,NULL}" % KEY.encode()),
    ("STRUCT(a BOOLEAN, b INTEGER[])[]", [{"a": True, "b": []}], [{"a": True, "b": []}], b'[{"a":true,"b":[]}]'),
]
TYPES, GIVEN, SCANNED, SENT = map(list, zip(*COLUMNS, strict=True))
NULLS = [None] * len(TYPES)


@pytest.mark.parametrize("count", [0, 1])
def test_duckdb_scans_the_declared_types(count):
    relation = database().from_arrow(batch_from_rows(TYPES, [GIVEN, NULLS] * count))
    assert [str(column) for column in relation.types] == TYPES
    assert relation.fetchall() == [tuple(SCANNED), tuple(NULLS)] * count


def test_the_encoder_takes_the_batch():
    assert encode_both_ways(TYPES, batch_from_rows(TYPES, [GIVEN, NULLS] * FEW_ROWS), False) == [SENT, NULLS] * FEW_ROWS


@pytest.mark.parametrize("is_binary", [False, True])
def test_one_row_of_text_is_sent_as_the_encoder_would(is_binary):
    types, rows, binary = ["VARCHAR"] * 3, [("é", "", None)], [is_binary] * 3
    expected = RowEncoder(types, binary, Style()).encode(batch_from_rows(types, rows))
    assert encode_rows(types, rows, binary, Style()) == expected


def test_rows_without_columns_are_counted():
    assert data_rows(RowEncoder([], [], Style()).encode(batch_from_rows([], [(), ()]))) == [[], []]


def test_a_row_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="must have 1 values"):
        batch_from_rows(["INTEGER"], [(1, 2)])
