"""Which columns a statement reads."""

from itertools import count, islice
from random import Random

import pytest

from catalog.errors import StatementError
from catalog.records import Policy, SecureView
from policy.enforce.identity import Identity
from policy.lint import lineage
from policy.lint.column_reads import ColumnReads
from policy.lint.exposure_rows import reader_exposure_rows
from policy.lint.survey import Survey
from policy.sql.duckdb_trees import path_of
from tests.security.twin.grammar import expand
from tests.support.sampling import sample_size

SCRIPT = """
    CREATE TABLE c AS FROM (VALUES ('1', 'b', 'x'), ('2', 'a', 'y'), ('x', '1', '2')) t (id, name, ssn);
    CREATE TABLE o AS FROM (VALUES ('1', 'x', 'a'), ('2', 'y', '1'), ('a', 'b', 'b')) t (id, ssn, total);
    CREATE TABLE g (a TEXT, b TEXT, made AS (left(b, 1)));
    CREATE VIEW everything AS FROM c;
    CREATE VIEW loud (who, what) AS SELECT name, upper(ssn) FROM c WHERE id > '0';
    CREATE MACRO secret_of(x) AS (SELECT max(ssn) FROM o WHERE id = x);
    CREATE MACRO same(x) AS x; CREATE MACRO top(x) AS max(x);
    CREATE MACRO people() AS TABLE FROM c;
    CREATE SCHEMA s; CREATE TABLE s.o (id TEXT, ssn TEXT); CREATE VIEW s.v AS SELECT secret_of('1') AS one"""
COLUMNS = ("c.id", "c.name", "c.ssn", "o.id", "o.ssn", "o.total")

