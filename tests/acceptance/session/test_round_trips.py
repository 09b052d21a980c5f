"""Every type, as a result and then as a parameter, in text and in binary. DuckDB itself says whether it is the same."""

import psycopg
import pytest
from hypothesis import given

from tests.support.sampling import examples
from tests.support.type_samples import SAMPLES, Sample

INTEGERS, TEXTS, DATES = ({sample.duckdb_type: sample for sample in SAMPLES}[n] for n in ("BIGINT", "VARCHAR", "DATE"))
NESTED = [
    ("{'a': v::BIGINT, 'b c': [v]}", 'STRUCT(a BIGINT, "b c" VARCHAR[])', INTEGERS),
    ("MAP {'k': v}", "MAP(VARCHAR, VARCHAR)", TEXTS),
    ("[[v::DATE], NULL, []]", "DATE[][]", DATES),
]


@pytest.fixture(scope="module")
def connection(shop_share):
    with psycopg.connect(shop_share.url, autocommit=True) as connection:
        yield connection.pgconn


def run(connection, sql, values, binary_values=False, binary_results=False, oids=None):
    result = connection.exec_params(sql.encode(), values, oids, [binary_values] * len(values), binary_results)
    assert result.status == psycopg.pq.ExecStatus.TUPLES_OK, result.get_error_message()
    return result


def assert_round_trip(connection, expression, kind, texts):
    """Sends back the list of these values, and its first value by itself. Text is sent without a type."""
    literals = ", ".join("NULL" if text is None else "'{}'".format(text.replace("'", "''")) for text in texts)
    source = f"(SELECT list_transform([{literals}]::VARCHAR[], lambda v: {expression}) AS many, many[1] AS one)"
    for binary in (False, True):
        sent = run(connection, f"SELECT one, many FROM {source}", [], binary_results=binary)
        values, oids = [sent.get_value(0, 0), sent.get_value(0, 1)], [sent.ftype(0), sent.ftype(1)]
        same = f"SELECT one IS NOT DISTINCT FROM $1::{kind}, many IS NOT DISTINCT FROM $2::{kind}[] FROM {source}"
        # DuckDB has no cast from DECIMAL to BIGNUM, and its casts from JSON know only its own spellings.
        is_declared = binary and kind != "BIGNUM" and oids[0] != psycopg.postgres.types["json"].oid
        result = run(connection, same, values, binary, oids=oids if is_declared else None)
        assert [result.get_value(0, 0), result.get_value(0, 1)] == [b"t", b"t"], values


@pytest.mark.parametrize(
    ("expression", "kind", "sample"),
    [(f"v::{sample.duckdb_type}", sample.duckdb_type, sample) for sample in SAMPLES] + NESTED,
    ids=lambda value: "" if isinstance(value, Sample) or value.startswith("v::") else value,
)
def test_value_comes_back_the_same(connection, expression, kind, sample):
    @examples(5)
    @given(sample.lists())
    def check(texts):
        assert_round_trip(connection, expression, kind, texts)

    check()
