"""A real server speaks TLS, and survives hostile bytes."""

import contextlib
import os
import random
import socket

import psycopg
import pytest

from tests.support import raw_client as raw
from tests.support.harness import Server
from tests.support.toy_backend import framed
from tests.support.workloads import FLOOD, raw_login, share_sales

pytestmark = pytest.mark.slow

CONNECTIONS = int(os.environ.get("DUCKSHARE_TEST_GARBAGE", 40))

MESSAGES = (
    raw.query("SELECT 1, 'a'; SHOW TimeZone"),
    raw.query("CREATE SHARE s FROM d (INCLUDE_PATTERN 'a.*') WITH SECURE VIEW v AS (SELECT 1)"),
    raw.query("BEGIN; DECLARE c CURSOR FOR FROM range(3); FETCH 2 c"),
    raw.query("COPY (SELECT 1) TO STDOUT (FORMAT csv)"),
    raw.parse("SELECT $1::INT, $2", oids=(23, 1007)) + raw.bind([b"\0\0\0\1", b"{1}"], formats=(1, 0), results=(1,)),
    raw.parse("SELECT $1", "s") + raw.describe("s", b"S") + raw.bind([None], "p", "s"),
    raw.describe() + raw.execute(max_rows=1),
    raw.execute("p") + framed(b"C", b"Ss\0"),
    raw.SYNC,
    framed(b"d", b"1\n") + raw.COPY_DONE,
)


def test_libpq_binds_the_channel_and_plaintext_is_never_taken_for_encrypted(tls_server):
    server, root_certificate = tls_server
    options = {"sslmode": "verify-full", "sslrootcert": root_certificate, "channel_binding": "require"}
    maria = server.connect("maria", **options)
    assert maria.pgconn.ssl_in_use and maria.value("SELECT current_user") == "maria"
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        server.connect("maria", password="wrong", **options)
    assert raw.RawClient(server.port).send(raw.SSL_REQUEST + raw.startup(user="maria")).rest() == "E:08P01"

    # A write that times out in the middle of a TLS record must leave the stream whole.
    client = raw.RawClient(server.port).start_tls()
    client.authenticate("maria", "maria-secret")
    client.send(raw.query(f"SET statement_timeout = 500; {FLOOD}"))
    maria.execute("SELECT sleep_ms(1000)")
    assert raw.outline(client.until("Z")[-2:]) == "E:57014 Z:I"


def test_a_public_address_is_refused_without_tls(tmp_path):
    server = Server(tmp_path, host="0.0.0.0")
    with pytest.raises(AssertionError, match="--tls-cert"):
        server.start()
    assert server.stop() == 1


def damaged(chance, data):
    data = bytearray(data)
    for _ in range(chance.choice((0, 0, 1, 1, 4))):
        at = chance.randrange(len(data))
        data[at] = chance.choice((0, 1, 0x7F, 0xFF, chance.randrange(256), chance.choice(b"';()$*\"")))
    return bytes(data)


@pytest.mark.timeout(120 + CONNECTIONS)
def test_garbage_ends_only_its_own_connection(server):
    """The fixture also checks that the server logged no bug."""
    share_sales(server)
    bystander, chance = server.connect("maria", "eu_share"), random.Random(4)
    for number in range(CONNECTIONS):
        if number % 4:
            client = raw_login(server, "olivia")
            garbage = b"".join(damaged(chance, chance.choice(MESSAGES)) for _ in range(12))
        else:
            client = raw.RawClient(server.port)
            garbage = damaged(chance, raw.startup(user="nobody")) + chance.randbytes(chance.randrange(200))
        with client.socket, contextlib.suppress(ConnectionError):
            client.send(garbage + raw.SYNC + raw.TERMINATE).socket.settimeout(0.3)
            answers = []
            with contextlib.suppress(TimeoutError):  # A damaged length can leave it waiting for more.
                answers = client.until("")
            client.socket.settimeout(60)
            with contextlib.suppress(OSError):
                client.socket.shutdown(socket.SHUT_WR)
            assert "XX000" not in raw.outline(answers + client.until("")), garbage
    assert bystander.value("SELECT count(*) FROM customers") == 2
