"""The rows that both servers hold. The first of each column's values are everyday ones, and the rest are extremes."""

import random

from policy.sql.quoting import quote_literal

# Each column has its type, its everyday values, and its extremes.
COLUMNS = {
    "i2": ("smallint", ["0", "1", "-3", "7", "12", "100"], ["32767", "-32768"]),
    "i4": ("integer", ["0", "1", "2", "-7", "13", "250", "40000"], ["2147483647", "-2147483648"]),
    "i8": ("bigint", ["0", "3", "-11", "1000", "5000000000"], ["9223372036854775807", "-9223372036854775808"]),
    "price": ("numeric(10,2)", ["0", "0.3", "0.1", "2.5", "-2.5", "19.99", "1234.5", "-0.05"], ["99999999.99"]),
    "money": ("numeric(18,6)", ["950000", "1.1", "0.000001", "-1.005", "0.5", "12345.678901"], ["999999999999.999999"]),
    "wide": ("numeric(38,4)", ["1", "-0.5", "3.1415", "1000000", "7.25"], ["12345678901234567890.1234", "-1e18"]),
    "f4": ("real", ["0", "0.1", "2.5", "-1.5", "3", "1234567"], ["NaN", "Infinity", "3e38", "1e-30", "16777216"]),
    "f8": (
        "double precision",
        ["0", "0.1", "0.5", "2.5", "-3.5", "3", "1234.5678", "1e-5"],
        ["NaN", "-Infinity", "1e15", "1.7e308", "5e-324", "123456789012345678", "-0"],
    ),
    "s": (
        "text",
        ["", "a", "Tea", "abc def", " pad ", "a,b,,c", "café", "Straße", "日本語", "50%_off", "x'y", "Ab-12 c"],
        ["a\\b", "line\nbreak", "e\u0301", "😀 ok", "nb\u00a0", '"q" {x}', "NULL", "İı", "\ttab"],
    ),
    "word": ("varchar(20)", ["", "a", "b", "ab", ",", " ", "é", "Tea", "c"], ["%", "_", "\\", ".", "aa"]),
    "digits": ("text", ["0", "12", "-7", " 42 ", "+5", "1"], ["1.5", "1e2", "x", "", "99999999999", "0x1F", "1_000"]),
    "stamp_text": (
        "text",
        ["2024-03-05", "2024-03-05 10:30:15", "2024-07-01T10:00:00Z", "2024-07-01 23:00:00-05", "2024/1/2"],
        ["2024-07-01 10:00 BST", "2024-01-01 10:00:00.1234567", "2024-02-30", "01/02/2024", "infinity"],
    ),
    "span_text": ("text", ["1 day", "2 hours 30 minutes", "01:30:00", "-3 mons"], ["10:30.5", "1.5 days", "P1D", "1"]),
    "b": ("boolean", ["true", "false"], []),
    "d": (
        "date",
        ["2024-02-29", "2023-12-31", "2021-01-03", "2024-03-10", "2000-01-01", "1999-10-31"],
        ["infinity", "-infinity", "0001-01-01", "1582-10-10", "9999-12-31", "0044-03-15 BC", "1900-01-01"],
    ),
    "tm": ("time", ["00:00:00", "10:30:15.5", "23:59:59.999999", "12:00:00", "01:02:03.004"], ["24:00:00"]),
    "ttz": ("timetz", ["10:00:00+00", "23:30:00-05", "01:15:30.5+05:30"], ["00:00:00+14"]),
    "ts": (
        "timestamp",
        [
            *("2024-03-10 02:30:00", "2024-11-03 01:30:00", "2024-01-31 23:59:59.5", "2020-12-31 12:00:00.123456"),
            *("1999-12-31 23:59:59.5", "2024-03-31 02:15:00", "2023-05-15 00:00:00"),
        ],
        [
            "infinity",
            "-infinity",
            "0001-01-01 00:00:00",
            "0044-03-15 BC",
            "1969-12-31 23:59:59.999",
            "9999-12-31 23:59:59",
        ],
    ),
    "tz": (
        "timestamptz",
        [
            *("2024-03-10 06:30:00+00", "2024-11-03 05:30:00+00", "2024-11-03 06:30:00+00", "2024-03-09 17:00:00+00"),
            *("2023-12-31 23:30:00.25+00", "2021-06-15 12:00:00+00", "2024-10-27 00:30:00+00"),
        ],
        ["infinity", "1969-12-31 23:59:59.5+00", "1995-01-01 00:00:00+00", "2100-06-01 00:00:00+00"],
    ),
    "iv": (
        "interval",
        ["0 days", "1 day", "1 month", "36 hours", "-90 minutes", "1 year 2 months 3 days 04:05:06.5", "45 days"],
        ["-1 month 1 day", "1 day -01:00:00", "00:00:00.000001", "-25 months", "1000 years", "-00:00:01.5"],
    ),
    "bytes": ("bytea", ["", "746561", "00ff", "5c27", "c3a9"], ["80", "0a"]),
    "u": ("uuid", ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000001"], ["f" * 32]),
    "doc": (
        "jsonb",
        [
            *('{"a": 1, "b": [1, 2, {"c": "x"}]}', '{"a": "é", "bb": null, "c": {"a": true}}', '{"a": 2.5, "0": "z"}'),
            *("{}", '{"b": {"c": [3]}, "a/~": 1, "$a": 2}'),
        ],
        ["null", '"a"', "5", "true"],
    ),
    "list": ("jsonb", ['[1, "a", null, [2], {"a": 1}]', "[]", '["a", "b"]', "[1, 2, 3]"], ["[[]]"]),
    "ints": ("integer[]", [[], ["1"], ["1", "2", "3"], ["2", None, "2"], ["13", "0"]], [[None]]),
    "words": ("text[]", [[], ["a"], ["a", "b", "Tea"], ["", None, "a b"], ["é", "a"]], [["NULL", '"', "\\", "{,}"]]),
}
EVERYDAY_ROWS, ALL_ROWS = 40, 80


def _value(value, kind, is_postgres):
    if isinstance(value, list):
        return f"CAST(ARRAY[{', '.join(map(quote_literal, value))}] AS {kind})"
    if kind == "bytea" and value is not None:
        return f"decode('{value}', 'hex')" if is_postgres else f"unhex('{value}')"
    return f"CAST({quote_literal(value if is_postgres or not value else value.replace(' BC', ' (BC)'))} AS {kind})"


def script(is_postgres):
    """Returns the statements that make the table `t`, and `k`, which has a few keys that repeat or are NULL."""
    chance, rows = random.Random(0), []
    kinds = {name: kind if is_postgres else kind.replace("jsonb", "json") for name, (kind, _, _) in COLUMNS.items()}
    for number in range(ALL_ROWS):
        values = [str(number)]
        for name, (_, everyday, extremes) in COLUMNS.items():
            pool = extremes if extremes and number >= EVERYDAY_ROWS and chance.random() < 0.5 else everyday
            values.append(_value(None if chance.random() < 0.1 else chance.choice(pool), kinds[name], is_postgres))
        rows.append(f"({', '.join(values)})")
    return f"""
        CREATE TABLE t (id integer, {", ".join(f"{name} {kind}" for name, kind in kinds.items())});
        INSERT INTO t VALUES {", ".join(rows)};
        CREATE TABLE k (label text, x integer, y integer, amount numeric(12,3));
        INSERT INTO k VALUES ('a', 1, NULL, 1.5), ('b', 1, 3, 0.125), ('a', 2, 2, NULL), (NULL, NULL, NULL, 10),
            ('c', 13, 0, -2), ('b', 1, 3, 0.125), ('', 0, 1, 2.5)"""
