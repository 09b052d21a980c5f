"""Finds, among the messages that have arrived, those that run the same statement again with other values. No I/O."""

from dataclasses import dataclass

from catalog.errors import StatementError
from server.base.settings import Settings
from server.ipc.requests import BoundValue
from server.pgwire import messages
from server.pgwire.framing import Frame, Inbox
from server.pgwire.messages import Code

# So many rows take under a tenth of a second, and count as a short statement.
_MAX_REPEATS = 400
_DESCRIBE_UNNAMED = Frame(Code.DESCRIBE, b"P\0")


@dataclass(frozen=True, slots=True)
class Repeat:
    """A Bind of the unnamed portal, perhaps a Describe of it, and its Execute."""

    values: tuple[BoundValue, ...]
    is_described: bool


def take_repeats(inbox: Inbox, statement: str, value_count: int, settings: Settings) -> list[Repeat]:
    """Takes nothing that is at all unusual, and so leaves each error to the usual way of reading a message."""
    repeats: list[Repeat] = []
    while len(repeats) < _MAX_REPEATS and len(frames := inbox.peek(3)) > 1:
        is_described = frames[1] == _DESCRIBE_UNNAMED
        first, last = frames[0], frames[-1 if is_described else 1]
        is_unnamed_execute = last.code == Code.EXECUTE and len(last.body or b"") == 5 and (last.body or b"")[0] == 0
        if first.code != Code.BIND or not is_unnamed_execute:
            break
        try:
            bind = messages.read_bind(first.body or b"", settings)
        except StatementError:
            break
        if (bind.portal, bind.statement, len(bind.values)) != ("", statement, value_count):
            break
        inbox.skip(frames[: 2 + is_described])
        repeats.append(Repeat(bind.values, is_described))
    return repeats
