"""Each function that the gate allows, on columns whose hidden values would make it fail."""

import duckdb
import psycopg
import pytest

from policy.enforce import functions
from tests.support.sampling import FUZZ_SEED, FUZZ_STATEMENTS

# Each type has a permitted value and then hidden ones that are out of some function's domain.
VALUES = {
    "VARCHAR": ["'1'", "'HIDDEN(%{\\'", "''", "'é\\xZZ'", "'ab'"],
    "JSON": ["'1'", "'\"HIDDEN\"'", "'[[]]'", "'{\"a\": null}'", "'1e999'"],
    "BLOB": ["'1'", "'\\xFF\\xFE'", "''", "'HIDDEN'", "'\\x00'"],
    "BIT": ["'11'", "'1'", "'000'", "'1010101010'", "'0'"],
    "BOOLEAN": ["true", "false", "false", "NULL", "false"],
    **{
        f"{sign}{name}": ["1", str(high), str(low), "0", "100"]
        for name, bits in {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}.items()
        for sign, low, high in (("", -(2 ** (bits - 1)), 2 ** (bits - 1) - 1), ("U", 0, 2**bits - 1))
    },
    **{name: ["1", "'inf'", "'nan'", "-3e38", "0"] for name in ("FLOAT", "DOUBLE")},
    "DECIMAL": ["1", "999999999999999.999", "-999999999999999.999", "0", "0.001"],
    "BIGNUM": ["1", f"'{'9' * 400}'", "-1", "0", "2"],
    "DATE": ["'2026-01-01'", "'infinity'", "'5877641-06-25'", "'5877641-06-25 (BC)'", "'-infinity'"],
    **{
        name: ["'2026-01-01'", "'infinity'", "'294246-01-01'", "'290308-01-01 (BC)'", "'-infinity'"]
        for name in ("TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "TIMESTAMP_S", "TIMESTAMP_MS")
    },
    **{
        name: ["'2026-01-01'", "'infinity'", "'2262-04-10'", "'1677-09-23'", "'-infinity'"]
        for name in ("TIMESTAMP_NS", "TIMESTAMPTZ_NS")
    },
    **{name: ["'01:00'", "'24:00'", "'00:00'", "NULL", "'23:59:59'"] for name in ("TIME", "TIME_NS", "TIMETZ")},
    "INTERVAL": ["'1 day'", "'2147483647 months'", "'-2147483647 days'", "'0 days'", "'1 month 2562047787 hours'"],
    "UUID": [f"'0190a000-0000-{version}000-8000-000000000000'" for version in (7, 4, 1, 0, 4)],
    **{f"{name}[]": ["[1]", "[]", "[NULL]", "[1, 1, NULL]", "[0, -1]"] for name in ("BIGINT", "FLOAT", "DOUBLE")},
    **{
        f"{name}[3]": ["[1, 2, 3]", "[NULL, 1, 1]", "[0, 0, 0]", "NULL", "[-3e38, 3e38, 1]"]
        for name in ("FLOAT", "DOUBLE")
    },
    "VARCHAR[]": ["['1']", "[]", "[NULL]", "['HIDDEN', 'HIDDEN']", "['$[']"],
    "BOOLEAN[]": ["[true]", "[]", "[NULL]", "[true, NULL]", "[false]"],
    "VARIANT": ["1", "'HIDDEN'", "[1]", "NULL", "{'a': 1}"],
    "MAP(VARCHAR, VARCHAR)": ["MAP {'1': '1'}", "MAP {}", "NULL", "MAP {'HIDDEN': NULL}", "MAP {'': ''}"],
    "STRUCT(a VARCHAR)": ["{'a': '1'}", "{'a': NULL}", "NULL", "{'a': 'HIDDEN'}", "{'a': ''}"],
    "GEOMETRY": ["'POINT(1 1)'", "'POINT EMPTY'", "NULL", "'POINT Z(1 1 1)'", "'GEOMETRYCOLLECTION EMPTY'"],
}
COLUMNS = {name: f"c{index}" for index, name in enumerate(VALUES)}
STAND_INS = {
    **dict.fromkeys(("ANY", "T", "K", "V", None), "VARCHAR"),
    **dict.fromkeys(("ANY[]", "T[]", "K[]", "V[]"), "VARCHAR[]"),
    **dict.fromkeys(("STRUCT", "TUPLE"), "STRUCT(a VARCHAR)"),
    "FLOAT[ANY]": "FLOAT[3]",
    "DOUBLE[ANY]": "DOUBLE[3]",
    "MAP(K, V)": "MAP(VARCHAR, VARCHAR)",
    "TIME WITH TIME ZONE": "TIMETZ",
}

# These arguments must be of a certain form.
CALLS = [
    *(f"{name}({COLUMNS['VARCHAR[]']}, lambda x: x::INTEGER > 0)" for name in ("list_filter", "list_transform")),
    f"list_reduce({COLUMNS['VARCHAR[]']}, lambda x, y: x || y)",
    f"invoke(lambda x: x::INTEGER, {COLUMNS['VARCHAR']})",
    f"strptime({COLUMNS['VARCHAR']}, '%d')",
    f"from_json_strict({COLUMNS['JSON']}, '\"TINYINT\"')",
    f"timezone(if({COLUMNS['BOOLEAN']}, 'UTC', {COLUMNS['VARCHAR']}), now())",
    f"date_part(if({COLUMNS['BOOLEAN']}, 'day', {COLUMNS['VARCHAR']}), DATE '2026-01-01')",
    f"if({COLUMNS['BOOLEAN']}, 1, error({COLUMNS['VARCHAR']}))",
    *(f"CAST({column} AS {target})" for column in COLUMNS.values() for target in ("TINYINT", "TIMESTAMP_NS", "JSON")),
]

# On hidden values, these would sleep or allocate for as long as they are let. Only the share is asked.
UNBOUNDED = ("repeat", "range", "generate_series", "lpad", "rpad", "list_resize", "array_resize", "bitstring", "sleep")
UNBOUNDED += ("equi_width_bins", "to_base", "factorial", "binom", "!__postfix", "bar")

FILL = "CREATE TABLE t AS " + " UNION ALL ".join(
    f"SELECT {row} AS id, " + ", ".join(f"CAST({v[row]} AS {name}) AS {COLUMNS[name]}" for name, v in VALUES.items())
    for row in range(5)
)


@pytest.fixture(scope="module")
def sides(shared_server):
    """Gives a reader with two secure views of one row, one of them over hidden rows too; and those rows, raw."""
    # The filter is a join, which runs after all that DuckDB pushes into the scan.
    shared_server.connect("olivia").execute(f"""
        CREATE DATABASE lab; USE lab; {FILL}; CREATE TABLE clean AS FROM t WHERE id = 0;
        CREATE TABLE access AS SELECT unnest([-1, 0, 9]) AS id; CHECKPOINT;
        CREATE SHARE lab (INCLUDE_PATTERN '') WITH
            SECURE VIEW REPLACES t AS (FROM t WHERE id * 100 IN (FROM access)),
            SECURE VIEW REPLACES clean AS (FROM clean WHERE id * 100 IN (FROM access));
        GRANT READ ON SHARE lab TO maria""")
    raw = duckdb.connect()
    raw.execute(f"SET TimeZone = 'UTC'; {FILL}")
    yield shared_server.connect("maria", "lab"), raw
    shared_server.reset()


def overloads():
    listed = duckdb.execute("""
        SELECT DISTINCT lower(function_name), parameter_types, varargs FROM duckdb_functions()
        WHERE function_type IN ('scalar', 'macro', 'aggregate', 'window') ORDER BY ALL""").fetchall()
    for name, types, rest in listed:
        types = [STAND_INS.get(kind, kind) for kind in (types or ([rest] * 2 if rest else []))]
        if name in functions.ALLOWED - functions.IDENTITY - {"pg_sleep"}:
            yield name, [kind if kind in VALUES else "VARCHAR" for kind in types]


def call(name, types, only=None):
    """Uses columns for all arguments, or for the one at `only`."""
    arguments = (COLUMNS[t] if only in (None, i) else f"CAST({VALUES[t][0]} AS {t})" for i, t in enumerate(types))
    return f'"{name}"({", ".join(arguments)})'


def error_of(connection, expression, table="t"):
    sql = f"SELECT count(*) FROM {table} WHERE hash({expression}) <> 7"
    if expression.startswith('"') and expression.split('"')[1] in functions.AGGREGATE:
        sql = f"SELECT count(v) FROM (SELECT {expression} OVER () AS v FROM {table})"
    try:
        connection.execute(sql).fetchall()
    except (duckdb.Error, psycopg.Error) as error:
        return str(error).splitlines()[0]
    return None


def check(sides, expressions):
    """Gives how many of the calls succeed on the share, and fail on the raw table."""
    reader, raw = sides
    leaks, dangerous = [], 0
    for expression in expressions:
        if error := error_of(reader, expression):
            leaks += [expression] * (error != error_of(reader, expression, "clean"))
        elif not any(name in expression for name in UNBOUNDED):
            dangerous += error_of(raw, expression) is not None
    assert not leaks, " ".join(leaks)
    return dangerous


@pytest.mark.slow
def test_no_function_fails_on_a_hidden_value(sides):
    assert check(sides, [*(call(name, types) for name, types in dict(overloads()).items()), *CALLS]) > 100


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_no_overload_fails_on_a_hidden_value_in_any_argument(sides):
    positions = lambda types: [None, *range(len(types))] if len(types) > 1 else [None]  # noqa: E731
    calls = sorted({call(name, types, only) for name, types in overloads() for only in positions(types)})
    step = 1 if len(calls) <= FUZZ_STATEMENTS else 4  # A short run tries a quarter, which FUZZ_SEED chooses.
    dangerous = check(sides, calls := calls[FUZZ_SEED % step :: step])
    print(f"\n{len(calls)} calls, {dangerous} of which fail on the hidden values without the share")
    assert dangerous > 500 / step


def escapes_try(connection, expression, types):
    """Whether the expression fails inside TRY on some mix of hostile values, which it names v0, v1 and so on."""
    tables = [
        f"(SELECT {COLUMNS[t]} AS v{i} FROM t{' UNION FROM odd' * (t == 'VARCHAR')})" for i, t in enumerate(types)
    ]
    sql = f"SELECT count(TRY({expression})) FROM {', '.join([*tables, '(SELECT 1)'])}"
    try:
        connection.execute(f"DESCRIBE {sql}")
    except duckdb.Error:  # It fails when it is bound, whatever the rows.
        return None
    try:
        connection.execute(sql).fetchall()
    except duckdb.Error as error:
        return str(error)
    return None


@pytest.mark.slow
def test_try_catches_every_error_of_what_the_direct_path_lists():
    raw = duckdb.connect()
    raw.execute(f"{FILL}; CREATE TABLE odd AS SELECT unnest(['\\', '(', '$[', '$.*', '%q', 'Mars/Base', 'timezone'])")
    dates = ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE")
    calls = [
        (f"CAST(v0 AS {to})", [kind]) for kind in VALUES for to in VALUES if to.lower() not in functions.UNCAUGHT_TYPES
    ]
    for name, types in overloads():
        arguments = [f"v{index}" for index in range(len(types))]
        if name in functions.CAUGHT_BY_TRY:
            calls.append((f'"{name}"({", ".join(arguments)})', types))
        elif name in functions.CAUGHT_ON_DATES and set(types) <= {"VARCHAR", *dates}:
            for unit in functions.CAUGHT_UNITS:
                given = (f"'{unit}'" if kind == "VARCHAR" else v for v, kind in zip(arguments, types, strict=True))
                calls.append((f"{name}({', '.join(given)})", types))
    assert [(*each, error) for each in calls if (error := escapes_try(raw, *each))] == []
    assert escapes_try(raw, "timezone(v0, v1)", ["VARCHAR", "TIMESTAMP"]) and escapes_try(raw, "v0::BIT", ["JSON"])


def test_every_function_of_duckdb_is_allowed_or_refused():
    listed = duckdb.execute("SELECT DISTINCT lower(function_name), function_type FROM duckdb_functions()").fetchall()
    tables = {name for name, kind in listed if kind in ("table", "table_macro")}
    others = {name for name, kind in listed if kind in ("scalar", "macro", "aggregate", "window") and " " not in name}
    assert tables - functions.TABLE - functions.REFUSED_TABLE == set()
    assert {name for name in others if (name in functions.ALLOWED) == functions.is_refused(name)} == set()


def test_every_volatile_function_and_aggregate_of_duckdb_is_listed_as_one():
    volatile = duckdb.execute(
        "SELECT lower(function_name) FROM duckdb_functions() WHERE stability = 'VOLATILE'"
    ).fetchall()
    aggregates = duckdb.execute(
        "SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'"
    ).fetchall()
    assert functions.SCALAR.isdisjoint(name for (name,) in volatile + aggregates)
