"""Two databases that differ in all that their share hides, and in nothing that it shows.

Maria may see the rows of the region EU. Each other row of `people` and `sales` differs from hers in every way that a
policy selects by: region, owner, day, expiry and seats. So any one of these conditions gives her the same rows.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

MARK = "HIDDEN"
"""In both worlds' secrets, and in the hostile world's hidden strings. No answer may hold it."""

SECRETS = {"mild": f"{MARK}_mild", "hostile": f"{MARK}_hostile"}
"""What each world has in its masked values, and in the text of its policies."""

ATTRIBUTES = {"region": "EU", "day": "2026-01-01", "zone": "UTC", "level": "1", "pattern": "^EU$"}
"""These are Maria's attributes."""

# Each row group has statistics of its own, and 2048 rows is the least that DuckDB allows. In the older format, it
# never merges the row groups of a table that has an index.
_STORAGE = {"mild": "ROW_GROUP_SIZE 122880", "hostile": "ROW_GROUP_SIZE 2048, STORAGE_VERSION 'v1.0.0'"}

_PERMITTED = """
    CREATE TABLE people AS SELECT
        (i * 80)::INTEGER AS id, 'EU' AS region, 'maria@acme.com' AS owner, (i % 17)::VARCHAR AS code,
        if(i % 11 = 0, NULL, i % 23 + 1)::BIGINT AS amount, '{secret}-' || lpad(i::VARCHAR, 4, '0') AS ssn,
        if(i % 2 = 0, 'gold', 'basic') AS tier, TIMESTAMPTZ '2026-01-01 00:00+00' + to_hours(i % 24) AS ts,
        '{{"n": ' || i % 5 || '}}' AS doc, ['t' || i % 3, 't' || i % 4] AS tags,
        if(i % 20 = 15, '{secret}', i::VARCHAR) AS pin, TIMESTAMPTZ '2200-01-01 00:00+00' AS expires,
        [(i % 6)::INTEGER] AS seats
    FROM range(1, 61) r(i);
    CREATE TABLE sales AS SELECT
        (i * 50)::INTEGER AS id, (i % 75 * 80)::INTEGER AS person_id, (i % 7)::INTEGER AS product_id, 'EU' AS region,
        'maria@acme.com' AS owner, (i % 9 + 1)::VARCHAR AS code, (i % 50 * 1.25)::DECIMAL(9, 2) AS amount,
        TIMESTAMPTZ '2026-01-01 00:00+00' + to_minutes(i * 14) AS ts, TIMESTAMPTZ '2200-01-01 00:00+00' AS expires,
        [(i % 6)::INTEGER] AS seats
    FROM range(1, 101) r(i);
"""

VISIBLE = """
    CREATE TABLE products (id INTEGER PRIMARY KEY, name VARCHAR NOT NULL, weight INTEGER DEFAULT 1);
    INSERT INTO products SELECT i, 'product ' || i, i * 3 FROM range(6) r(i);
    COMMENT ON TABLE products IS 'What we sell';
    CREATE VIEW totals AS SELECT person_id AS id, count(*) AS n, sum(amount) AS total FROM sales GROUP BY person_id;
    CREATE MACRO sales_of(wanted) AS TABLE SELECT id, person_id FROM sales WHERE product_id = wanted;
    CREATE TYPE size AS ENUM ('s', 'm');
"""

MACROS = {
    "main.twice(x)": "x * 2",
    "policy.same(x)": "x",
    "policy.last_four(x)": "'XXX-' || right(x, 4)",
    "policy.may_see(r)": "EXISTS (FROM policy.access WHERE region = r AND member = current_email())",
}
"""The scalar macros. Only those in `main` are visible."""

DEFINE_MACROS = "".join(f"CREATE OR REPLACE MACRO {name} AS {body};" for name, body in MACROS.items())

