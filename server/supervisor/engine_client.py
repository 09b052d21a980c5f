"""The front's end of one channel: it sends requests, and watches each until it ends."""

import select
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from catalog.errors import DuckshareError, FatalError, SqlState, StatementError
from catalog.records import Actor
from server.ipc import requests
from server.ipc.channel import ChannelClosedError
from server.ipc.commits import CommitSettled, Committing, NeedAuthor, has_committed, outcome_unknown
from server.ipc.control import Interrupt
from server.ipc.replies import CutShort, Done, Dying, Fetched, StaleError
from server.ipc.requests import Callback, Request
from server.ipc.values import SessionInfo
from server.supervisor.engine_process import EngineProcess

T = TypeVar("T")

_POLL_MILLISECONDS = 50

# DuckDB checks for an interrupt between vectors, within milliseconds. One that takes this long is stuck in its planner
# or inside one function, and only killing the process stops it.
_INTERRUPT_GRACE_SECONDS = 3
# A checkpoint or the copy of a file heeds no interrupt but does end, so it gets longer.
_COMMIT_GRACE_SECONDS = 60

_PLANS_SQL = (
    requests.Describe,
    requests.Open,
    requests.Fetch,
    requests.CheckSyntax,
    requests.BindDefinition,
    requests.ReadCopyData,
    requests.ReadDefinitions,
    requests.CheckPolicy,
)


OnMessage = Callable[[Any], object]
"""Receives each part of a reply, such as `Opened` or a chunk of rows."""
Answer = Callable[[Any, OnMessage], object]
"""Answers a callback. It is given the callback, and a function that sends the parts of a long answer."""


@dataclass(frozen=True)
class ReplyHandler:
    """What the sender of a request does while the reply arrives."""

    on_message: OnMessage = lambda message: None
    answer: Answer = lambda callback, send: None
    reason_to_stop: Callable[[], DuckshareError | None] = lambda: None


class EngineClient:
    def __init__(self, engine: EngineProcess) -> None:
        self.engine = engine
        self._channel_id, self._channel = engine.connect()
        self._poll = select.poll()
        self._poll.register(self._channel, select.POLLIN)
        self.session: SessionInfo | None = None
        """What the engine was last told of the session."""
        self._request_number = 0
        self._commit: Committing | None = None
        self._may_have_committed = False
        self.author: Callable[[], Actor | None] = lambda: None
        self.after_commit: Callable[[], object] = lambda: None
        """Is called at the end of a request in which the engine began to commit, whatever came of that."""
        self.is_closed = False
        self.has_seen_death = self.has_killed_engine = False
        """Whether the engine died under the latest request, and whether that was for ignoring this one's interrupt."""

    @property
    def is_usable(self) -> bool:
        """An idle channel has nothing to read until its engine is gone."""
        return not (self.is_closed or self.engine.is_dead or self._poll.poll(0))

    def call(
        self, request: Request[T], session: SessionInfo | None = None, handler: ReplyHandler = ReplyHandler()
    ) -> T:
        self._commit, self.has_seen_death, self.has_killed_engine = None, False, False
        if self.is_closed:
            raise self._lost()
        try:
            if self.engine.is_dead:
                raise ChannelClosedError
            if session is not None and session is not self.session:
                self._channel.send(session, flush=False)
                self.session = session
            self._request_number += 1
            self._channel.send(request)
            return cast(T, self._await_reply(handler, isinstance(request, _PLANS_SQL)))
        except ChannelClosedError:
            self._give_up("it crashed")
            return cast(T, self._outcome_after_death(handler, self._lost()))
        except (DuckshareError, StaleError):
            raise
        except BaseException:
            self.close()  # The rest of the reply is still on its way.
            raise
        finally:
            if self._may_have_committed:
                self._may_have_committed = False
                self.after_commit()

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self.engine.disconnect(self._channel_id)

    def _await_reply(self, handler: ReplyHandler, is_sql: bool) -> Any:
        """Reads the reply to its end whatever happens, so that the channel stays in step."""
        handler_error: Exception | None = None
        reason: Exception | None = None  # Once there is a reason to stop, the engine is interrupted until it replies.
        heard_at = time.monotonic()
        while True:
            is_ready = self._channel.has_buffered_input or self._poll.poll(_POLL_MILLISECONDS)
            message = self._channel.receive() if is_ready else None
            if isinstance(message, Done) and handler_error is None:
                return message.value  # A reason to stop came too late: the statement may have committed.
            if isinstance(message, Done) and isinstance(message.value, Fetched):
                handler.on_message(CutShort(message.value.row_count))
            if isinstance(message, Done | Exception):
                if self._commit:  # Any other error would tell the client that nothing was committed.
                    raise outcome_unknown()
                raise handler_error or reason or cast(Exception, message)
            if isinstance(message, Committing | CommitSettled):
                self._commit = message if isinstance(message, Committing) else None
                self._may_have_committed = True
            elif isinstance(message, Dying):
                self._give_up("DuckDB met an internal error")
            elif isinstance(message, NeedAuthor):
                self._channel.send(Done(self.author()))
            elif isinstance(message, Callback):
                self._answer(message, handler)
            elif isinstance(message, CutShort) and handler_error:  # The history counts the rows that may have left.
                handler.on_message(message)
            elif message is not None and handler_error is None:
                if self._commit:
                    self._commit = Committing(self._commit.files, self._commit.reply[1:])
                try:
                    handler.on_message(message)
                except DuckshareError as error:
                    handler_error = error
            if message is not None or reason is None:
                heard_at = time.monotonic()
            if reason := reason or handler_error or handler.reason_to_stop():
                self.engine.signal(Interrupt(self._channel_id, self._request_number))
                busy_at = max(heard_at, self.engine.last_seen_committing()) if is_sql else time.monotonic()
                if time.monotonic() > min(busy_at + _INTERRUPT_GRACE_SECONDS, heard_at + _COMMIT_GRACE_SECONDS):
                    self._give_up("a statement ignored its interrupt")
                    self.has_killed_engine = True
                    return self._outcome_after_death(handler, reason)

    def _give_up(self, cause: str) -> None:
        if not self.engine.is_stopped:
            self.has_seen_death = True
            self.engine.kill(cause)

    def _outcome_after_death(self, handler: ReplyHandler, error: Exception) -> object:
        """Raises `error` if nothing was committed. Otherwise it ends the reply as the engine would have."""
        self.close()
        if not (self._commit and has_committed(self._commit.files, self.engine.files_at_exit())):
            raise error
        for message in self._commit.reply:
            if isinstance(message, Done):
                return message.value
            handler.on_message(message)
        raise outcome_unknown()

    def _answer(self, callback: Callback[Any], handler: ReplyHandler) -> None:
        try:
            answer: object = Done(handler.answer(callback, self._channel.send))
        except (StatementError, StaleError) as error:
            if self.engine.is_dead:
                self.has_seen_death = True
                self.close()
                raise
            answer = error
        except FatalError:
            self.close()
            raise
        self._channel.send(answer)

    def _lost(self) -> StatementError:
        message = "the engine that ran this statement was restarted"
        hint = "Nothing that was committed is lost. Run the statement, or its whole transaction, again."
        if self.engine.has_outgrown_memory:
            return StatementError(SqlState.OUT_OF_MEMORY, f"{message}, because it ran out of memory", hint)
        return StatementError(SqlState.SYSTEM_ERROR, message, hint)
