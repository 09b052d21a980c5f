import pytest

from catalog.errors import StatementError
from server.pgtypes.duck_type import MAX_TYPE_DEPTH, parse_type
from server.pgtypes.mapping import WireType, wire_type
from tests.support.type_samples import query


@pytest.mark.parametrize(
    ("duckdb_type", "expected"),
    [
        ("DECIMAL(10,2)", WireType(1700, -1, 655366)),
        ("DECIMAL(10,2)[]", WireType(1231, -1, 655366)),
        ("UINTEGER", WireType(20, 8)),
        ("TIMESTAMP_MS", WireType(1114, 8, 3)),
        ("TIMESTAMP WITH TIME ZONE[3]", WireType(1185, -1)),
        ("VARCHAR COLLATE nocase", WireType(25, -1)),
        ("ENUM('a)[]', 'it''s')", WireType(25, -1)),
        ("ENUM('a')[]", WireType(1009, -1)),
        ('"NULL"', WireType(25, -1)),
        ("JSON[]", WireType(199, -1)),
        ("INTEGER[2][2]", WireType(114, -1)),
        ("STRUCT(a INTEGER)[]", WireType(114, -1)),
        ("MAP(VARCHAR, DECIMAL(4,1))", WireType(114, -1)),
        ("VARIANT", WireType(114, -1)),
        ("INET", WireType(25, -1)),
        ("STRUCT(a", WireType(25, -1)),
        ("", WireType(25, -1)),
    ],
)
def test_wire_type(duckdb_type, expected):
    assert wire_type(duckdb_type) == expected


def test_field_names_survive_duckdbs_quoting():
    (text,), _ = query("""SELECT {'a b': 1, '"': 2, ')': 3, 'select': 4, 'É': 5, 'Mixed': 6, 'it''s': 7}""")
    assert parse_type(text).fields == ("a b", '"', ")", "select", "É", "Mixed", "it's")


@pytest.mark.parametrize(
    "text", ["INTEGER" + "[]" * MAX_TYPE_DEPTH, "STRUCT(a " * 2000 + "INTEGER" + ")" * 2000], ids=["lists", "structs"]
)
def test_a_type_nested_too_deep_is_refused(text):
    with pytest.raises(StatementError, match="nested more than"):
        wire_type(text)
