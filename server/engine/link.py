"""The front's end of one channel: it sends requests, and watches each until it ends."""

import select
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from catalog.errors import DuckshareError, FatalError, SqlState, StatementError
from server.engine.channel import ChannelClosedError
from server.engine.handle import EngineHandle
from server.engine.messages import Context, Done, Interrupt, Question, StaleError

_POLL_MILLISECONDS = 50

# DuckDB checks for an interrupt between vectors, within milliseconds. One that takes this long is stuck in its planner
# or inside one function, and only killing the process stops it.
_INTERRUPT_GRACE_SECONDS = 3


@dataclass(frozen=True)
class Listener:
    on_message: Callable[[Any], object] = lambda message: None
    """Gets Opened and each chunk."""
    answer: Callable[[Any, Callable[[object], None]], object] = lambda question, send: None
    """Gets a question, and the way to send the parts of a long answer."""
    reason_to_stop: Callable[[], DuckshareError | None] = lambda: None
    user_id: str = ""


class Link:
    def __init__(self, engine: EngineHandle, on_loss: Callable[[EngineHandle, str | None], None]) -> None:
        """`on_loss` is told when the engine dies, and whose statement made us kill it."""
        self.engine = engine
        self._on_loss = on_loss
        self._channel_id, self._channel = engine.connect()
        self._poll = select.poll()
        self._poll.register(self._channel, select.POLLIN)
        self._context: Context | None = None
        self._request_number = 0
        self.is_closed = False
        self.is_busy = False

    @property
    def is_usable(self) -> bool:
        """An idle channel has nothing to read until its engine is gone."""
        return not self.is_closed and not self._poll.poll(0)

    def call(self, request: object, context: Context | None = None, listener: Listener = Listener()) -> Any:
        if self.is_closed:
            raise self._lost()
        self.is_busy = True
        self.engine.count_running(listener.user_id, 1)
        try:
            if context is not None and context is not self._context:
                self._channel.send(context, flush=False)
                self._context = context
            self._request_number += 1
            self._channel.send(request)
            return self._await_reply(listener)
        except ChannelClosedError:
            self._on_loss(self.engine, None)
            self.close()
            raise self._lost() from None
        except (DuckshareError, StaleError):
            raise
        except BaseException:
            self.close()  # The rest of the reply is still on its way.
            raise
        finally:
            self.is_busy = False
            self.engine.count_running(listener.user_id, -1)

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self.engine.disconnect(self._channel_id)

    def _await_reply(self, listener: Listener) -> Any:
        """Reads the reply to its end whatever happens, so that the channel stays in step."""
        failure: Exception | None = None
        reason: Exception | None = None
        kill_at = 0.0
        while True:
            is_ready = self._channel.has_buffered_input or self._poll.poll(_POLL_MILLISECONDS)
            message = self._channel.receive() if is_ready else None
            if isinstance(message, Done) and failure is None:
                return message.value  # Even with a reason to stop: that came too late, and it may have committed.
            if isinstance(message, Done | Exception):
                raise failure or reason or cast(Exception, message)
            if isinstance(message, Question):
                self._answer(message, listener)
            elif message is not None and failure is None:
                try:
                    listener.on_message(message)
                except DuckshareError as error:
                    failure = error
            if message is not None or reason is None:
                kill_at = time.monotonic() + _INTERRUPT_GRACE_SECONDS
            if reason := reason or failure or listener.reason_to_stop():
                self.engine.signal(Interrupt(self._channel_id, self._request_number))
                if time.monotonic() > kill_at:
                    self.engine.kill("a statement ignored its interrupt")
                    self._on_loss(self.engine, listener.user_id)
                    self.close()
                    raise reason

    def _answer(self, question: Question, listener: Listener) -> None:
        try:
            answer: object = Done(listener.answer(question, self._channel.send))
        except (StatementError, StaleError) as error:
            answer = error
        except FatalError:
            self.close()
            raise
        self._channel.send(answer)

    def _lost(self) -> StatementError:
        message = "the engine that ran this statement was restarted"
        hint = "Nothing that was committed is lost. Run the statement, or its whole transaction, again."
        return StatementError(SqlState.SYSTEM_ERROR, message, hint)
