"""Runs a request in its turn, and again if another statement may have made it fail."""

import math
import re
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from catalog.errors import DuckshareError, SqlState, StatementError
from server.ipc import requests
from server.ipc.callbacks import ConfirmAccess, NeedCopyData, NeedPolicy, NeedTemporary
from server.ipc.replies import CutShort, DatabaseUsed, Opened, RowsInserted, ShareUsed
from server.supervisor.engine_client import EngineClient, OnMessage, ReplyHandler
from server.supervisor.schedule import Work
from server.supervisor.statement_queue import StatementQueue
from server.supervisor.suspects import Fault

T = TypeVar("T")

QUEUED = (requests.Describe, requests.Open, requests.Fetch, requests.ReadCopyData, *requests.INSPECTIONS)
"""These requests run a user's SQL. The others end a transaction or work on files, and wait for nobody."""

# An engine gathers more than this before it sends anything, so holding it back delays no row.
_MAX_HELD_BYTES = 16 * 1024
# Statements that start alike, but for their numbers, are taken to be of one kind.
_SHAPE_CHARS = 4096
_NUMBERS = re.compile(r"\d+")


@dataclass
class Attempts:
    """One request. The start of its reply is held back, so that a failed attempt leaves no trace."""

    queue: StatementQueue
    user_id: str
    request: requests.Request[Any]
    handler: ReplyHandler
    check_running: Callable[[], None]
    undo: Callable[[EngineClient], bool]
    """Undoes a failed attempt on that link. It returns False if the session has lost something that it had before."""
    _held: list[object] = field(default_factory=list)
    _row_bytes: int = 0
    _has_begun: bool = False
    """True once the client has been sent a row, or has been asked for data."""

    def run(
        self, connect: Callable[[bool], EngineClient], send: Callable[[EngineClient, ReplyHandler], T]
    ) -> tuple[EngineClient, T]:
        """`connect` is told whether the request has waited."""
        self._work = work = Work(self.user_id, _shape_of(self.request))
        handler = ReplyHandler(self._on_message, self._answer, self._reason_to_stop)
        while True:
            link = None
            try:
                with self.queue.turn(work, self.check_running) as has_waited:
                    link = connect(has_waited)
                    result = send(link, handler)
                    self._release()
                return link, result
            except StatementError as error:
                if link is None or not self._is_excused(link, error):
                    self._release()
                    raise
                self._held, self._row_bytes = [], 0

    def _is_excused(self, link: EngineClient, error: StatementError) -> bool:
        fault: Fault = "death" if link.has_seen_death else "memory"
        if link.has_killed_engine:
            self.queue.blame_for_death(self.user_id)
        if link.has_killed_engine or not (link.has_seen_death or error.sqlstate == SqlState.OUT_OF_MEMORY):
            return False
        is_unknown = error.sqlstate == SqlState.TRANSACTION_RESOLUTION_UNKNOWN
        can_rerun = not (self._has_begun or is_unknown or isinstance(self.request, requests.Fetch)) and self.undo(link)
        return self.queue.excuse(self._work, fault, can_rerun)

    def _on_message(self, message: object) -> None:
        self._held.append(message)
        self._row_bytes += len(message) if isinstance(message, bytearray) else 0
        may_wait = isinstance(message, ShareUsed | DatabaseUsed | Opened | CutShort | RowsInserted | bytearray)
        if self._has_begun or not may_wait or self._row_bytes > _MAX_HELD_BYTES:
            self._has_begun = True
            self._away(self._release)

    def _answer(self, callback: object, send: OnMessage) -> object:
        if isinstance(callback, ConfirmAccess | NeedPolicy | NeedTemporary):
            return self.handler.answer(callback, send)
        self._has_begun |= isinstance(callback, NeedCopyData)
        return self._away(lambda: self.handler.answer(callback, send))

    def _reason_to_stop(self) -> DuckshareError | None:
        if self._work.must_stop:
            message = "the statement was stopped to free memory, since your statements have been running out of it"
            return StatementError(SqlState.OUT_OF_MEMORY, message)
        return self.handler.reason_to_stop()

    def _release(self) -> None:
        held, self._held = self._held, []  # If the client refuses one message, it must not get those that follow.
        for message in held:
            self.handler.on_message(message)

    def _away(self, wait: Callable[[], T]) -> T:
        self._work.away_since = time.monotonic()
        try:
            return wait()
        finally:
            self._work.away_since = math.inf


def _shape_of(request: object) -> Hashable:
    sql = request.query.sql if isinstance(request, requests.Describe | requests.Open) else ""
    return hash((type(request), _NUMBERS.sub("", sql[:_SHAPE_CHARS])))
