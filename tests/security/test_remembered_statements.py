"""A statement that differs from an earlier one only in its digits or letters is still checked for what it is."""

import pytest


@pytest.fixture
def maria(server, owner):
    owner.execute("""
        CREATE TABLE "t 1 x" AS SELECT 'shown' AS v; CREATE TABLE "t 2 x" AS SELECT 'hidden' AS v;
        CREATE TABLE "a='b'" AS SELECT 'shown' AS v; CREATE TABLE "a='c'" AS SELECT 'hidden' AS v;
        CREATE SHARE s (ACCESS ORGANIZATION, INCLUDE_PATTERN 'orders, t 1 x, a=''b''')
        WITH SECURE VIEW REPLACES accounts AS (FROM accounts WHERE account_owner = current_email())""")
    return server.connect("maria", "s")


def test_only_real_literals_may_differ_from_a_remembered_statement(server, maria):
    assert [maria.column(f"SELECT id FROM orders WHERE id = {key}") for key in (10, 11, 99)] == [[10], [11], []]
    assert [maria.value(f"SELECT count(*) FROM orders WHERE region = '{r}'") for r in ("EU", "US")] == [3, 1]
    for shown, hidden in (('"t 1 x"', '"t 2 x"'), ("\"a='b'\"", "\"a='c'\"")):
        assert maria.value(f"FROM {shown}") == "shown"
        assert maria.error(f"FROM {hidden}").sqlstate == "42P01"
    assert [column.name for n in (1, 2) for column in maria.execute(f'SELECT 0 AS "x {n} y"').description] == [
        "x 1 y",
        "x 2 y",
    ]
    maria.execute("SELECT id FROM orders ORDER BY 1")
    assert "out of range" in maria.error("SELECT id FROM orders ORDER BY 7").diag.message_primary
    sql = "SELECT name FROM accounts WHERE id > 1"
    assert [maria.value(sql), server.connect("finn", "s").value(sql)] == ["Nordwind", "Sunbelt"]