QUERIES = {
    "query": (
        *["SELECT {items} FROM {source} {rest}"] * 5,
        "SELECT DISTINCT {items} FROM {source}",
        "SELECT {item}, {item} FROM {source} {set} SELECT {item}, {item} FROM {source}",
        "WITH w {aliases} AS ({query}) SELECT {items} FROM w t",
        "WITH c AS (SELECT ssn AS name, name AS id, id AS ssn FROM c) SELECT {items} FROM c t",
        "WITH RECURSIVE r AS (FROM c UNION SELECT name, ssn, id FROM r) SELECT {items} FROM r t",
    ),
    "source": (
        *("c t", "c t", "o t", "everything t {aliases}", "people() t", "({query}) t", "({query}) t {aliases}"),
        *("(SELECT {items} FROM {source}) t", "(SELECT {items}, {items} FROM {source}) t {aliases}"),
        "(SELECT * FROM c t {join}) t {aliases}",
        *("c t {join}", "(SELECT {items}, {items} FROM {source})"),
        "c t, LATERAL (SELECT {item}) u",
        "(UNPIVOT c ON {name} INTO NAME k VALUE total) t",
        "(PIVOT c ON {name} IN ('1' AS total, 'x' AS id_1) USING max({name}) {groups}) t",
    ),
    "join": (
        *("JOIN o u USING (id)", "FULL JOIN o u USING (ssn)", "NATURAL LEFT JOIN o u", "POSITIONAL JOIN o u"),
        *("JOIN o u ON t.{name} = u.total", "SEMI JOIN o u ON u.id = t.{name}", "RIGHT JOIN o u USING (id)"),
        *("LEFT JOIN o u USING (ssn)", "NATURAL FULL JOIN o u"),
    ),
    "items": ("{item}", "{item}", "{item}, {item}", "{star}", "{star}, {item}", "{item}, {star}"),
    "item": ("{column}", "{column}", "{column} AS {name}", "{value}", "{value} AS {name}"),
    "star": (
        *("*", "*", "t.*", "* EXCLUDE ({name})", "* EXCLUDE (t.{name})", "* REPLACE ({value} AS {name})"),
        *("* RENAME ({name} AS {name})", "* RENAME (t.ssn AS total)", "COLUMNS('s')", "COLUMNS('^i.*')"),
        *("COLUMNS(['{name}'])", "* LIKE '%s%'", "upper(COLUMNS(* EXCLUDE ({name})))", "COLUMNS('(s).*') AS name"),
        *("unnest(t)", "unnest(struct_pack({name} := {column}))", "COLUMNS('_1')"),
        *("COLUMNS('(ssn)') AS \"\\1_1\"", "same(COLUMNS('n'))"),
        *("unnamed_subquery.*", "* EXCLUDE (unnamed_subquery.{name})"),
    ),
    "value": (
        *("{column}", "upper({column})", "{name}.upper()", "t::TEXT", "#2", "secret_of({column})", "'1'"),
        *("(SELECT max({column}) FROM o)", "(SELECT {column})", "(SELECT max(t.{name}) FROM o t)"),
        *("CASE WHEN {column} = '1' THEN 'a' END", "(rank() OVER (ORDER BY {column}))::TEXT"),
        *("list_transform([{column}], lambda x: x || {column})[1]", "concat(*COLUMNS(*))"),
        *("(SELECT '1' FROM o t HAVING {column} > '1')", "same({column})", "top({name}) OVER (ORDER BY {column})"),
        *("(SELECT max(v) FROM o u, {lateral} l (v))", "(SELECT min(total) FROM o u WHERE (SELECT {outer}) > '1')"),
    ),
    "lateral": ("(SELECT {outer})", "(VALUES ({outer}))", "unnest([{outer}])"),
    "outer": ("{column}", "max({column})"),
    "column": ("{name}", "{name}", "t.{name}"),
    "name": (*["id", "name", "ssn"] * 3, "total", "id_1", "ssn_1"),
    "aliases": ("", "", "(ssn)", "(name, id)", "(total, id, name)"),
    "groups": ("", "GROUP BY {name}"),
    "set": ("UNION", "UNION ALL", "UNION ALL", "UNION ALL BY NAME", "EXCEPT"),
    "rest": (
        *("", "", "", "", "WHERE {value} > '1'", "GROUP BY ALL", "ORDER BY {column}, 1 LIMIT 1"),
        *("ORDER BY ALL LIMIT 2", "WHERE EXISTS (FROM o WHERE total = {column})", "ORDER BY 2 LIMIT 1"),
        *("WHERE {column} IN (SELECT {column} FROM o)", "QUALIFY rank() OVER (ORDER BY {column}) = 1"),
        "ORDER BY COLUMNS(*) DESC, {column} LIMIT 1",
    ),
}