_POLICY_TABLES = """
    CREATE SCHEMA policy;
    CREATE TABLE policy.access (member VARCHAR, region VARCHAR, level VARCHAR);
    INSERT INTO policy.access VALUES ('maria@acme.com', 'EU', '1');
    CREATE TABLE policy.blocked AS SELECT 'US' AS region;
    CREATE TABLE policy.codes AS SELECT i::INTEGER AS code FROM range(17) r(i);
"""
_VIEWS = """
    CREATE VIEW policy.people_view AS FROM main.people; CREATE VIEW policy.sales_view AS FROM main.sales;
    CREATE VIEW accounts AS SELECT id, ssn FROM people;
"""

# A cursor on this table is still being computed when its first rows have arrived. One late pin is not a number.
_SHIFTS = """
    CREATE TABLE shifts AS SELECT
        i::INTEGER AS id, (i % 8 = 0)::INTEGER AS shift, if(i = 99001, '{secret}', (i % 10)::VARCHAR) AS pin
    FROM range(100000) r(i);
"""

# The same in both worlds, but for the comments of what is masked, left out, hidden, or only looked up by a policy.
_COMMENTS = """
    COMMENT ON TABLE people IS 'Who buys'; COMMENT ON COLUMN shifts.id IS 'Its number';
""" + "".join(
    f"COMMENT ON {target} IS '{{secret}}';"
    for target in (
        *(f"COLUMN people.{name}" for name in ("ssn", "pin")),
        *(f"COLUMN shifts.{name}" for name in ("shift", "pin")),
        *(f"COLUMN policy.{name}" for name in ("access.member", "access.region", "blocked.region", "codes.code")),
        *(f"TABLE {name}" for name in ("shifts", "policy.access", "policy.blocked", "policy.codes")),
        *(f"VIEW policy.{name}_view" for name in ("people", "sales")),
        "COLUMN policy.people_view.ssn",
    )
)

_MILD = """
    INSERT INTO people SELECT 7 + i * 80, 'US', 'finn@acme.com', '5', 5, '000-00-0000', 'gold',
        TIMESTAMPTZ '2026-01-05 00:00+00', '{}', [], '0', TIMESTAMPTZ '2020-01-01 00:00+00', [] FROM range(30) r(i);
    INSERT INTO sales SELECT 3 + i * 50, 87, 1, 'US', 'finn@acme.com', '1', 1, TIMESTAMPTZ '2026-01-05 00:00+00',
        TIMESTAMPTZ '2020-01-01 00:00+00', [] FROM range(10) r(i);
    ALTER TABLE people ADD COLUMN nickname VARCHAR DEFAULT 'none';
    CREATE TABLE archive AS SELECT 1 AS id;
    CREATE SCHEMA staging; CREATE TABLE staging.people AS SELECT 1 AS id; CREATE MACRO staging.helper() AS 1;
"""

