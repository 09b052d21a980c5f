"""Each limit refuses with its own error, and leaves the connection usable."""

import re
from pathlib import Path

import psycopg
import pytest

from server.base.settings import Settings
from tests.support.harness import Server, wait_until
from tests.support.raw_client import SYNC, RawClient, bind, outline, parse, query
from tests.support.workloads import ENDLESS, FLOOD, in_background, raw_login, share_notes, share_sales, start_running

pytestmark = pytest.mark.slow

LIMITS = {
    "max_message_bytes": 400_000,
    "max_statement_bytes": 300_000,
    "max_statement_tokens": 2000,
    "max_builder_statement_tokens": 3000,
    "max_nesting_depth": 10,
    "max_parameters": 5,
    "max_prepared_statements": 3,
    "max_portals": 2,
    "max_prepared_bytes": 100_000,
    "max_attached_shares": 2,
    "max_connections_per_user": 4,
    "max_pending_logins": 8,
    "max_running_statements_per_user": 1,
    "max_idle_transaction_seconds": 0.5,
    "max_stalled_write_seconds": 0.5,
    "max_engines": 2,
    "engine_memory_mib": 64,
    "engine_spill_mib": 8,
    "result_cache_mib": 0,  # A cached result would not show that the engine still serves.
}


@pytest.fixture(scope="module")
def strict_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("limits"), **LIMITS).start().add_cast()
    share_sales(server)
    yield server
    server.stop()


@pytest.fixture
def strict(strict_server):
    yield strict_server
    strict_server.close_connections()


@pytest.fixture
def maria(strict):
    return strict.connect("maria", "eu_share", prepare_threshold=None)


def refusal(name, sql, sqlstate, phrase, parameters=None):
    return pytest.param(sql, parameters, sqlstate, phrase, id=name)


@pytest.mark.parametrize(
    ("sql", "parameters", "sqlstate", "phrase"),
    [
        refusal("message", "SELECT %s", "54000", "400000", ["x" * 400_000]),
        refusal("statement", f"SELECT '{'x' * 300_000}'", "54000", "300000"),
        refusal("tokens", "SELECT " + "1, " * 1000 + "1", "54000", "2000 tokens"),
        refusal("statements", "END;" * 1001, "54000", "2000 tokens"),
        refusal("comments", "SELECT 1" + "/**/" * 2000, "54000", "2000 tokens"),
        refusal("listed values", "SELECT 1 IN (" + "1, " * 30_000 + "1)", "54000", "2000 tokens"),
        refusal(
            "arguments", f"PREPARE p AS SELECT {'$1, ' * 100}1; EXECUTE p({'1 + ' * 100}1)", "54000", "2000 tokens"
        ),
        refusal("nesting", "SELECT " + "(" * 11 + "1" + ")" * 11, "54001", "10 deep"),
        refusal("parameters", "SELECT " + "%s, " * 5 + "%s", "54000", "more than 5", [1] * 6),
        refusal("prepared", "".join(f"PREPARE p{n} AS SELECT 1;" for n in range(4)), "54000", "limit is 3"),
        refusal("prepared bytes", f"PREPARE p AS SELECT '{'x' * 60_000}'", "54000", "limit is 100000"),
        refusal("cursors", "".join(f"DECLARE c{n} CURSOR WITH HOLD FOR SELECT 1;" for n in range(3)), "54000", "is 2"),
        refusal("spill", "SELECT count(DISTINCT md5(range::TEXT)) FROM range(100000000)", "53200", "memory"),
    ],
)
def test_a_statement_over_a_limit_fails_alone(maria, sql, parameters, sqlstate, phrase):
    error = maria.error(sql, parameters)
    assert (error.sqlstate, phrase in error.diag.message_primary) == (sqlstate, True), error.diag.message_primary
    assert maria.value("SELECT count(*) FROM customers") == 2


def test_bound_values_count_until_their_portal_closes(strict):
    client = raw_login(strict, "finn")
    assert client.ask(parse("SELECT $1", "s") + SYNC) == "1 Z:I"
    first, second = (bind([b"x" * 60_000], portal, "s") for portal in "ab")
    assert client.ask(first + second + SYNC) == "2 E:54000 Z:I"
    assert client.ask(second + SYNC) == "2 Z:I"
    client.socket.close()


def test_attached_shares_are_limited(strict, maria):
    url = maria.value("SELECT url FROM md_information_schema.shared_with_me WHERE name = 'eu_share'")
    maria.execute(f"ATTACH '{url}' AS second")
    assert maria.error(f"ATTACH '{url}' AS third").sqlstate == "54000"
    maria.execute(f"DETACH second; ATTACH '{url}' AS third")


