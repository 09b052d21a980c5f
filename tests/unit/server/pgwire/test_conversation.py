"""The protocol after login, with no socket."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.errors import FatalError, SqlState, StatementError
from server.base.settings import Settings
from server.ipc.requests import BoundValue
from server.pgwire import replies
from server.pgwire.client import WireClient
from server.pgwire.contract import Field
from server.pgwire.conversation import Conversation
from server.pgwire.framing import Frame, Inbox
from tests.support.raw_client import (
    COPY_DONE,
    FLUSH,
    SYNC,
    TERMINATE,
    bind,
    describe,
    execute,
    extended,
    fields_of,
    outline,
    parse,
    query,
    split,
)
from tests.support.sampling import examples
from tests.support.toy_backend import ToySession, framed

SMALL = Settings(max_message_bytes=2000, max_statement_bytes=100, max_parameters=3)
COPY_DATA, COPY_FAIL = framed(b"d", b"1\n"), framed(b"f", b"no\0")


class Script:
    """A transport that hands over the given pieces, and then hangs up."""

    def __init__(self, pieces, limits=SMALL):
        self.pieces = iter(pieces)
        self.writes = []
        self.end_reason = None
        self.client = WireClient(self, "127.0.0.1", 1, limits)
        self.session = ToySession(self.client)
        try:
            Conversation(self.client, self.session, limits).run()
        except FatalError as error:
            self.client.send_fatal(error)
        del self.writes[0]  # This drops the greeting.
        self.messages = split(b"".join(self.writes))
        self.outline = outline(self.messages)

    def receive(self, deadline):
        if piece := next(self.pieces, None):
            return piece
        raise FatalError(SqlState.CONNECTION_FAILURE, "hung up")

    def send(self, data):
        self.writes.append(data)

    def end(self, reason):
        self.end_reason = reason

    def raise_if_ended(self):
        pass


def bytewise(data):
    return [data[index : index + 1] for index in range(len(data))]


EXCHANGES = {
    "query": (query("echo a"), "T D C Z:I"),
    "several statements": (query("echo a; echo b"), "T D C T D C Z:I"),
    "empty query": (query(""), "I Z:I"),
    "failed transaction": (query("begin") + query("no") + query("rollback"), "C Z:T E:42601 Z:E C Z:I"),
    "changed parameter": (query("set a=1") + query("set a=1") + query("set a=2"), "C S Z:I C Z:I C S Z:I"),
    "extended": (parse("echo a") + bind() + describe() + execute() + SYNC, "1 2 T D C Z:I"),
    "describe statement": (parse("echo $1", "s") + describe("s", b"S") + FLUSH, "1 t T"),
    "describe without rows": (parse("begin") + describe("", b"S") + bind() + describe() + SYNC, "1 t n 2 n Z:I"),
    "row limit": (parse("count 3") + bind() + execute("", 2) + SYNC, "1 2 D D s Z:I"),
    "negative row limit": (parse("count 2") + bind() + execute("", -1) + SYNC, "1 2 D D C Z:I"),
    "close": (framed(b"C", b"Ss\0") + framed(b"C", b"Pp\0") + SYNC, "3 3 Z:I"),
    "skip to sync": (extended("no") + extended("echo a") + query("echo a") + FLUSH + SYNC, "1 2 E:42601 Z:I"),
    "error in sync": (extended("conflict") + SYNC, "1 2 C E:40001 Z:I"),
    "bug": (extended("bug") + execute() + SYNC, "1 2 E:XX000 Z:I"),
    "function call": (framed(b"F", bytes(10)), "E:0A000 Z:I"),
    "copy out": (query("copy out"), "H d d c C Z:I"),
    "copy in": (extended("copy in") + SYNC + COPY_DATA + FLUSH + COPY_DONE + SYNC, "1 2 G C Z:I"),
    "copy fail": (query("copy in") + COPY_DATA + COPY_FAIL, "G E:57014 Z:I"),
    "copy left over": (query("copy in") + framed(b"d", b"bad") + COPY_DATA + COPY_DONE + COPY_FAIL, "G E:22P04 Z:I"),
    "copy data too long": (query("copy in") + framed(b"d", bytes(3000)) + COPY_DONE, "G E:54000 Z:I"),
    "invalid utf-8": (query(b"echo \xff"), "E:22021 Z:I"),
    "invalid utf-8 in a name": (parse("echo", b"\xc3") + SYNC, "E:22021 Z:I"),
    "longest statement": (query("echo " + "x" * 95), "T D C Z:I"),
    "statement too long": (query("echo " + "x" * 96) + parse("x" * 101) + SYNC, "E:54000 Z:I E:54000 Z:I"),
    "message too long": (parse("echo $1") + bind([bytes(3000)]) + execute() + SYNC, "1 E:54000 Z:I"),
    "too many parameters": (bind([b""] * 4) + SYNC + parse("echo", oids=[0] * 4) + SYNC, "E:54000 Z:I E:54000 Z:I"),
    "name too long": (parse("echo", "n" * 1025) + SYNC, "E:42622 Z:I"),
    "text after a nul": (query("echo a\0; no"), "E:08P01 Z:I"),
    "unterminated": (framed(b"Q", b"echo a"), "E:08P01 Z:I"),
    "formats do not match": (bind([b"a"] * 3, formats=[0, 1]) + SYNC, "E:08P01 Z:I"),
    "unknown format": (bind(results=[2]) + SYNC, "E:22023 Z:I"),
    "negative length": (framed(b"B", b"\0\0" + struct.pack("!hhih", 0, 1, -2, 0)) + SYNC, "E:08P01 Z:I"),
    "short value": (framed(b"B", b"\0\0" + struct.pack("!hhih", 0, 1, 99, 0)) + SYNC, "E:08P01 Z:I"),
    "unknown target": (describe("", b"X") + SYNC, "E:08P01 Z:I"),
}


@pytest.mark.parametrize(("sent", "expected"), EXCHANGES.values(), ids=EXCHANGES)
def test_replies_are_the_same_whole_byte_by_byte_and_with_a_tail(sent, expected):
    assert Script([sent + TERMINATE]).outline == expected
    assert Script(bytewise(sent + TERMINATE)).outline == expected
    tail = query("echo tail") + TERMINATE
    assert Script([sent + tail[:3], tail[3:]]).outline == expected + " T D C Z:I"


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (framed(b"?"), "E:08P01"),
        (framed(b"p", b"secret"), "E:08P01"),
        (b"Q\0\0\0\3", "E:08P01"),
        (b"Q\xff\xff\xff\xff", "E:08P01"),
        (query("copy in") + query("echo a"), "G E:08P01"),
        (query("fatal"), "E:57P02"),
    ],
)
def test_a_broken_peer_gets_one_fatal_error_and_nothing_more(sent, expected):
    script = Script([sent + query("echo never")])
    assert script.outline == expected
    assert fields_of(script.messages[-1][1])["S"] == "FATAL"


def test_terminate_is_not_skipped_and_commits_nothing():
    script = Script([extended("no") + TERMINATE + SYNC])
    assert script.outline == "1 2 E:42601"
    assert ("sync",) not in script.session.calls


def test_describe_then_execute_of_one_portal_is_one_call():
    prepare = parse("echo a") + bind(portal="p") + bind(portal="q")
    script = Script([prepare + describe("p") + execute("p", 7) + describe("p") + execute("q") + TERMINATE])
    assert script.session.calls[3:] == [("execute", "p", 7, True), ("describe_portal", "p"), ("execute", "q", 0, False)]


@pytest.mark.parametrize(("formats", "binary"), [([], [0, 0, 0]), ([1], [1, 1, 1]), ([0, 1, 0], [0, 1, 0])])
def test_bind_gives_each_value_its_format(formats, binary):
    values = [b"may", None, b""]
    script = Script([parse("echo") + bind(values, formats=formats) + TERMINATE])
    assert list(script.session.portals[""][1]) == list(map(BoundValue, values, map(bool, binary)))


def test_a_statement_may_have_65535_parameters():
    script = Script([parse("begin", oids=[2**32 - 1] * 65535) + bind([None] * 65535) + TERMINATE], Settings())
    assert len(script.session.portals[""][1]) == 65535


def test_a_reply_is_one_write():
    script = Script([parse("echo a") + bind() + describe() + execute() + SYNC + query("echo a; count 9") + TERMINATE])
    assert [outline(split(write)).split()[-1] for write in script.writes] == ["Z:I", "Z:I"]


def test_large_rows_are_written_without_a_copy():
    script = Script([query("flood 2") + TERMINATE])
    first, second = script.writes[1:3]
    assert first.obj is second.obj


def test_small_rows_do_not_pile_up():
    script = Script([query(";".join(["count 4000"] * 8)) + TERMINATE])
    assert max(map(len, script.writes)) < 128 * 1024


def test_an_oversized_body_is_not_kept():
    inbox = Inbox()
    inbox.feed(b"Q" + struct.pack("!i", 2**31 - 1))
    assert inbox.take() == Frame(b"Q", None)
    inbox.feed(SYNC * 10_000)
    assert inbox.is_empty()


def test_outgoing_text_cannot_forge_fields():
    text = "a\0C00000\0\ud800"
    [(_, body)] = split(replies.error_response(StatementError(SqlState.SYNTAX_ERROR, text), fatal=False))
    assert fields_of(body) == {"S": "ERROR", "V": "ERROR", "C": "42601", "M": "a\ufffdC00000\ufffd?"}
    assert replies.parameter_status(text, text)[5:].count(b"\0") == 2
    assert replies.command_complete(text)[5:].count(b"\0") == 1
    assert len(replies.row_description([Field(text, 25)])[7:].split(b"\0", 1)[1]) == 18


def test_a_result_too_wide_to_describe_is_refused():
    with pytest.raises(StatementError, match="at most 65535 columns"):
        replies.copy_out_response(65536, False)


def damaged(message, index, byte):
    body = bytearray(message[5:] or b"\0")
    body[index % len(body)] = byte
    return framed(message[:1], bytes(body))


WELL_FRAMED = [framed(code.encode(), body) for sent, _ in EXCHANGES.values() for code, body in split(sent)]
HARMLESS = [message for message in WELL_FRAMED if not any(verb in message for verb in (b"bug", b"copy in", b"count"))]
MESSAGES = st.one_of(
    st.sampled_from(HARMLESS),
    st.builds(damaged, st.sampled_from(HARMLESS), st.integers(0, 40), st.sampled_from([0, 1, 127, 128, 255])),
    st.builds(framed, st.sampled_from(bytewise(b"QPBDECHSFdcf")), st.binary(max_size=20)),
)


@examples(200)
@given(st.lists(MESSAGES, max_size=12), st.integers(1, 50))
def test_no_well_framed_input_breaks_the_connection(messages, piece_bytes):
    sent = b"".join(messages) + SYNC + query("rollback") + query("echo alive") + TERMINATE
    whole = Script([sent])
    assert whole.outline.endswith("T D C Z:I")
    assert "E:XX000" not in whole.outline
    assert Script(sent[at : at + piece_bytes] for at in range(0, len(sent), piece_bytes)).messages == whole.messages


@examples(150)
@given(st.lists(MESSAGES | st.binary(max_size=12) | st.just(query("copy in")), max_size=8))
def test_any_bytes_end_in_a_clean_fatal_error(pieces):
    script = Script([b"".join(pieces)])
    assert script.outline.endswith(("E:08006", "E:08P01"))
    assert "E:XX000" not in script.outline
