"""A trusted proxy tells each client's own address, and nobody else can."""

import struct
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.errors import FatalError, SetupError
from server.pgwire.proxy_protocol import read_client_address
from tests.support.raw_client import SSL_REQUEST, SYNC, outline, startup

SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
PROXY = "127.0.0.2"


def header(client, command=0x21, extra=b""):
    packed = ip_address(client).packed
    body = packed + bytes(len(packed) + 4) + extra
    return SIGNATURE + struct.pack("!BBH", command, 0x11 if len(packed) == 4 else 0x21, len(body)) + body


@pytest.mark.parametrize(
    ("sent", "address"),
    [
        (header("192.0.2.7"), "192.0.2.7"),
        (header("2001:db8::7", extra=b"\x04\0\1x"), "2001:db8::7"),
        (header("192.0.2.7", command=0x20), PROXY),
        (SIGNATURE + b"\x21\0\0\0", PROXY),
    ],
)
def test_the_session_has_the_address_in_the_header(listen, tls, sent, address):
    endpoint = listen(trusted_proxies=f"10.0.0.0/8, {PROXY}", **tls)
    assert endpoint.raw(source=PROXY).send(sent).start_tls().log_in().ask(SYNC) == "Z:I"
    assert endpoint.session.client.address == address


def test_a_proxy_is_known_on_a_socket_of_both_families(listen):
    endpoint = listen(host="::", allow_plaintext=True, trusted_proxies=PROXY)
    endpoint.raw(source=PROXY).send(header("192.0.2.7")).log_in()
    assert endpoint.session.client.address == "192.0.2.7"


def test_another_peer_cannot_name_its_address(listen):
    endpoint = listen(trusted_proxies=PROXY)
    assert endpoint.raw().send(header("192.0.2.7") + startup(user="alice")).rest() == "E:08P01"
    endpoint.raw().log_in()
    assert endpoint.session.client.address == "127.0.0.1"


@pytest.mark.parametrize(
    "sent",
    [
        SSL_REQUEST,
        b"PROXY TCP4 192.0.2.7 192.0.2.1 1 2\r\n",
        header("192.0.2.7", command=0x11),
        SIGNATURE + b"\x21\x11\0\x0b" + bytes(11),
        SIGNATURE + b"\x21\x11\xff\xff",
    ],
)
def test_a_proxy_must_send_a_valid_header(listen, sent):
    assert listen(trusted_proxies=PROXY).raw(source=PROXY).send(sent).rest() == "E:08P01"


def test_the_login_deadline_covers_the_header(listen):
    endpoint = listen(trusted_proxies=PROXY, login_timeout_seconds=0.2)
    assert endpoint.raw(source=PROXY).send(SIGNATURE).rest() == "E:57014"


def test_wrong_guesses_lock_out_only_the_client_that_made_them(listen):
    endpoint = listen(trusted_proxies=PROXY, max_failed_logins=1)

    def ends(client, **credential):
        return outline(endpoint.raw(source=PROXY).send(header(client)).authenticate("alice", **credential))

    assert ends("192.0.2.7", password="wrong").endswith("E:28P01")
    assert ends("192.0.2.7").endswith("E:28000")
    assert ends("192.0.2.8").endswith("Z:I")


def test_a_flood_through_the_proxy_pushes_out_only_its_own(listen):
    endpoint = listen(trusted_proxies=PROXY, max_pending_logins=4, login_timeout_seconds=600)

    def arrive(client):
        raw = endpoint.raw(source=PROXY).send(header(client) + SSL_REQUEST)
        assert raw.read(1) == b"N"
        return raw

    slow, flood = arrive("192.0.2.7"), [arrive("192.0.2.8") for _ in range(9)]
    assert (flood[0].rest(), slow.log_in().ask(SYNC)) == ("E:53300", "Z:I")


@pytest.mark.parametrize("networks", ["haproxy", "10.0.0.1/8", "10.0.0.1,"])
def test_a_list_that_is_not_addresses_gets_one_clear_line(listen, networks):
    with pytest.raises(SetupError, match=r"^--trusted-proxies takes addresses"):
        listen(trusted_proxies=networks)


@given(st.sampled_from([0x20, 0x21, 0x22]), st.sampled_from([0, 0x11, 0x12, 0x21, 0x31]), st.binary(max_size=48))
def test_any_header_is_refused_or_read_to_its_end(command, family, body):
    unread = bytearray(SIGNATURE + struct.pack("!BBH", command, family, len(body)) + body + b"next")

    def receive(count):
        return bytes(unread.pop(0) for _ in range(count))

    try:
        address = read_client_address(receive)
    except FatalError:
        return
    assert unread == b"next"
    assert address is None or body.startswith(ip_address(address).packed)
