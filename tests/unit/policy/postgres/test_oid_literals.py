"""A query that is translated with stand-ins for its OIDs comes out exactly as it would without them."""

from dataclasses import replace

import pytest

from policy.postgres.oid_literals import with_oids, with_stand_ins
from policy.postgres.surroundings import Surroundings
from policy.rewrite.analyze import read_references

ABOUT_ONE_TABLE = [
    "SELECT c.oid::pg_catalog.regclass FROM pg_catalog.pg_class c WHERE c.oid = '{0}' ORDER BY 1",
    "SELECT oid='{0}' FROM pg_catalog.pg_class WHERE oid = '{0}' AND pg_catalog.pg_relation_is_publishable('{0}')",
    "SELECT 1 FROM pg_catalog.pg_constraint WHERE conrelid IN (VALUES ('{0}'::pg_catalog.regclass)) OR oid = '16384'",
    "SELECT pg_catalog.pg_get_viewdef('{0}', true), to_char(1, '99999') FROM t WHERE id = '{0}'",
    "SELECT pg_catalog.unreadable( FROM t WHERE id = '{0}'",
]


def without_words(references):
    """The words that may name a column include each string, though an OID never names one."""
    tables = [replace(table, demand=table.demand.conditions) for table in references.tables]
    return replace(references, tables=tables)


@pytest.mark.parametrize("query", ABOUT_ONE_TABLE)
def test_tables_share_a_translation_and_keep_their_own_oids(query):
    outline, _ = with_stand_ins(query.format(1603444951))
    shared = read_references(outline, False, 1000, Surroundings())
    for oid in (1603444951, 2000000007):
        its_outline, oids = with_stand_ins(sql := query.format(oid))
        assert its_outline == outline
        restored = replace(shared, sql=with_oids(shared.sql, oids))
        assert without_words(restored) == without_words(read_references(sql, False, 1000, Surroundings()))


@pytest.mark.parametrize(
    "rest",
    [
        "to_char(1, '99999')",
        "1 = '12345'::numeric",
        "1 = '12345' ::numeric",
        "1 AS \"a = '12345' b\"",
        "$$a = '12345' b$$",
        "a = '12345', '00001'",
        "a = '12345', 'open",
    ],
)
def test_string_that_may_be_no_oid_is_left_alone(rest):
    sql = f"SELECT pg_catalog.version(), {rest}"
    assert with_stand_ins(sql) == (sql, {})
