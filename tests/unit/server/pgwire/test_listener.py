"""Binding, limits, cancel keys and the ways in which a connection ends."""

import contextlib
import os
import select
import struct
import threading

import pytest

from catalog.errors import FatalError, SetupError, SqlState
from server.base.settings import Settings
from server.pgwire.listener import WireListener
from tests.support.harness import wait_until
from tests.support.raw_client import FLUSH, SSL_REQUEST, SYNC, TERMINATE, extended, outline, parse, query, startup
from tests.support.toy_backend import PATIENCE_SECONDS, ToyBackend

DISABLED = FatalError(SqlState.INVALID_AUTHORIZATION_SPECIFICATION, "user is disabled")


def running(endpoint, sent):
    client = endpoint.raw().log_in().send(sent)
    assert endpoint.session.running.wait(PATIENCE_SECONDS)
    return client, endpoint.session


def test_a_port_in_use_gets_one_clear_line(endpoint):
    with pytest.raises(SetupError, match=f"^cannot listen on 127.0.0.1 port {endpoint.port}: Address already in use$"):
        WireListener(Settings(port=endpoint.port), ToyBackend())


def test_a_host_that_is_no_name_gets_one_clear_line(listen):
    with pytest.raises(SetupError, match="neither an address nor a known host name"):
        listen(host="a..b")


def test_ipv6_is_served(listen):
    endpoint = listen(host="::1")
    endpoint.connect(host="::1")
    assert endpoint.session.client.address == "::1"


def test_a_stopped_listener_frees_its_port_even_if_it_never_started():
    first = WireListener(Settings(port=0), ToyBackend())
    first.stop(0)
    second = WireListener(Settings(port=first.port), ToyBackend())
    second.stop(0)
    assert second.port == first.port


def test_descriptors_above_1024_are_served(endpoint):
    with contextlib.ExitStack() as cleanup:
        for _ in range(1030):
            cleanup.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        assert endpoint.raw().log_in().ask(query("echo a")) == "T D C Z:I"
        assert not endpoint.session.client.is_gone()


def test_connections_are_limited_in_all_and_for_each_user(listen):
    endpoint = listen(max_connections=2, max_connections_per_user=1)
    alice = endpoint.raw().log_in("alice")
    assert outline(endpoint.raw().authenticate("alice")).endswith("E:53300")
    endpoint.raw().log_in("bob")
    assert outline(endpoint.raw().authenticate("odd,name=é")).endswith("E:53300")
    assert alice.send(TERMINATE).rest() == ""
    endpoint.raw().log_in("alice")


def test_a_flood_of_silent_connections_pushes_out_only_its_own(listen):
    endpoint = listen(max_pending_logins=4, login_timeout_seconds=600)
    established, slow = endpoint.raw().log_in(), endpoint.raw(source="127.0.0.2")
    flood = [endpoint.raw() for _ in range(20)]
    assert {client.rest() for client in flood[:17]} == {"E:53300"}
    assert [client.ask(SYNC) for client in (established, endpoint.raw().log_in(), slow.log_in())] == ["Z:I"] * 3


def test_the_login_deadline_is_not_renewed_by_a_trickle(listen):
    client = listen(login_timeout_seconds=0.2).raw()
    for byte in startup(user="x" * 200):
        if select.select([client.socket], [], [], 0.02)[0]:
            break
        client.send(bytes([byte]))
    assert client.rest() == "E:57014"


def test_the_login_deadline_covers_the_tls_handshake(listen, tls):
    assert listen(login_timeout_seconds=0.3, **tls).raw().send(SSL_REQUEST).read(100) == b"S"


def test_only_a_transaction_times_out_when_idle(listen):
    endpoint = listen(max_idle_transaction_seconds=0.1)
    idle = endpoint.raw().log_in()
    idle.send(parse("echo a") + FLUSH).until("1")
    clients = [endpoint.raw().log_in().send(sent) for sent in (query("begin"), extended("echo"), query("copy in"))]
    assert [client.rest() for client in clients] == ["C Z:T E:25P03", "1 2 D C E:25P03", "G E:25P03"]
    assert idle.ask(SYNC) == "Z:I"


def test_a_client_that_stops_reading_is_held_back_and_then_dropped(listen):
    endpoint = listen(max_stalled_write_seconds=0.2)
    _, session = running(endpoint, query("flood 1000"))
    assert endpoint.raw().log_in().ask(SYNC) == "Z:I"
    assert session.closed.wait(PATIENCE_SECONDS)
    assert session.batches_sent < 100


def test_only_the_right_key_cancels(listen, tls):
    endpoint = listen(host="0.0.0.0", **tls)
    client = endpoint.raw().start_tls().log_in().send(query("wait"))
    assert endpoint.session.running.wait(PATIENCE_SECONDS)

    def cancel(key):
        assert endpoint.raw().send(struct.pack("!ii", 8 + len(key), 80877102) + key).rest() == ""
        return endpoint.session.canceled

    key = client.cancel_key
    assert not any(map(cancel, [key[:7] + bytes([key[7] ^ 1]), key[:4], key + b"x", bytes(4) + key[4:]]))
    assert cancel(key)
    assert client.ask(b"") == "E:57014 Z:I"


def test_a_hang_up_is_seen_behind_unread_input(endpoint):
    client, session = running(endpoint, query("wait"))
    client.send(SYNC)
    assert not session.client.is_gone()
    client.socket.close()
    wait_until(session.client.is_gone)
    session.woken.set()
    assert session.closed.wait(PATIENCE_SECONDS)


@pytest.mark.parametrize("encrypted", [False, True])
def test_end_reaches_a_connection_that_waits_for_input(listen, tls, encrypted):
    endpoint = listen(**tls)
    client = (endpoint.raw().start_tls() if encrypted else endpoint.raw()).log_in()
    endpoint.session.client.end(DISABLED)
    assert client.rest() == "E:28000"
    assert endpoint.session.closed.is_set()
    assert endpoint.session.client.is_gone()


def test_end_runs_nothing_more_of_a_pipeline(endpoint):
    client, session = running(endpoint, extended("wait") + extended("echo a") + SYNC)
    session.client.end(DISABLED)
    session.woken.set()
    assert client.rest() == "1 2 C E:28000"


def test_end_stops_a_stream_of_rows_between_messages(endpoint):
    client, session = running(endpoint, query("flood 100"))
    session.client.end(DISABLED)
    assert client.rest().endswith(("T E:28000", "D E:28000"))


def test_stop_lets_a_running_statement_finish_and_commit(endpoint):
    idle, pending = endpoint.raw().log_in(), endpoint.raw()
    busy, session = running(endpoint, extended("wait") + SYNC + query("echo never"))
    stopping = threading.Thread(target=endpoint.listener.stop, args=(PATIENCE_SECONDS,))
    stopping.start()
    assert (idle.rest(), pending.rest()) == ("E:57P01", "E:57P01")
    session.woken.set()
    assert busy.rest() == "1 2 C Z:I E:57P01"
    stopping.join()
    assert not session.canceled


def test_stop_cancels_what_outlasts_the_grace_and_waits_for_it(endpoint):
    busy, _ = running(endpoint, query("wait"))
    running(endpoint, query("flood 1000"))
    endpoint.listener.stop(0.05)
    assert all(session.closed.is_set() for session in endpoint.backend.sessions)
    assert busy.rest() == "E:57P01"


def test_a_connection_with_no_thread_is_refused_and_the_listener_lives(endpoint, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        assert endpoint.raw().rest() == "E:53000"
    assert endpoint.raw().log_in().ask(SYNC) == "Z:I"