@pytest.fixture(scope="module")
def read_by(database):
    reads, definitions = ColumnReads(database.builder, database.source), database.source.definitions
    find = database.source.search_path.find

    def read_by(sql):
        named = reads.named(
            database.connection.parse(sql),
            lambda node: find(definitions.relations_by_key, path_of(node)),
            lambda call, _: find(definitions.macros_by_key, path_of(call)) or (),
        )
        return [label.removeprefix("main.") for label in reads.shown(named, Identity("", None, ())).clear]

    return read_by


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT name FROM c", "c.name"),
        ("SELECT count(*) FROM c", ""),
        ("FROM c", "c.id c.name c.ssn"),
        ("SELECT * EXCLUDE (ssn) FROM c", "c.id c.name"),
        ("SELECT * REPLACE ('x' AS ssn) FROM c", "c.id c.name"),
        ("SELECT COLUMNS('na.*'), COLUMNS(['ID']) FROM c", "c.id c.name"),
        ("SELECT c FROM c", "c.id c.name c.ssn"),
        ("SELECT 1 FROM c WHERE ssn = 'x' ORDER BY name", "c.name c.ssn"),
        ("SELECT name FROM c ORDER BY ALL", "c.name"),
        ("SELECT name FROM c ORDER BY 1", "c.name"),
        ("SELECT name FROM c JOIN o USING (id)", "c.id c.name o.id"),
        ("SELECT name FROM c NATURAL JOIN o", "c.id c.name c.ssn o.id o.ssn"),
        ("SELECT name FROM (SELECT * FROM c JOIN o USING (id))", "c.id c.name o.id"),
        ("SELECT name FROM (SELECT * FROM c, o)", "c.name"),
        ("SELECT name FROM c WHERE EXISTS (SELECT * FROM o WHERE o.id = c.id)", "c.id c.name o.id"),
        ("SELECT (SELECT max(ssn) FROM o) FROM c", "o.ssn"),
        ("WITH w AS (FROM c) SELECT name FROM w", "c.name"),
        ("WITH w AS MATERIALIZED (SELECT name, ssn::INTEGER AS n FROM c) SELECT name FROM w", "c.name c.ssn"),
        ("SELECT name FROM (SELECT DISTINCT * FROM c)", "c.id c.name c.ssn"),
        ("SELECT name FROM (FROM c UNION ALL FROM o)", "c.name o.ssn"),
        ("SELECT list_transform([name], lambda x: x), current_date FROM c", "c.name"),
        ("SELECT name FROM everything", "c.name"),
        ("SELECT who FROM loud", "c.id c.name"),
        ("SELECT what FROM loud", "c.id c.ssn"),
        ("SELECT secret_of(name) FROM c", "c.name o.id o.ssn"),
        ("FROM s.v", "s.o.id s.o.ssn"),
        ("SELECT made FROM g", "g.b g.made"),
        ("PIVOT c ON name IN ('a') USING count(*) GROUP BY id", "c.id c.name"),
        ("PIVOT c ON name IN ('a') USING count(*)", "c.id c.name c.ssn"),
        ("SELECT x FROM (SELECT ssn AS name, alias.name AS x FROM c alias)", "c.name c.ssn"),
        ("SELECT (SELECT id_1 FROM (SELECT id, ssn AS id FROM c)) FROM (SELECT 1 AS id_1)", "c.id c.ssn"),
        ("SELECT (SELECT name FROM (SELECT COLUMNS('ssn') AS name FROM c)) FROM (SELECT 1 AS name)", "c.ssn"),
        ("SELECT total FROM (SELECT #3 FROM c) t (total)", "c.id c.name c.ssn"),
        ("SELECT unnamed_subquery.* FROM (SELECT ssn FROM c)", "c.ssn"),
        ("SELECT unnamed_subquery2.ssn FROM (SELECT 1 + 1), (SELECT ssn FROM c)", "c.ssn"),
        ("SELECT (SELECT ssn FROM (SELECT * RENAME (unnamed_subquery.ssn AS z) FROM (SELECT 1 ssn))) FROM c", "c.ssn"),
        ("SELECT (SELECT ssn FROM (SELECT * EXCLUDE (unnamed_subquery.ssn) FROM (SELECT 1 ssn, 2))) FROM c", "c.ssn"),
        ("SELECT * EXCLUDE (a_1) FROM (SELECT 1 a, 2 a, ssn a_1 FROM c)", "c.ssn"),
        ("SELECT * EXCLUDE (ssn) FROM (SELECT unnest({'ssn': 1}), ssn FROM c)", "c.ssn"),
        ("SELECT COLUMNS('_1') FROM (SELECT unnest({'ssn': 1}), ssn FROM c)", "c.ssn"),
        ("SELECT * EXCLUDE (ssn) FROM range(1), c", "c.id c.name"),
        ("SELECT (SELECT 1 FROM (SELECT 1 ssn) c HAVING ssn::INTEGER = 1) FROM c", "c.ssn"),
        ("SELECT name FROM c ORDER BY COLUMNS(*), name", "c.id c.name c.ssn"),
        ("SELECT DISTINCT ON (COLUMNS(*)) name FROM c", "c.id c.name c.ssn"),
        ("SELECT (SELECT u FROM (SELECT '' ssn), unnest([list(ssn)]) t (u)) FROM c", "c.ssn"),
        ("SELECT (SELECT u FROM (SELECT '' ssn), (SELECT list(ssn)) t (u)) FROM c", "c.ssn"),
        ("SELECT (SELECT 1 FROM (SELECT '' ssn) WHERE (SELECT max(ssn)) = 'y') FROM c", "c.ssn"),
        ("""SELECT EXISTS (SELECT COLUMNS('ssn') "x\\0" FROM c WHERE xssn = 'x') FROM (SELECT 1 xssn)""", "c.ssn"),
        ("SELECT * EXCLUDE (ssn) FROM (SELECT same(ssn), 1 ssn FROM c)", "c.ssn"),
        ("SELECT top(name) OVER (PARTITION BY id ORDER BY ssn) FROM c", "c.id c.name c.ssn"),
        ("SUMMARIZE c", "c.id c.name c.ssn"),
        ("DESCRIBE c", ""),
    ],
)
def test_a_statement_reads_just_these_columns(read_by, sql, expected):
    assert " ".join(read_by(sql)) == expected


