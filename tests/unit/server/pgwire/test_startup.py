import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.errors import DuckshareError, FatalError
from server.pgwire.framing import Inbox
from server.pgwire.startup import Startup, read_startup_packet
from tests.support.raw_client import GSS_REQUEST, SSL_REQUEST, SYNC, startup
from tests.support.sampling import examples


def parameters(**sent):
    return read_startup_packet(startup(**{"user": "alice"} | sent)[4:]).parameters


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {}),
        ("-c a=b  -cc=d=e\t--f-g=h-i", {"a": "b", "c": "d=e", "f_g": "h-i"}),
        (r"-c search_path=a,\ b\\ -c empty=", {"search_path": "a, b\\", "empty": ""}),
        ("-c a=1 -c a=2", {"a": "2"}),
    ],
)
def test_options_are_unpacked(options, expected):
    assert parameters(options=options) == {"user": "alice"} | expected


def test_a_parameter_wins_over_options():
    assert parameters(TimeZone="UTC", options="-c timezone=CET") == {"user": "alice", "TimeZone": "UTC"}


@pytest.mark.parametrize(
    ("sent", "sqlstate"),
    [
        ({"options": "-c USER=admin"}, "42704"),
        ({"options": "--database=other"}, "42704"),
        ({"options": "-c a=b hunter2"}, "42601"),
        ({"options": "-c hunter2"}, "42601"),
        ({"options": "-c"}, "42601"),
        ({"user": ""}, "28000"),
        ({"user": b"\xff"}, "22021"),
        ({"replication": "database"}, "0A000"),
        ({"version": 2 << 16}, "0A000"),
    ],
)
def test_a_bad_startup_packet_is_refused(sent, sqlstate):
    with pytest.raises(DuckshareError) as raised:
        parameters(**sent)
    assert raised.value.sqlstate == sqlstate
    assert "hunter2" not in repr(raised.value)


def test_a_packet_is_taken_once_it_is_whole_and_its_tail_is_kept():
    packet, inbox = startup(user="alice"), Inbox()
    for byte in packet[:-1]:
        inbox.feed(bytes([byte]))
        assert inbox.take_startup_packet() is None
    inbox.feed(packet[-1:] + SYNC)
    assert inbox.take_startup_packet() == packet[4:]
    assert inbox.take().code == b"S"


@pytest.mark.parametrize("length", [-1, 7, 10_001])
def test_a_bad_length_is_refused_before_the_body_arrives(length):
    inbox = Inbox()
    inbox.feed(struct.pack("!i", length))
    with pytest.raises(FatalError, match="invalid length"):
        inbox.take_startup_packet()


WORDS = [b"\0", b"user\0a\0", b"options\0", b"-c", b"--", b" ", b"=", b"\\", b"user", b"_pq_.", b"\xff"]


@examples(200)
@given(st.lists(st.sampled_from(WORDS) | st.binary(max_size=4), max_size=12), st.booleans())
def test_any_packet_is_read_or_refused(words, as_options):
    body = b"".join(words)
    try:
        read = read_startup_packet(b"\0\3\0\0" + (b"user\0a\0options\0" + body + b"\0\0" if as_options else body))
    except DuckshareError as error:
        assert error.sqlstate != "XX000"
    else:
        assert isinstance(read, Startup)
        assert read.user_name and "options" not in read.parameters


def test_encryption_is_declined_and_the_login_goes_on(endpoint):
    client = endpoint.raw()
    assert client.send(GSS_REQUEST).read(1) + client.send(SSL_REQUEST).read(1) == b"NN"
    assert client.log_in().ask(SYNC) == "Z:I"


def test_encryption_is_asked_for_once(endpoint):
    client = endpoint.raw()
    assert client.send(GSS_REQUEST).read(1) == b"N"
    assert client.send(GSS_REQUEST).rest() == "E:08P01"


def test_a_newer_protocol_is_negotiated_down(endpoint):
    assert endpoint.connect(max_protocol_version="3.2").info.full_protocol_version == 30000
    client = endpoint.raw().send(startup(user="alice", **{"_pq_.zip": "on"}))
    assert client.message() == ("v", struct.pack("!ii", 3 << 16, 1) + b"_pq_.zip\0")


def test_the_session_gets_the_startup_parameters(endpoint):
    endpoint.connect(dbname="sales", options="-c dialect=postgres")
    assert endpoint.session.startup == {"user": "alice", "database": "sales", "dialect": "postgres"}