def test_one_users_connections_and_statements_leave_room_for_the_others(strict):
    strict.connect("admin").execute("CREATE USER greedy PASSWORD 'greedy-secret'")
    first, second, *_ = (strict.connect("greedy", "eu_share") for _ in range(4))
    with pytest.raises(psycopg.OperationalError, match="too many connections for this user"):
        strict.connect("greedy")
    first.execute("FROM customers")
    running = start_running(strict.engines()["olivia"], first.error, ENDLESS)
    waiting = in_background(second.value, "SELECT 1")
    assert strict.connect("maria", "eu_share").value("SELECT count(*) FROM customers") == 2
    assert not waiting.done()
    first.cancel_safe()
    assert (running.result().sqlstate, waiting.result()) == ("57014", 1)


def test_a_flood_of_half_open_connections_leaves_the_others_served(strict):
    flood = [RawClient(strict.port).send(b"\0\0") for _ in range(100)]
    assert strict.connect("maria", "eu_share").value("SELECT count(*) FROM customers") == 2
    assert flood[0].rest() == "E:53300"
    for client in flood:
        client.socket.close()


def test_an_idle_transaction_and_a_client_that_stops_reading_are_ended(strict):
    idle, deaf = raw_login(strict, "olivia"), raw_login(strict, "olivia")
    assert idle.ask(query("BEGIN; DELETE FROM acme_sales.orders")) == "C C Z:T"
    assert idle.rest() == "E:25P03"
    deaf.send(query(f"DELETE FROM acme_sales.orders; {FLOOD}")).until("D")
    olivia = strict.connect("olivia", "acme_sales")
    wait_until(
        lambda: olivia.execute("UPDATE orders SET amount = amount").rowcount == 5,
        ignoring=psycopg.errors.ConfigurationLimitExceeded,
    )
    assert "Z" not in outline(deaf.until("Z")[-1:])


def test_an_unused_engine_makes_room_and_a_used_one_does_not(strict, maria):
    maria.execute("FROM customers")
    omar, admin = share_notes(strict), strict.connect("admin")
    assert "too many engines" in str(admin.error("SELECT 1"))
    omar.close()
    wait_until(lambda: admin.execute("SELECT 1"), ignoring=psycopg.errors.ConfigurationLimitExceeded)
    assert set(strict.engines()) == {"olivia", "admin"}


def test_a_reader_cannot_raise_a_limit(start_server):
    server = start_server(max_statement_seconds=2)
    maria = server.connect("maria", options="-c statement_timeout=1h")
    for setting in ("memory_limit", "threads", "max_temp_directory_size", "max_expression_depth", *LIMITS):
        assert maria.error(f"SET {setting} = '1000000'").sqlstate == "42704"
    assert "statement timeout" in str(maria.error("SELECT sleep_ms(1000000)"))


def test_a_bulk_insert_is_not_counted_value_by_value(strict):
    olivia = strict.connect("olivia", "acme_sales")
    rows = [(n, f"it's; ({n}), operator") for n in range(5000)]
    values = ", ".join("({}, '{}', '2026-01-01'::date)".format(n, text.replace("'", "''")) for n, text in rows)
    olivia.execute(f"CREATE TABLE bulk (n INT, body TEXT, day DATE); INSERT INTO bulk VALUES {values}; SELECT 1")
    assert olivia.rows("SELECT n, body FROM bulk ORDER BY n") == rows
    error = olivia.error(f"INSERT INTO bulk VALUES {values}, (1, 2 3)")
    assert int(error.diag.statement_position) == len(f"INSERT INTO bulk VALUES {values}, (1, 2 3")


def test_a_builder_has_more_tokens_except_on_a_share(strict):
    olivia, longer = strict.connect("olivia", "eu_share"), "SELECT 1" + " + 1" * 600 + ", 2" + " + 1" * 600
    assert "2000 tokens" in str(olivia.error(longer))
    olivia.execute("USE acme_sales")
    assert olivia.rows(longer) == [(601, 602)]
    assert "3000 tokens" in str(olivia.error(f"{longer}; {longer}"))


def test_the_docs_give_each_limit_with_its_default():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    documented = {
        name: float(default.replace(",", "")) for name, default in re.findall(r"\| `(\w+)` \| ([\d,]+)", page)
    }
    limits = re.compile(r"max_|engine_|login_|result_|total_temporary_")
    assert documented == {name: field.default for name, field in Settings.model_fields.items() if limits.match(name)}
