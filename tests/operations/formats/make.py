"""Writes the sample data folder of the present format.

Run it once for each new one: python -m tests.operations.formats.make
"""

import signal
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import httpx

from tests.support.harness import Server

# The server is killed after the last insert, so that row is in a WAL.
OWNERS_SQL = """
    CREATE DATABASE shop; USE shop;
    CREATE TABLE orders AS FROM (VALUES (1, 'EU', '123-45'), (2, 'US', '678-90')) t(id, region, ssn);
    CREATE TABLE payroll (n INTEGER);
    COPY orders TO 'orders.csv'"""
SHARES_SQL = """
    CREATE SHARE frozen (UPDATE MANUAL, ACCESS UNRESTRICTED, INCLUDE_PATTERN 'orders');
    CREATE SHARE live (INCLUDE_PATTERN '') WITH SECURE VIEW REPLACES orders AS (
        SELECT id, right(ssn, 2) AS ssn FROM orders WHERE region = 'EU' AND current_email() = 'maria@acme.com');
    GRANT READ ON SHARE live TO ROLE sales;
    INSERT INTO orders VALUES (3, 'EU', '000-11')"""

RULES_SQL = """
    CREATE TABLE staff AS SELECT 'Ada' AS name; CREATE TABLE stg_staff AS FROM staff;
    CREATE SHARE ruled (ACCESS ORGANIZATION, EXCLUDE_PATTERN 'stg_*') WITH
        RULE us FILTER COLUMNS 'orders.region' USING (value = 'US'), RULE private HIDE COLUMNS 'ssn, staff.name';
    ALTER TABLE staff RENAME TO old_staff"""

SOURCE_SQL = """
    CREATE SECRET keys (TYPE s3, KEY_ID 'sample', SECRET 'sample');
    COPY orders TO 'export' (FORMAT parquet, PARTITION_BY region);
    CREATE DATABASE lake FROM SOURCE 'export' (SECRET keys)"""

AUDIT_SQL = """
    CREATE MACRO mask(x) AS x; CREATE TYPE mood AS ENUM ('sad');
    CREATE SHARE gone (INCLUDE_PATTERN 'orders') WITH RULE ids MASK COLUMNS 'ssn' USING (mask(value));
    GRANT READ ON SHARE gone TO gus; CREATE OR REPLACE MACRO mask(x) AS '***'; DROP SHARE gone"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder).start().add_cast()
        server.connect("admin").execute("CREATE ROLE sales; GRANT ROLE sales TO USER maria")
        olivia = server.connect("olivia")
        olivia.execute(OWNERS_SQL)
        olivia.execute(SHARES_SQL)
        url, token = olivia.rows("DESCRIBE SHARE frozen")[0][1], server.connect("maria").value("CREATE TOKEN laptop")
        server.connect("maria", "live").execute("FROM orders")
        with closing(sqlite3.connect(server.data_dir / "catalog.sqlite")) as catalog:
            [(version,)] = catalog.execute("SELECT version_num FROM alembic_version")
        if version > "0001":
            server.connect("admin").execute("ALTER USER maria SET ATTRIBUTE region = 'EU'")
            olivia.execute("FROM md_information_schema.access_history")  # Reading the history writes it to the catalog.
        if version > "0003":
            server.connect("admin").execute("ALTER ROLE sales SET LIMIT max_rows = 1000")
        if version > "0004":
            olivia.execute(RULES_SQL)
        if version > "0005":
            server.connect("admin").execute("GRANT IMPERSONATE ON USER maria TO USER omar")
        if version > "0006":
            server.connect("admin").execute(
                "CREATE USER lee; ALTER USER lee LINK ISSUER 'https://id.example' SUBJECT '7'"
            )
        if version > "0007":
            olivia.execute(SOURCE_SQL)
        if version > "0008":
            server.connect("admin").execute("GRANT AUDIT TO USER finn")
            olivia.execute(AUDIT_SQL)
            server.connect("omar").execute(
                "CREATE DATABASE mine; ATTACH 'olivia.ruled'; CREATE VIEW mine.saved AS FROM ruled.orders"
            )
            query = {"name": "mine", "database": "live", "sql": "FROM orders"}
            headers = {"Authorization": f"Bearer {token}"}
            httpx.post(
                f"http://127.0.0.1:{server.http_port}/api/v1/saved-queries", json=query, headers=headers
            ).raise_for_status()
        server.stop(signal.SIGKILL)
        (Path(folder) / "secrets").write_text(f"{url}\n{token}\n")
        with tarfile.open(Path(__file__).with_name(f"{version}.tar.xz"), "x:xz") as archive:
            for name in ("data", "secrets"):
                archive.add(Path(folder) / name, name, filter=without_scratch)


def without_scratch(member):
    member.uname, member.gname, member.uid, member.gid = "", "", 0, 0
    return None if member.name.startswith("data/scratch/") else member


if __name__ == "__main__":
    main()
