"""The finder of names and the rewriter by themselves, on the cases in `cases/rewriter.sql`."""

import pytest

from catalog.errors import SqlState, StatementError
from policy.rewrite.references import find_references
from policy.rewrite.rewriter import Substitute, rewrite
from policy.sql.search_path import SearchPath
from tests.support.case_file import read_case_file
from tests.support.harness import CASES

FILE = read_case_file(CASES / "rewriter.sql")

SEARCH_PATH = SearchPath({"shop"})
TABLES = {key: key for key in (("main", "orders"), ("main", "customers"), ("sales", "targets"))}
SCALAR_MACROS, TABLE_MACROS = {("main", "doubled"): "macro1"}, {("main", "orders_over"): "macro2"}
TYPES = {("main", "mood"): "ENUM('sad', 'happy')"}


class ReaderResolver:
    is_gated = True

    def table(self, name):
        if key := SEARCH_PATH.find(TABLES, name.path):
            return Substitute(("engine", *key), ("shop", *key))
        raise StatementError(SqlState.UNDEFINED_TABLE, f"no table {name.path[-1]}")

    def function(self, path, is_table):
        return SEARCH_PATH.find(TABLE_MACROS if is_table else SCALAR_MACROS, path)

    def type(self, path):
        return SEARCH_PATH.find(TYPES, path)


class BuilderResolver(ReaderResolver):
    is_gated = False

    def table(self, name):
        key = SEARCH_PATH.find(TABLES, name.path)
        return key and Substitute(("temp", "main", f"{key[1]}_stream"), ("shop", *key))


def refusal_of(references):
    with pytest.raises(StatementError) as caught:
        rewrite(references, ReaderResolver())
    return f"{caught.value.position} {caught.value.message}"


def pivot_queries_of(references):
    queries = rewrite(references, ReaderResolver()).pivot_queries()
    return "; ".join(f"{enum} = {' '.join(sql.splitlines())}" for enum, sql in queries)


OUTCOMES = {
    "reader": lambda references: rewrite(references, ReaderResolver()).sql,
    "builder": lambda references: rewrite(references, BuilderResolver()).sql,
    "pivot": pivot_queries_of,
    "written": lambda references: ", ".join(".".join(table.path) for table in references.tables if table.is_written),
    "refused": refusal_of,
    "problem": lambda references: references.problem,
}


@pytest.mark.parametrize("case", FILE.cases)
def test_case_holds(case):
    [step] = FILE.cases[case]
    references = find_references(step.sql)
    assert step.labeled
    assert {label: OUTCOMES[label](references) for label in step.labeled} == step.labeled


def test_position_in_the_rewritten_text_leads_back_to_the_original():
    sql = "SELECT first FROM orders, customers WHERE last"
    rewritten = rewrite(find_references(sql), ReaderResolver())
    for word in ("first", "orders", "customers", "last"):
        assert rewritten.original_position(rewritten.sql.index(word) + 1) == sql.index(word) + 1


def test_only_parameters_with_a_type_are_cast():
    references = find_references("SELECT $1, '$1', $2 FROM orders WHERE id = $1")
    rewritten = rewrite(references, ReaderResolver()).with_casts(references.parameters, {1: "INT"})
    assert (
        rewritten.sql == """SELECT CAST($1 AS INT), '$1', $2 FROM "engine"."main"."orders" WHERE id = CAST($1 AS INT)"""
    )
