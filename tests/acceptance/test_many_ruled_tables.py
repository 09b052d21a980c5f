"""A transaction on a share with more ruled tables than are compiled in advance."""

import pytest


@pytest.fixture
def olivia(server):
    olivia = server.connect("olivia")
    olivia.execute("CREATE DATABASE d; USE d; CREATE MACRO allowed(t) AS t = 1; CREATE TABLE a_hidden (n INTEGER)")
    olivia.execute("".join(f"CREATE TABLE t{n} AS FROM (VALUES (1, {n}), (2, 0)) t(tenant, n);" for n in range(101)))
    olivia.execute("CREATE VIEW v AS FROM t0; CREATE MACRO total() AS (SELECT sum(n) FROM t9)")
    olivia.execute("CREATE SHARE s (ACCESS ORGANIZATION) WITH RULE r FILTER COLUMNS 'tenant' USING (allowed(value))")
    return olivia


def test_transaction_reads_one_snapshot_of_tables_that_it_meets_late(server, olivia):
    maria = server.connect("maria", "s")
    maria.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; FROM v")
    olivia.execute("UPDATE t1 SET n = 50; UPDATE t2 SET n = 50; DROP TABLE a_hidden; ALTER TABLE t3 ADD ssn TEXT")
    assert server.connect("finn", "s").rows("FROM t1") == [(1, 50)]
    assert maria.rows("FROM t1") == [(1, 1)]
    assert maria.rows("SELECT t1.n, t2.n, v.n, total() FROM t1, T2, v WHERE t2.n = %s", [2]) == [(1, 2, 0, 9)]
    assert maria.rows("FROM t2") == [(1, 2)]
    assert maria.value("SELECT count(*) FROM information_schema.columns WHERE table_name = 't3'") == 2
    error = maria.error("FROM t3")
    assert (error.sqlstate, "altered since it began" in str(error)) == ("40001", True)
    maria.execute("ROLLBACK")
    omar = server.connect("omar")
    omar.execute(f"ATTACH '{olivia.rows('DESCRIBE SHARE s')[0][1]}' AS s; CREATE DATABASE mine; USE mine")
    omar.execute("CREATE TABLE pair AS SELECT t4.n AS a, t5.n AS b FROM s.t4, s.t5")
    assert omar.rows("FROM pair") == [(4, 5)]


@pytest.mark.slow
def test_edit_of_a_rules_macro_stops_the_transaction_at_a_table_that_it_meets_late(server, olivia):
    olivia.execute("DROP VIEW v; DROP MACRO total")
    maria = server.connect("maria", "s")
    maria.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert maria.rows("FROM t1") == [(1, 1)]
    olivia.execute("CREATE OR REPLACE MACRO allowed(t) AS false")
    assert "policy has changed" in str(maria.error("FROM t2"))
    history = "SELECT detail FROM md_information_schema.policy_history WHERE action = 'EDIT MACRO'"
    assert olivia.value(f"{history} ORDER BY ts DESC LIMIT 1").startswith("main.allowed, which rule r calls\nold: ")