def result_of(database, sql, changed=None):
    """Returns the sorted rows, or None if the query fails. The `changed` column then has other values."""
    database.connection.run("BEGIN")
    try:
        if changed:
            database.connection.run("UPDATE {} SET {} = (9 - rowid) || 'NEW'".format(*changed.split(".")))
        return sorted(map(repr, database.connection.run(sql)))
    except StatementError:
        return None
    finally:
        database.connection.run("ROLLBACK")


def valid_queries(database, seed, most):
    random = Random(seed)
    queries = (expand(random, QUERIES, "{query}") for _ in count())
    return islice((sql for sql in queries if len(sql) <= 400 and result_of(database, sql)), sample_size(most))


@pytest.mark.slow
def test_a_column_whose_values_change_the_result_is_always_found(database, read_by):
    for sql in valid_queries(database, 0, 200):
        before = result_of(database, sql)
        for column in sorted(set(COLUMNS) - set(read_by(sql))):
            assert result_of(database, sql, column) == before, (sql, column)


@pytest.mark.slow
def test_a_column_whose_values_come_through_a_secure_view_is_always_visible(database):
    for sql in valid_queries(database, 1, 100):
        names = tuple(row[0] for row in database.connection.run(f"DESCRIBE FROM ({sql})"))
        exposure = database.exposure(Policy(("g",), (SecureView("main", "v", sql, False, names),)))
        survey = Survey("s", exposure, exposure.rulings, database.source, database.builder, {})
        [rows] = reader_exposure_rows(survey, [Identity("", None, ())])
        visible = {f"{row.table_name}.{row.column_name}" for row in rows if row.exposure == "visible"}
        for column in sorted(set(COLUMNS) - visible):
            assert "NEW" not in str(result_of(database, sql, column)), (sql, column)


def test_a_query_with_millions_of_columns_is_followed_in_few_steps(read_by):
    doubling = ", ".join(f"w{n + 1} AS (SELECT *, * FROM w{n})" for n in range(40))
    assert read_by(f"WITH w0 AS (SELECT name FROM c), {doubling} SELECT 1 FROM c WHERE id = '1'") == ["c.id"]


def test_a_statement_that_takes_long_to_follow_is_given_up(database, monkeypatch):
    monkeypatch.setattr(lineage, "_MAX_STATEMENT_SECONDS", -1)
    reads = ColumnReads(database.builder, database.source)
    assert reads.named(database.connection.parse("SELECT who FROM loud"), lambda node: None, None) is None
    shown = reads.shown(reads.mentioned("SELECT who FROM loud"), Identity("", None, ()))
    assert shown.clear == ("main.c.id", "main.c.name", "main.c.ssn")
