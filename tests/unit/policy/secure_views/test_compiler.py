"""The secure-view compiler by itself, on the cases in `cases/compiler.sql`."""

import re
from random import Random

import duckdb
import pytest

from catalog.records import SecureView
from policy.enforce import functions
from policy.secure_views.compiler import Source, compile_secure_view
from policy.sql.quoting import quote_identifier
from server.engine.duck.connection import Connection
from server.engine.duck.definitions_reader import read_definitions
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.engine.share.catalog_builder import CatalogBuilder
from tests.security.twin.grammar import expand
from tests.support.case_file import read_case_file
from tests.support.harness import CASES
from tests.support.sampling import sample_size

FILE = read_case_file(CASES / "compiler.sql")
SOURCE = "\n".join(step.action for step in FILE.preamble)

FILTERS = {
    "condition": ("{test}", "{test}", "NOT ({test})", "{test} OR {test}", "({test}) IS NULL", "({test}) IS NOT TRUE"),
    "test": (
        "{row} {among} (SELECT {value}, {value} FROM pairs WHERE id {some})",
        "{value} {among} (SELECT {value} FROM pairs WHERE id {some})",
        "{row} {compared} {row}",
        "{value} {compared} {value}",
        "{row} IN ({row}, {row})",
        "{value} BETWEEN {value} AND {value}",
        "EXISTS (FROM pairs o WHERE o.id {some} AND (o.a, o.b) {compared} (pairs.a, upper(pairs.b)))",
        "{value} {compared} (SELECT max({value}) FROM pairs WHERE id {some})",
    ),
    "row": ("({value}, {value})", "(a, b)"),
    "value": ("a", "b", "a", "b", "'x'", "NULL::TEXT", "left(a, 1)", "coalesce(b, 'x')"),
    "among": ("IN", "NOT IN", "= ANY", "<> ALL"),
    "compared": ("=", "<>", "<", "IS DISTINCT FROM"),
    "some": ("= 1", "< 3", "> 3", "> 9"),
}


class RecordingBuilder(CatalogBuilder):
    def create_barrier(self, sql):
        self.barriers.append(sql)
        return super().create_barrier(sql)


@pytest.fixture(scope="module")
def compile_body():
    connection = Connection(duckdb.connect())
    connection.run(f"ATTACH ':memory:' AS {quote_identifier(EMPTY_CATALOG)}; ATTACH ':memory:' AS db; USE db")
    connection.run(f"CREATE TEMP MACRO current_email() AS NULL; {SOURCE}")
    source = Source("db", "db", read_definitions(connection, "db"))
    builder = RecordingBuilder(connection, "share")

    def run(body, saved_columns=()):
        builder.barriers = []
        compiled = compile_secure_view(SecureView("main", "s", body, False, saved_columns), source, builder)
        return compiled, builder.barriers, connection.run(f"FROM ({compiled.sql}) ORDER BY ALL")

    return run


@pytest.mark.parametrize("case", FILE.cases)
def test_case_holds(compile_body, case):
    [step] = FILE.cases[case]
    compiled, barriers, rows = compile_body(step.sql)
    found = {
        "path": "direct"
        if compiled.ignores_time_zone
        else "direct in UTC"
        if compiled.allows_direct_path
        else "slices",
        "rows": "; ".join(" | ".join(map(str, row)) for row in rows),
        "columns": ", ".join(column.name for column in compiled.columns),
        "barrier": " -- ".join(barriers),
        "above": compiled.sql,
    }
    expected = step.labeled
    assert expected
    assert {key: re.sub(r'"duckshare\$share"\S+"', "barrier", found[key]) for key in expected} == expected


def test_guards_do_not_change_what_a_filter_gives_when_nothing_fails(compile_body):
    plain, random = duckdb.connect(), Random(0)
    plain.execute(SOURCE)
    for _ in range(sample_size(150)):
        body = "SELECT id FROM pairs WHERE " + expand(random, FILTERS, "{condition}")
        assert compile_body(body)[2] == plain.execute(f"{body} ORDER BY id").fetchall(), body


def test_view_that_was_saved_with_a_column_named_by_its_text_still_opens(compile_body):
    saved = ("id", "md5((ssn || 'PEPPER'))")
    compiled, _, rows = compile_body("FROM (SELECT id, md5(ssn || 'PEPPER') FROM t WHERE id = 1)", saved)
    assert ([column.name for column in compiled.columns], len(rows)) == (["id", "md5"], 1)


def test_no_zoneless_function_makes_a_zoned_value_from_unzoned_ones():
    making = duckdb.sql("""
        SELECT DISTINCT function_name FROM duckdb_functions()
        WHERE return_type LIKE '%TIME ZONE%'
            AND NOT regexp_matches(parameter_types::VARCHAR, 'TIME ZONE|TZ')""").fetchall()
    names = {name for (name,) in making}
    assert {"to_timestamp", "make_timestamptz"} <= names and names.isdisjoint(functions.ZONELESS)