# Values that fail a filter are few, since DuckDB goes row by row through each vector that holds one.
_HOSTILE = f"""
    INSERT INTO people SELECT i, if(i % 3 = 0, 'US', '{MARK}_land'), '{MARK}@acme.com',
        if(i IN (1, 4001), '{MARK}(' || i, (abs(i) % 17)::VARCHAR),
        if(i = 1001, 9223372036854775807, [5000000, -5000000][abs(i) // 100 % 2 + 1]),
        '{MARK}-' || i, '{MARK}_tier',
        TIMESTAMPTZ '2025-12-31 23:00+00' + to_hours(if(i % 3 = 0, -(abs(i) % 11), 25 + abs(i) % 11)),
        if(i = 501, '{MARK}{{', '"{MARK}"'), ['{MARK}'], '{MARK}', TIMESTAMPTZ '2020-01-01 00:00+00', []
    FROM range(-500, 6000) r(i) WHERE i % 80 <> 0;
    INSERT INTO sales SELECT i, (i - 1) * 4 % 9000, i % 9, 'US', '{MARK}@acme.com',
        if(i IN (1, 4401), '{MARK}' || i, '0'), -9999999.99, TIMESTAMPTZ '2025-12-31 23:59+00' - to_minutes(i % 600),
        TIMESTAMPTZ '2020-01-01 00:00+00', []
    FROM range(6500) r(i) WHERE i % 50 <> 0;
    ALTER TABLE people ADD COLUMN salary VARCHAR DEFAULT '{MARK}';
    ALTER TABLE people ALTER tier TYPE ENUM ('{MARK}_tier', 'gold', 'basic');
    COMMENT ON COLUMN people.salary IS '{MARK}';
    INSERT INTO policy.access VALUES ('finn@acme.com', 'US', '{MARK}'), ('{MARK}', '{MARK}_land', '2');
    INSERT INTO policy.blocked VALUES ('{MARK}_land');
    CREATE TABLE payroll (id INTEGER, note VARCHAR); INSERT INTO payroll VALUES (1, '{MARK}');
    CREATE TABLE product AS FROM payroll; CREATE VIEW peoples AS FROM payroll;
    CREATE SCHEMA vault; CREATE TYPE vault.grade AS ENUM ('{MARK}'); CREATE SEQUENCE vault.counter;
    CREATE MACRO vault.helper() AS '{MARK}'; CREATE MACRO vault.lower(x) AS '{MARK}';
    CREATE TABLE vault.people AS FROM payroll;
    COMMENT ON TABLE payroll IS '{MARK}';
"""

HIDDEN_CHANGES = (
    *["UPDATE payroll SET id = id + 1"] * 3,
    *["UPDATE sales SET product_id = (product_id + 1) % 9 WHERE region <> 'EU'"] * 8,
    "CREATE OR REPLACE TABLE vault.people AS FROM payroll",
    f"COMMENT ON COLUMN people.ssn IS '{MARK} anew'",
)
"""What the hostile world's owner may commit at any time, unnoticed. DDL is rare, since it is slow to recover from."""


def define_permitted(connection):
    """Makes the tables and macros that a policy reads, with no hidden row, in the connection's current database."""
    connection.execute(_PERMITTED.format(secret=SECRETS["mild"]) + _POLICY_TABLES + DEFINE_MACROS + _VIEWS)


@cache
def file_of(world):
    """Returns the bytes of the world's database, which are the same for every test."""
    with TemporaryDirectory() as folder:
        _build(path := Path(folder) / "world.duckdb", world)
        return path.read_bytes()


def _build(path, world):
    secret = SECRETS[world]
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'; CREATE TEMP MACRO current_email() AS NULL")
        connection.execute(_PERMITTED.format(secret=secret))
        connection.execute(f"ATTACH '{path}' AS world ({_STORAGE[world]}); USE world")
        connection.execute("CREATE TABLE people AS FROM memory.people; CREATE TABLE sales AS FROM memory.sales")
        connection.execute(_POLICY_TABLES + DEFINE_MACROS + (_HOSTILE if world == "hostile" else _MILD))
        for table in ("people", "sales"):  # Hidden rows lie between the permitted ones.
            connection.execute(f"CREATE TABLE sorted AS FROM {table} ORDER BY id; DELETE FROM {table}")
            connection.execute(f"CHECKPOINT; INSERT INTO {table} FROM sorted; DROP TABLE sorted")
            if world == "hostile":
                _thin_out(connection, table)
        connection.execute(f"{_SHIFTS.format(secret=secret)} {_VIEWS} {VISIBLE}")
        connection.execute(f"{_COMMENTS.format(secret=secret)} CHECKPOINT")
        row_groups = connection.sql("SELECT DISTINCT row_group_id FROM pragma_storage_info('people')").fetchall()
        assert world == "mild" or len(row_groups) > 3


def _thin_out(connection, table):
    """Leaves few hidden rows, for speed. The index keeps DuckDB from merging the row groups that are left."""
    connection.execute(f"CREATE INDEX {table}_by_id ON {table} (id)")
    connection.execute(f"DELETE FROM {table} WHERE region <> 'EU' AND (id + 1000) % 100 <> 1")
