"""The front's end of one channel: it sends requests, and watches each until it ends."""

import select
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from catalog.errors import DuckshareError, FatalError, SqlState, StatementError
from server.ipc import requests
from server.ipc.channel import ChannelClosedError
from server.ipc.control import Interrupt
from server.ipc.replies import Done, Dying, StaleError
from server.ipc.requests import Callback, Request
from server.ipc.values import SessionInfo
from server.supervisor.crash_quarantine import CrashQuarantine
from server.supervisor.engine_process import EngineProcess

T = TypeVar("T")

_POLL_MILLISECONDS = 50

# DuckDB checks for an interrupt between vectors, within milliseconds. One that takes this long is stuck in its planner
# or inside one function, and only killing the process stops it.
_INTERRUPT_GRACE_SECONDS = 3
# A checkpoint or the copy of a file heeds no interrupt but does end, so it gets longer.
_COMMIT_GRACE_SECONDS = 60

_PLANS_SQL = (requests.Describe, requests.Open, requests.Fetch, requests.ReadDefinitions, requests.CheckPolicy)


OnMessage = Callable[[Any], object]
"""Receives each part of a reply, such as `Opened` or a chunk of rows."""
Answer = Callable[[Any, OnMessage], object]
"""Answers a callback. It is given the callback, and a function that sends the parts of a long answer."""


@dataclass(frozen=True)
class ReplyHandler:
    """What the sender of a request does while the reply arrives, and the user for whom it was sent."""

    on_message: OnMessage = lambda message: None
    answer: Answer = lambda callback, send: None
    reason_to_stop: Callable[[], DuckshareError | None] = lambda: None
    user_id: str = ""


class EngineClient:
    def __init__(self, engine: EngineProcess, quarantine: CrashQuarantine) -> None:
        self.engine = engine
        self._quarantine = quarantine
        self._channel_id, self._channel = engine.connect()
        self._poll = select.poll()
        self._poll.register(self._channel, select.POLLIN)
        self._session: SessionInfo | None = None
        self._request_number = 0
        self.is_closed = False

    @property
    def is_usable(self) -> bool:
        """An idle channel has nothing to read until its engine is gone."""
        return not (self.is_closed or self.engine.is_dead or self._poll.poll(0))

    def call(
        self, request: Request[T], session: SessionInfo | None = None, handler: ReplyHandler = ReplyHandler()
    ) -> T:
        user_id, is_sql = handler.user_id, isinstance(request, _PLANS_SQL)
        with self._quarantine.admitting(user_id, handler.reason_to_stop) if user_id and is_sql else nullcontext():
            return cast(T, self._call(request, session, handler))

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self.engine.disconnect(self._channel_id)

    def _call(self, request: object, session: SessionInfo | None, handler: ReplyHandler) -> Any:
        if self.is_closed or self.engine.is_dead:
            self.close()
            raise self._lost()
        self.engine.count_running(handler.user_id, 1)
        try:
            if session is not None and session is not self._session:
                self._channel.send(session, flush=False)
                self._session = session
            self._request_number += 1
            self._channel.send(request)
            return self._await_reply(handler, isinstance(request, _PLANS_SQL))
        except ChannelClosedError:
            self._give_up("it crashed")
            self.close()
            raise self._lost() from None
        except (DuckshareError, StaleError):
            raise
        except BaseException:
            self.close()  # The rest of the reply is still on its way.
            raise
        finally:
            self.engine.count_running(handler.user_id, -1)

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
            if isinstance(message, Done | Exception):
                raise handler_error or reason or cast(Exception, message)
            if isinstance(message, Dying):
                self._give_up("DuckDB met an internal error")
            elif isinstance(message, Callback):
                self._answer(message, handler)
            elif message is not None and handler_error is None:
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
                    self._give_up("a statement ignored its interrupt", handler.user_id)
                    self.close()
                    raise reason

    def _give_up(self, cause: str, culprit: str | None = None) -> None:
        if suspects := self.engine.take_suspects():
            self._quarantine.record([culprit] if culprit else suspects)
        if not self.engine.is_stopped:
            self.engine.kill(cause)

    def _answer(self, callback: Callback[Any], handler: ReplyHandler) -> None:
        try:
            answer: object = Done(handler.answer(callback, self._channel.send))
        except (StatementError, StaleError) as error:
            if self.engine.is_dead:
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
