"""SIGKILL at random points loses nothing that was acknowledged, and leaves nothing half done.

Each writer moves one thing through numbered versions. After a kill it must be wholly at the last version that was
acknowledged, or wholly at the one that was under way. `make faults` runs 1,000 points.
"""

import os
import random
import signal
import time
from collections import Counter

import psutil
import psycopg
import pytest

from tests.support.harness import wait_until
from tests.support.workloads import in_background

pytestmark = pytest.mark.slow

POINTS = int(os.environ.get("DUCKSHARE_TEST_KILLS", 2))
POINTS_PER_SERVER = min(POINTS, 40)

SET_UP = """
    CREATE DATABASE books; USE books;
    CREATE TABLE debits AS SELECT 0 AS version; CREATE TABLE credits AS SELECT 0 AS version;
    CREATE TABLE bulk AS SELECT 0 AS version, hash(range) AS noise FROM range(150000);
    CREATE TABLE people AS FROM (VALUES ('EU'), ('US')) AS t (region);
    CREATE SHARE edited (ACCESS ORGANIZATION, INCLUDE_PATTERN 'main.people') WITH
        SECURE VIEW REPLACES people AS (SELECT region, 0 AS version FROM people WHERE region = 'EU'),
        SECURE VIEW twin AS (SELECT 0 AS version FROM people WHERE region = 'EU');
    CREATE DATABASE draft; USE draft;
    CREATE TABLE pages AS SELECT 0 AS version, region FROM books.people;
    CREATE SHARE published (ACCESS ORGANIZATION, UPDATE MANUAL) WITH
        SECURE VIEW REPLACES pages AS (FROM pages WHERE region = 'EU');
    CREATE DATABASE nightly FROM draft;
    CREATE SHARE swapped FROM nightly (ACCESS ORGANIZATION) WITH
        SECURE VIEW REPLACES pages AS (FROM pages WHERE region = 'EU');
"""

WRITERS = {
    "transactions": ["BEGIN; INSERT INTO debits VALUES ({0}); INSERT INTO credits VALUES ({0}); COMMIT"],
    "rewrites": ["CREATE OR REPLACE TABLE bulk AS SELECT {0} AS version, hash(range + {0}) FROM range(150000)"],
    "policy edits": [
        """ALTER SHARE edited
        ADD OR REPLACE SECURE VIEW REPLACES people AS (SELECT region, {0} AS version FROM people WHERE region = 'EU'),
        ADD OR REPLACE SECURE VIEW twin AS (SELECT {0} AS version FROM people WHERE region = 'EU')"""
    ],
    "publications": [
        "UPDATE draft.pages SET version = {0}",
        "UPDATE SHARE published",
        "CREATE OR REPLACE DATABASE nightly FROM draft",
    ],
}


def read_versions(server):
    """Returns, for each writer, the version at which each of its statements stands."""
    olivia, edited = server.connect("olivia", "books"), server.connect("maria", "edited")
    last = olivia.value("SELECT max(version) FROM debits")
    for table in ("debits", "credits"):
        assert olivia.column(f"FROM {table} ORDER BY 1") == list(range(last + 1))
    [(bulk, count)] = olivia.rows("SELECT version, count(*) FROM bulk GROUP BY 1")
    [(region, policy)] = edited.rows("FROM people")
    assert (count, region, edited.value("FROM twin")) == (150_000, "EU", policy)
    assert edited.column("SHOW TABLES") == ["people", "twin"]
    publications = [olivia.value("SELECT DISTINCT version FROM draft.pages")]
    for share in ("published", "swapped"):
        [(version, region)] = server.connect("maria", share).rows("FROM pages")
        assert region == "EU"
        publications.append(version)
    assert len(list(server.data_dir.glob("snapshots/*/*"))) == 1
    return {"transactions": [last], "rewrites": [bulk], "policy edits": [policy], "publications": publications}


def write_until_killed(connection, statements, acknowledged, counts, name):
    """Gives the versions that would stand if the statement under way had finished."""
    while True:
        version = max(acknowledged) + 1
        for index, statement in enumerate(statements):
            while True:
                try:
                    connection.execute(statement.format(version))
                    break
                except (
                    psycopg.errors.SerializationFailure
                ):  # The swap of a database ends the transactions that wrote to it.
                    counts["retries"] += 1
                except psycopg.OperationalError as error:
                    assert error.sqlstate in (None, "58000", "08007"), error
                    return [*acknowledged[:index], version, *acknowledged[index + 1 :]]
            acknowledged[index] = version
            counts[name] += 1


@pytest.mark.timeout(120 + 30 * POINTS_PER_SERVER)
@pytest.mark.parametrize("seed", range(POINTS // POINTS_PER_SERVER))
def test_sigkill_keeps_each_acknowledged_change_and_halves_none(start_server, seed):
    server, chance, counts = start_server(), random.Random(seed), Counter()
    server.connect("olivia").execute(SET_UP)
    versions = read_versions(server)
    for point in range(POINTS_PER_SERVER):
        writers = {
            name: in_background(
                write_until_killed, server.connect("olivia", "books"), sql, versions[name], counts, name
            )
            for name, sql in WRITERS.items()
        }
        first = chance.choice(
            list(WRITERS)
        )  # Without this wait, a slow machine would put every kill ahead of the writers' work.
        wait_until(lambda first=first, before=counts[first]: counts[first] > before)
        children = psutil.Process(server.process.pid).children(recursive=True)
        time.sleep(chance.uniform(0, 0.6))
        server.process.kill()
        for child in (
            children if point % 2 else ()
        ):  # A killed container loses its engines too. Otherwise they end by themselves.
            try:
                child.kill()
            except psutil.NoSuchProcess:
                continue
        under_way = {name: writer.result() for name, writer in writers.items()}
        acknowledged, versions = versions, read_versions(server.restart(signal.SIGKILL))
        for name, found in versions.items():
            assert found in (acknowledged[name], under_way[name]), (point, name)
            counts["applied but not acknowledged"] += found != acknowledged[name]
    print(f"\n{POINTS_PER_SERVER} kills: {dict(counts)}")
