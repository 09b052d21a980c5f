"""Real drivers against the listener."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import psycopg
import psycopg2
import pytest

from tests.support.toy_backend import FLOOD_ROWS, PASSWORD, PATIENCE_SECONDS


@pytest.fixture(params=["plaintext", "tls"])
def endpoint(request, listen, tls):
    return listen(**tls) if request.param == "tls" else listen()


def test_psycopg_queries_with_parameters_and_pipelines(endpoint):
    connection = endpoint.connect()
    assert connection.execute("echo héllo").fetchall() == [("héllo",)]
    assert connection.execute("echo %s %s %s", ["may", None, ""], binary=True).fetchall() == [("may", None, "")]
    with connection.pipeline():
        cursors = [connection.execute("echo %s", [str(number)]) for number in range(300)]
    assert [cursor.fetchone()[0] for cursor in cursors] == [str(number) for number in range(300)]


def test_large_values_and_results_arrive_whole(endpoint):
    connection = endpoint.connect()
    value = "".join(map(str, range(300_000)))
    assert connection.execute("echo %s", [value]).fetchone() == (value,)
    assert connection.execute("flood 12").fetchall() == [("x" * 1024,)] * 12 * FLOOD_ROWS


def test_copy_goes_both_ways_and_a_failed_one_leaves_the_connection_usable(endpoint):
    cursor = endpoint.connect().cursor()
    with pytest.raises(psycopg.errors.BadCopyFileFormat), cursor.copy("copy in") as copy:
        copy.write(b"bad\n" * 200_000)
    with pytest.raises(ZeroDivisionError), cursor.copy("copy in"):
        raise ZeroDivisionError
    with cursor.copy("copy in") as copy:
        copy.write(b"1\n2\n")
    assert (endpoint.session.copied, cursor.rowcount) == (b"1\n2\n", 2)
    with cursor.copy("copy out") as copy:
        assert b"".join(copy) == b"a\nb\n"


def test_a_driver_cancels_its_statement(endpoint):
    connection = endpoint.connect()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(connection.execute, "wait")
        assert endpoint.session.running.wait(PATIENCE_SECONDS)
        connection.cancel_safe()  # psycopg's cancel() holds the GIL, and would hang a server in this process.
        assert isinstance(waiting.exception(), psycopg.errors.QueryCanceled)
    assert connection.execute("echo on").fetchone() == ("on",)


@pytest.mark.parametrize("user", ["alice", "odd,name=é"])
def test_asyncpg_prepares_fails_and_goes_on(endpoint, user):
    async def scenario():
        connection = await asyncpg.connect(host="127.0.0.1", port=endpoint.port, user=user, password=PASSWORD)
        with pytest.raises(asyncpg.PostgresSyntaxError):
            await connection.prepare("unparsable")
        row = await connection.fetchrow("echo $1 $2", "a", None)
        await connection.close()
        return tuple(row)

    assert asyncio.run(scenario()) == ("a", None)
    assert endpoint.session.closed.wait(PATIENCE_SECONDS)


def test_psycopg2_follows_the_transaction_status(listen):
    endpoint = listen()
    connection = psycopg2.connect(host="127.0.0.1", port=endpoint.port, user="alice", password=PASSWORD)
    with pytest.raises(psycopg2.errors.SyntaxError):
        connection.cursor().execute("nonsense")
    assert connection.get_transaction_status() == psycopg2.extensions.TRANSACTION_STATUS_INERROR
    connection.close()


def test_errors_and_notices_carry_every_field(listen):
    connection = listen().connect()
    with pytest.raises(psycopg.errors.SyntaxError) as raised:
        connection.execute("nonsense")
    error = raised.value.diag
    assert (error.severity, error.severity_nonlocalized, error.message_primary) == ("ERROR", "ERROR", "no such verb")
    assert (error.message_hint, error.message_detail, error.statement_position) == ("a hint", "a detail", "3")
    notices = []
    connection.add_notice_handler(lambda n: notices.append((n.severity, n.sqlstate, n.message_primary, n.message_hint)))
    connection.execute("notice careful")
    assert notices == [("WARNING", "01000", "careful", "a hint")]


def test_a_bug_is_logged_under_a_reference_without_its_sql(listen, caplog):
    connection = listen().connect()
    with caplog.at_level(logging.DEBUG, "server"), pytest.raises(psycopg.errors.InternalError_) as raised:
        connection.execute("bug PASSWORD 'hunter2'")
    assert raised.value.diag.message_primary in caplog.text
    assert all(word in caplog.text for word in ("ValueError", "KeyError", "toy_backend.py"))
    assert "hunter2" not in caplog.text + str(raised.value)
    assert connection.execute("echo on").fetchone() == ("on",)


def test_a_message_over_the_limit_fails_alone(listen):
    connection = listen(max_message_bytes=20_000).connect()
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="max_message_bytes"):
        connection.execute("echo %s", ["x" * 5_000_000])
    assert connection.execute("echo on").fetchone() == ("on",)
