"""With `dialect = 'postgres'`, a statement gets the answer that PostgreSQL 15 gives on the same rows, or an error."""

import re

import duckdb
import pytest

from policy.enforce import functions
from policy.postgres.typed.signatures import SIGNATURES, choose, named_type
from policy.postgres.typed.types import of_written
from server.engine.pg_catalog.installer import find_function
from tests.differential import generate
from tests.differential.compare import difference
from tests.differential.sides import Sides
from tests.support.sampling import FUZZ_SEED, FUZZ_STATEMENTS

pytestmark = pytest.mark.system

QUICK_STATEMENTS = 1200

# These tell of the server or the session, and tests/acceptance/pg_catalog compares them.
OF_THE_SYSTEM = re.compile(
    r"pg_(?!size_pretty|typeof|sleep$)|has_|inet_|current_|to_reg|reg(?!exp|r_)|txid_|acl|_pg_|\w+_description|version|session_user"
    r"|format_type|row_security|makeaclitem|set_config|nextval|currval|setval|brin_|gin_|mxid_age|array_in$|getdatabaseencoding|getpgusername|bpchar$"
)
# These are syntax to the translator, or give no value that two servers could agree on.
NOT_GENERATED = {"pg_sleep", "random", "setseed", "gen_random_uuid", "statement_timestamp", "clock_timestamp"}
NOT_GENERATED |= {"current_timestamp", "localtime", "localtimestamp", "postgres_vector_subscripts"}


@pytest.fixture
def sides(server, postgres):
    made = Sides(server, postgres)
    yield made
    made.close()


def require_the_same_answers(tally):
    print(dict(tally.counts), f"errors here: {tally.error_share:.1%}")
    assert tally.differences == []
    assert tally.error_share < 0.05


def test_some_generated_statements_get_postgresql_answers(sides):
    require_the_same_answers(sides.compare(0, QUICK_STATEMENTS))


@pytest.mark.long
@pytest.mark.timeout(0)
@pytest.mark.parametrize("half", [0, 1])
def test_many_generated_statements_get_postgresql_answers(sides, half):
    require_the_same_answers(sides.compare(2 * FUZZ_SEED + half, FUZZ_STATEMENTS))


def test_comparison_sees_what_duckdb_dialect_answers_otherwise(sides):
    sides.readers["UTC"].execute("SET dialect = 'duckdb'")
    for sql, kind in {
        "SELECT 1 AS Total": "names",
        "SELECT 7 / 2 AS half": "types",
        "SELECT round(2.5::float8) AS even": "values",
        "SELECT 1 AS one WHERE (1, NULL) = (1, NULL)": "rows",
        "SELECT x FROM k ORDER BY x DESC --ordered": "values",
    }.items():
        assert difference(generate.Statement(sql, "UTC", "exact"), *sides.answers(sql)).startswith(kind)


def test_each_function_that_both_servers_have_is_equal_translated_or_refused(sides):
    found = sides.judges["UTC"].execute("""
        SELECT proname, array(SELECT format_type(kind, NULL) FROM unnest(proargtypes) kind),
            prokind = 'a' AND pronargs > 0 AND (SELECT aggkind <> 'n' FROM pg_aggregate WHERE aggfnoid = oid)
        FROM (SELECT oid, proname, pronamespace, prokind, pronargs, CASE WHEN provariadic = 0 THEN proargtypes::oid[]
            ELSE proargtypes[:pronargs - 2] || provariadic END AS proargtypes FROM pg_proc) p
        WHERE pronamespace = 'pg_catalog'::regnamespace""")
    built_in = {name for (name,) in duckdb.sql("SELECT function_name FROM duckdb_functions()").fetchall()}
    stand_ins = {"anyarray": "int4[]", "anycompatiblearray": "int4[]", "record": "int4", "character": "bpchar"}
    unsorted = []
    for name, parameters, is_ordered_set in found.fetchall():
        if any("range" in each or each in ("anyenum", "name") for each in parameters):
            continue  # DuckDB has no ranges. Enums are opaque to the translator.
        is_ours = name in built_in or name in functions.ALLOWED or find_function(None, name, table=False)
        types = [
            named_type(stand_ins.get(each, "int4")) if "any" in each or each in stand_ins else of_written(each)
            for each in parameters
        ]
        if is_ours and not OF_THE_SYSTEM.match(name) and all(kind.name != "opaque" for kind in types):
            chosen = choose(name + " within group" * bool(is_ordered_set), types, is_operator=False)
            unsorted += [f"{name}({', '.join(parameters)})"] * (chosen is None or "?" in chosen[1])
    assert sorted(unsorted) == []


def test_each_function_that_is_not_refused_is_generated():
    forms = [*generate.LEAVES.values(), *generate.BRANCHES.values(), [form for _, _, form in generate.STATEMENTS]]
    text = " ".join(form for each in forms for form in each).lower()
    names = {
        name.removesuffix(" within group") for name, each in SIGNATURES.items() if {s.body for s in each} != {"refused"}
    }
    missing = {name for name in names - NOT_GENERATED if not OF_THE_SYSTEM.match(name) and name.lower() not in text}
    assert missing == set()
