"""DuckDB files as an owner's own tools leave them."""

import subprocess
import sys

import duckdb

NIGHTLY = """
    CREATE TABLE orders AS
        SELECT range AS id, ['EU', 'US'][range % 2 + 1] AS region, {build} AS build FROM range({rows});
    CREATE VIEW stg_orders AS SELECT * FROM "dev"."main"."orders";
    CREATE VIEW a_summary AS SELECT build, count(*) AS n FROM "dev"."main"."stg_orders" GROUP BY build;
"""


def build_file(path, sql, catalog="dev"):
    """The file's definitions keep the name `catalog`, as in a file from DuckDB 1.

    DuckDB 2 takes a view's own catalog out of it, so the views are bound against a twin that has that name.
    """
    path.unlink(missing_ok=True)
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH ':memory:' AS {catalog}; USE {catalog}; {sql}")
        connection.execute(f"ATTACH '{path}' AS built; USE built; {sql}")


def nightly(server, build, extra="", rows=10):
    """Writes Olivia's `nightly.duckdb`, with the views of a dbt project."""
    build_file(server.files("olivia") / "nightly.duckdb", NIGHTLY.format(build=build, rows=rows) + extra)


def open_for_writing(path, sql):
    """Starts another program, which has committed `sql` and holds the file until it is killed."""
    script = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.execute(sys.argv[2]); print(flush=True); input()"
    writer = subprocess.Popen([sys.executable, "-c", script, path, sql], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    writer.stdout.readline()
    return writer


def stored_files(server, area):
    return sorted((server.data_dir / area).glob("*/*.duckdb"))
