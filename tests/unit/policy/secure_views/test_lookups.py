from dataclasses import replace

import pytest

from policy.lint.mentions import Mentions, names_changed, names_defined_by
from policy.secure_views.lookups import Lookups
from policy.sql.definitions import Column, Definitions, Macro, Relation
from policy.sql.search_path import SearchPath
from policy.sql.tokenizer import tokens_of

TABLE = Relation("main", "t", "table", (Column("id", "INTEGER"),))
VIEW = Relation("main", "v", "view", query="SELECT mask(id) FROM t")
MASK = Macro("main", "mask", "scalar", (), '"Inner Part"()')
SOURCE = Definitions(relations=(TABLE, VIEW), macros=(MASK,))


@pytest.mark.parametrize(
    ("relations", "holds"),
    [
        ((TABLE, replace(TABLE, name="other")), True),
        ((replace(TABLE, columns=()),), False),
        ((), False),
        ((TABLE, replace(TABLE, schema="sales")), False),
    ],
)
def test_lookups_hold_until_a_name_that_was_tried_has_another_answer(relations, holds):
    lookups = Lookups(SOURCE)
    assert SearchPath((), ["sales"]).find(lookups.definitions.relations_by_key, ["t"]) == TABLE
    assert lookups.hold_in(Definitions(relations=relations)) == holds


@pytest.mark.parametrize(
    ("ddl", "affects"),
    [
        ("CREATE MACRO other() AS mask(1)", False),
        ("CREATE TABLE IF NOT EXISTS db.main.other AS FROM t", False),
        ("CREATE OR REPLACE TABLE db.main.T (n INTEGER)", True),
        ('CREATE OR REPLACE MACRO "inner part"() AS 1', True),
        ("CREATE MACRO date_part(a, b) AS 1", True),
        ("ALTER TABLE other RENAME TO t", True),
        ("DROP SCHEMA other CASCADE", True),
    ],
)
def test_ddl_affects_a_body_only_through_a_name_that_it_reaches(ddl, affects):
    assert Mentions(SOURCE).reached_from("FROM v").isdisjoint(names_defined_by(tokens_of(ddl))) != affects


def test_changed_names_are_those_added_removed_or_edited():
    after = Definitions(relations=(TABLE, replace(VIEW, name="w")), macros=(replace(MASK, definition="1"),))
    assert names_changed(SOURCE, after) == {"v", "w", "mask"}
