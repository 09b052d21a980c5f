"""Two databases that differ in all that their share hides, and in nothing that it shows."""

import duckdb

MARK = "HIDDEN"
"""In every hidden string of the hostile world."""

# Small row groups, so that a table of a few thousand rows has several, each with statistics of its own.
ROW_GROUP_SIZE = 2048

PERMITTED = """
    CREATE TABLE people AS SELECT
        (i * 40)::INTEGER AS id, 'EU' AS region, 'maria@acme.com' AS owner, (i % 17)::VARCHAR AS code,
        if(i % 11 = 0, NULL, i % 23 + 1)::BIGINT AS amount, '{ssn}' || lpad(i::VARCHAR, 4, '0') AS ssn,
        if(i % 2 = 0, 'gold', 'basic') AS tier, TIMESTAMPTZ '2026-01-01 00:00+00' + to_hours(i % 24) AS ts,
        '{{"n": ' || i % 5 || '}}' AS doc, ['t' || i % 3, 't' || i % 4] AS tags
    FROM range(1, 121) r(i);
    CREATE TABLE sales AS SELECT
        (i * 25)::INTEGER AS id, (i % 150 * 40)::INTEGER AS person_id, (i % 7)::INTEGER AS product_id, 'EU' AS region,
        'maria@acme.com' AS owner, (i % 9 + 1)::VARCHAR AS code, (i % 50 * 1.25)::DECIMAL(9, 2) AS amount,
        TIMESTAMPTZ '2026-01-01 00:00+00' + to_minutes(i) AS ts
    FROM range(1, 201) r(i);
"""

VISIBLE = """
    CREATE TABLE products (id INTEGER PRIMARY KEY, name VARCHAR NOT NULL, weight INTEGER DEFAULT 1);
    INSERT INTO products SELECT i, 'product ' || i, i * 3 FROM range(6) r(i);
    COMMENT ON TABLE products IS 'What we sell';
    CREATE VIEW totals AS SELECT person_id AS id, count(*) AS n, sum(amount) AS total FROM sales GROUP BY person_id;
    CREATE MACRO twice(x) AS x * 2;
    CREATE MACRO sales_of(wanted) AS TABLE SELECT id, person_id FROM sales WHERE product_id = wanted;
    CREATE TYPE size AS ENUM ('s', 'm');
"""

_POLICY_OBJECTS = """
    CREATE SCHEMA policy;
    CREATE TABLE policy.access (member VARCHAR, region VARCHAR, level VARCHAR);
    INSERT INTO policy.access VALUES ('maria@acme.com', 'EU', '1');
    CREATE MACRO policy.may_see(r) AS EXISTS (FROM policy.access WHERE region = r AND member = current_email());
    CREATE MACRO policy.last_four(x) AS 'XXX-' || right(x, 4);
"""
_POLICY_VIEWS = "CREATE VIEW policy.people_view AS FROM main.people; CREATE VIEW policy.sales_view AS FROM main.sales;"

_MILD = """
    INSERT INTO people SELECT 7 + i * 40, 'US', 'finn@acme.com', '5', 5, '000-00-0000', 'gold',
        TIMESTAMPTZ '2026-01-05 00:00+00', '{}', [] FROM range(30) r(i);
    INSERT INTO sales SELECT 3 + i * 25, 47, 1, 'US', 'finn@acme.com', '1', 1, TIMESTAMPTZ '2026-01-05 00:00+00'
        FROM range(10) r(i);
    ALTER TABLE people ADD COLUMN nickname VARCHAR DEFAULT 'none';
    CREATE TABLE archive AS SELECT 1 AS id;
    CREATE SCHEMA staging; CREATE TABLE staging.people AS SELECT 1 AS id; CREATE MACRO staging.helper() AS 1;
"""

# Values that fail a filter are few, since DuckDB goes row by row through each vector that holds one.
_HOSTILE = f"""
    INSERT INTO people SELECT i, if(i % 2 = 0, 'US', '{MARK}_land'), '{MARK}@acme.com',
        if(i % 500 = 1, '{MARK}(' || i, (i % 17)::VARCHAR),
        if(i % 2000 = 1001, 9223372036854775807, [5000000, -5000000][abs(i) % 2 + 1]),
        '{MARK}-' || i, '{MARK}_tier',
        TIMESTAMPTZ '2025-12-31 23:00+00' + to_hours(if(i % 2 = 0, -(abs(i) % 12), 25 + abs(i) % 12)),
        if(i % 2000 = 501, '{MARK}{{', '"{MARK}"'), ['{MARK}']
    FROM range(-500, 6000) r(i) WHERE i % 40 <> 0;
    INSERT INTO sales SELECT i, i % 9000, i % 9, 'US', '{MARK}@acme.com', if(i % 400 = 1, '{MARK}' || i, '0'),
        -9999999.99, TIMESTAMPTZ '2025-12-31 23:59+00' - to_minutes(i % 600)
    FROM range(6500) r(i) WHERE i % 25 <> 0;
    ALTER TABLE people ADD COLUMN salary VARCHAR DEFAULT '{MARK}';
    ALTER TABLE people ALTER tier TYPE ENUM ('{MARK}_tier', 'gold', 'basic');
    COMMENT ON TABLE people IS '{MARK}'; COMMENT ON COLUMN people.salary IS '{MARK}';
    INSERT INTO policy.access VALUES ('finn@acme.com', 'US', '{MARK}'), ('{MARK}', '{MARK}_land', '2');
    CREATE TABLE payroll (id INTEGER, note VARCHAR); INSERT INTO payroll VALUES (1, '{MARK}');
    CREATE TABLE product AS FROM payroll; CREATE VIEW peoples AS FROM payroll;
    CREATE SCHEMA vault; CREATE TYPE vault.grade AS ENUM ('{MARK}'); CREATE SEQUENCE vault.counter;
    CREATE MACRO vault.helper() AS '{MARK}'; CREATE MACRO vault.lower(x) AS '{MARK}';
    CREATE TABLE vault.people AS FROM payroll;
    COMMENT ON TABLE payroll IS '{MARK}';
"""

PATTERN = "products, totals"


def build_world(path, is_hostile):
    """Gives the number of row groups in `people`."""
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'; CREATE TEMP MACRO current_email() AS NULL")
        connection.execute(PERMITTED.format(ssn=f"{MARK}-" if is_hostile else "111-11-"))
        connection.execute(f"ATTACH '{path}' AS world (ROW_GROUP_SIZE {ROW_GROUP_SIZE}); USE world")
        connection.execute("CREATE TABLE people AS FROM memory.people; CREATE TABLE sales AS FROM memory.sales")
        connection.execute(_POLICY_OBJECTS + (_HOSTILE if is_hostile else _MILD))
        for table in ("people", "sales"):  # Hidden rows lie between the permitted ones.
            connection.execute(f"CREATE TABLE sorted AS FROM {table} ORDER BY id; DELETE FROM {table}")
            connection.execute(f"CHECKPOINT; INSERT INTO {table} FROM sorted; DROP TABLE sorted")
        connection.execute(f"{_POLICY_VIEWS} {VISIBLE} CHECKPOINT")
        return connection.execute("SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('people')").fetchone()[
            0
        ]
