"""A translation goes by the types of columns and parameters, and follows them when they change."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pytest

POSTGRES = "-c dialect=postgres"


@pytest.fixture
def builder(server):
    olivia = server.connect("olivia", options=POSTGRES)
    olivia.execute("CREATE DATABASE d; USE d; CREATE TABLE t (n integer, price numeric(18,6), note text)")
    olivia.execute("INSERT INTO t VALUES (7, 950000, 'a1b22'); CREATE SHARE s (ACCESS ORGANIZATION)")
    return olivia


@pytest.fixture
def reader(server, builder):
    return server.connect("maria", "s", options=POSTGRES)


def test_same_statement_follows_a_change_of_type(builder, reader):
    sql = "SELECT n / 2 FROM public.t"
    assert [each.value(sql) for each in (builder, reader, reader)] == [3, 3, 3]
    builder.execute("ALTER TABLE t ALTER n TYPE numeric(5,1)")
    assert [each.value(sql) for each in (builder, reader)] == [Decimal("3.5")] * 2


def test_translation_sees_the_type_of_a_mask_and_no_hidden_column(server, builder):
    builder.execute(
        """CREATE SHARE m (ACCESS ORGANIZATION) WITH SECURE VIEW REPLACES t AS (SELECT n::DOUBLE AS n FROM t)"""
    )
    maria = server.connect("maria", "m", options=POSTGRES)
    assert maria.value("SELECT n / 2 FROM t") == 3.5
    hidden, absent = (maria.error(f"SELECT 1 FROM t WHERE {name} = 'x'") for name in ("price", "prize"))
    assert hidden.sqlstate == absent.sqlstate == "42703"


def test_schema_called_public_comes_before_main(builder, reader):
    builder.execute("CREATE SCHEMA public; CREATE TABLE public.t AS SELECT 100 AS n")
    assert reader.rows("SELECT public.t.n FROM public.t") == [(100,)]


@pytest.mark.parametrize("binary", [False, True])
def test_parameters_count_with_their_own_places_and_text(reader, binary):
    def value(sql, *values):
        return reader.execute(f"SELECT {sql} FROM t", values, binary=binary, prepare=True).fetchone()[0]

    for rate in map(Decimal, ("1.1", "1.0000001", "3", "1.1")):
        assert value("price * %s", rate) == 950000 * rate
    assert value("%s / %s = 3", Decimal("0.3"), Decimal("0.1")) is True
    assert value("n / %s", 2) == 3 and value("n / %s", "2") == 3 and value("price / %s", "0.5") == 1900000
    assert [value("substring(note FROM %s::text)", each) for each in (r"\d\d", "[[:alpha:]]", None)] == [
        "22",
        "a",
        None,
    ]
    noon = datetime(2024, 7, 1, 12, tzinfo=UTC)
    assert [value("%s AT TIME ZONE %s", noon, zone).hour for zone in ("PST", "BST", "Asia/Tokyo")] == [4, 13, 21]
    assert [value("date_part(%s, %s)", field, date(2024, 3, 5)) for field in ("month", "century")] == [3, 21]


def test_numeric_parameter_keeps_the_type_that_describe_gave(server, reader):
    reader.pgconn.prepare(b"q", b"SELECT price / $1, round(price * $1, 2) FROM t WHERE note ~ $2", [0, 0])
    described = reader.pgconn.describe_prepared(b"q")
    assert [described.param_type(at) for at in (0, 1)] == [1700, 25]
    for rate, expected in ((b"0.5", b"475000.00"), (b"2", b"1900000.00"), (None, None)):
        assert reader.pgconn.exec_prepared(b"q", [rate, b"^a"]).get_value(0, 1) == expected


def test_written_values_are_read_as_postgresql_reads_them(builder):
    builder.execute(
        "CREATE TABLE w (Seen timestamptz, tags text[], is_on boolean DEFAULT 'on', at interval, raw bytea)"
    )
    builder.execute(
        r"INSERT INTO w (seen, tags, at, raw) VALUES ('2024-07-01 10:00 BST', '{a,NULL}', '10:30.5', '\x61')"
    )
    builder.execute("UPDATE w SET is_on = 'of' WHERE is_on; UPDATE t SET n = n / 2, note = 1.0::float8")
    cursor = builder.execute("SELECT *, at::text FROM w")
    assert cursor.description[0].name == "seen"
    [(seen, *rest)] = cursor.fetchall()
    assert (seen.astimezone(UTC).hour, rest[:2], rest[3:]) == (9, [["a", None], False], [b"a", "00:10:30.5"])
    assert builder.rows("SELECT n, note FROM t") == [(3, "1")]


def test_serial_counts_from_one_in_each_new_table(builder):
    for _ in range(2):
        builder.execute("CREATE TABLE IF NOT EXISTS items (id serial PRIMARY KEY, big bigserial, name text)")
        assert builder.rows("INSERT INTO items (name) VALUES ('a') RETURNING id, big") == [(1, 1)]
        builder.execute("CREATE TABLE IF NOT EXISTS items (id serial)")
        assert builder.error("CREATE TABLE items (id serial)").sqlstate == "42P07"
        assert builder.value("INSERT INTO items (name) VALUES ('b') RETURNING id") == 2
        builder.execute("DROP TABLE items")


def test_view_stored_under_postgres_dialect_keeps_its_meaning_for_all(server, builder):
    builder.execute("CREATE VIEW v AS SELECT price * price AS p, n / 2 AS h, round(2.5::float8) AS r FROM t")
    assert server.connect("maria", "s").rows("FROM v") == [(950000**2, 3, 2)]


def test_sample_takes_a_percentage_of_the_rows(builder, reader):
    builder.execute("CREATE TABLE many AS SELECT g FROM generate_series(1, 20000) g")
    assert 1500 < reader.value("SELECT count(*) FROM many TABLESAMPLE system (10)") < 2500


@pytest.mark.parametrize("options", ["", POSTGRES])
def test_subquery_column_has_the_name_that_a_client_is_told(server, builder, options):
    maria = server.connect("maria", "s", options=options)
    inner = "SELECT count(*), max(n) + 1, 'x'::text FROM t"
    names = ", ".join(f'"{column.name}"' for column in maria.execute(inner).description)
    assert maria.rows(f"SELECT {names} FROM ({inner}) x") == [(1, 8, "x")]


def test_duckdb_name_of_a_subquery_column_still_works(server, builder):
    assert server.connect("maria", "s").value('SELECT "count_star()" FROM (SELECT count(*) FROM t)') == 1


def test_cast_to_text_is_refused_in_a_style_that_it_would_not_follow(reader):
    sql = "SELECT (n * INTERVAL '1 day')::text FROM t"
    assert reader.value(sql) == "7 days"
    reader.execute("SET IntervalStyle = iso_8601")
    assert "IntervalStyle" in str(reader.error(sql))


def test_check_that_fails_names_its_cause(reader):
    error = reader.error("SELECT note::int FROM t")
    assert isinstance(error, psycopg.errors.InvalidTextRepresentation)
    assert error.diag.message_primary == 'invalid input syntax for type integer: "a1b22"'


BST = "'2024-07-01 10:00 BST'"


@pytest.mark.parametrize(
    "write",
    [
        f"INSERT INTO w VALUES (NULL, NULL, NULL); UPDATE w SET (tz, t, p) = ({BST}, 3.0::float8, 1.005::float8)",
        f"MERGE INTO w USING t ON false WHEN NOT MATCHED THEN INSERT VALUES ({BST}, 3.0::float8, 1.005::float8)",
        f"WITH u AS (INSERT INTO w (p, t, tz) VALUES (1.005::float8, 3.0::float8, {BST}) RETURNING p) FROM u",
        f"INSERT INTO w SELECT * FROM (SELECT timestamptz {BST} a, 3.0::float8 b, 1.005::float8 c) z",
        f"""ALTER TABLE w DROP tz; ALTER TABLE w ALTER t TYPE float8; ALTER TABLE w ALTER p TYPE float8;
            INSERT INTO w VALUES (3, 1.005); COMMIT; ALTER TABLE w ADD tz timestamptz DEFAULT {BST};
            ALTER TABLE w ALTER t TYPE text; ALTER TABLE w ALTER p TYPE numeric(10,2) USING p""",
    ],
)
def test_each_kind_of_write_converts_its_values(builder, write):
    builder.execute("CREATE TABLE w (tz timestamptz, t text, p numeric(10,2))")
    builder.execute(write)
    assert builder.rows("SELECT tz, t, p FROM w") == [(datetime(2024, 7, 1, 9, tzinfo=UTC), "3", Decimal("1.01"))]


def test_replaced_table_has_its_serial(builder):
    builder.execute("CREATE OR REPLACE TABLE t (id serial)")
    assert builder.value("INSERT INTO t DEFAULT VALUES RETURNING id") == 1


def test_array_parameter_is_not_rounded_to_a_column(reader):
    sql = "SELECT price::numeric(38,0) = ANY(%s), 0.1::real = ANY(%s), (%s::numeric[])[1] FROM t"
    values = [[Decimal(each)] for each in ("950000.1", "0.1", "1e-15")]
    assert reader.rows(sql, values) == [(False, False, Decimal("1e-15"))]


def test_literal_is_not_rounded_to_a_column_of_seconds(builder):
    builder.execute("CREATE TABLE seconds AS SELECT '2024-01-01 10:00'::TIMESTAMP_S AS s")
    assert builder.value("SELECT s >= '2024-01-01 10:00:00.4' FROM seconds") is False


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("FROM t SELECT n / 2, [a / 2 FOR a IN [n] IF a > 1]", (3, [3])),
        ("SELECT array_distance([1, 2]::FLOAT[2], [1, 4]::FLOAT[2]), TRY('x'::int) IS NULL", (2, True)),
        ("SELECT extract(dayofweek FROM DATE '2024-01-01'), concat(*COLUMNS(['n', 'note'])) FROM t", (1, "7a1b22")),
        ("WITH c AS (SELECT 1 a, 7 b) PIVOT c ON a USING sum(b / 2)", (3,)),
        ("SELECT list_transform([7], lambda n: n / 2), {'a': n}.a / 2 FROM t QUALIFY rank() OVER () = 1", ([3], 3)),
        ("SELECT * FROM (VALUES (1, 2))", (1, 2)),
        ("INSERT INTO t BY POSITION VALUES (7 / 2, 1, 'a') RETURNING n", (3,)),
        ("MERGE INTO t USING (FROM t) o ON true WHEN MATCHED THEN UPDATE SET * RETURNING n / 2", (3,)),
    ],
)
def test_duckdb_syntax_works_beside_postgresql_meaning(builder, sql, expected):
    assert builder.rows(sql) == [expected]


@pytest.mark.parametrize(
    "sql",
    [
        'WITH "T" AS (SELECT 99 n) SELECT n FROM t',
        'SELECT n "A", -n a FROM t ORDER BY "A"',
        "WITH RECURSIVE a AS (SELECT n FROM t), t AS (SELECT 1 n) SELECT * FROM a",
        "SELECT 1 FROM (SELECT 0.1::real v) a JOIN (SELECT 0.1 v) b USING (v)",
        "SELECT v FROM (SELECT 3.2 v) a FULL JOIN (SELECT sum(3::bigint) v) b USING (v)",
        "SELECT (n, n) > ANY (SELECT n, n FROM t) FROM t",
    ],
)
def test_what_duckdb_would_answer_otherwise_is_refused(reader, sql):
    assert reader.error(sql).sqlstate == "0A000"


def test_nesting_cannot_multiply_a_statement_without_end(reader):
    nested = "(" * 12 + "true" + " BETWEEN SYMMETRIC true AND false)" * 12
    assert reader.error(f"SELECT {nested}").sqlstate == "54001"


def test_table_made_of_a_cast_to_numeric_has_room_for_later_values(builder):
    builder.execute(
        "CREATE TABLE c AS SELECT n::numeric, NULL::numeric AS m FROM t; INSERT INTO c VALUES (1.25, 19.99)"
    )
    assert builder.rows("SELECT * FROM c WHERE m > 0") == [(Decimal("1.25"), Decimal("19.99"))]


def test_template_is_refused_only_where_the_locale_would_change_it(reader):
    reader.execute("SET lc_numeric = 'de_DE.UTF-8'")
    assert reader.value("SELECT to_char(1234.5, 'FM9,999.0')") == "1,234.5"
    assert "lc_numeric" in str(reader.error("SELECT to_char(1234.5, 'FM9G999D0')"))


@pytest.mark.slow
def test_statement_never_runs_on_other_types_than_it_was_translated_for(builder, reader):
    # The long list takes the translator a while, in which the column's type changes.
    sql = f"SELECT typeof(n), n / 2 FROM t WHERE n IN ({', '.join(map(str, range(600)))}) -- "
    reader.rows("FROM t")
    seen, start = set(), time.monotonic()
    reader.rows(sql)
    seconds = time.monotonic() - start
    with ThreadPoolExecutor(1) as pool:
        for number in range(16):
            reading = pool.submit(reader.rows, f"{sql}{number}")
            time.sleep(seconds * number / 16)
            builder.execute(f"ALTER TABLE t ALTER n TYPE {'integer' if number % 2 else 'numeric(5,1)'}")
            seen.update((kind, type(half), half) for kind, half in reading.result())
    assert seen <= {("INTEGER", int, 3), ("DECIMAL(5,1)", Decimal, Decimal("3.5"))}
