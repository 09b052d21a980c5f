"""Writes both histories as JSON lines, for a log collector. No statement ever waits for it."""

import json
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from catalog.errors import SetupError
from catalog.sharing.accesses import Access

log = logging.getLogger(__name__)

STANDARD_OUTPUT = Path("-")

_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_CREAT
_RETRY_SECONDS = 1
# A stop waits this long for a collector that has stopped reading.
_CLOSE_SECONDS = 3
# While lines cannot be written, this much waits in memory: some 100,000 of them.
_MAX_WAITING_BYTES = 64 * 1024 * 1024
_POLICY_FIELDS = ("ts", "user_name", "login_name", "share_id", "share_name", "action", "detail", "policy_version")


class JsonLines:
    def __init__(self, path: Path) -> None:
        """Raises SetupError if the file cannot be written."""
        self._path = path.expanduser()
        try:
            os.close(self._open(os.O_NONBLOCK))
        except OSError as error:
            raise SetupError(f"cannot write the history log {path}: {error.strerror}") from None
        self._changed = threading.Condition()
        self._waiting: deque[memoryview] = deque()
        self._waiting_bytes = self._lost = 0
        self._is_closing = False
        self._thread = threading.Thread(target=self._run, name="history-log", daemon=True)
        self._thread.start()

    def add_accesses(self, accesses: Iterable[Access]) -> None:
        self._add("access", ({k: v for k, v in vars(access).items() if k != "owner_id"} for access in accesses))

    def add_changes(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self._add("policy", ({name: row.get(name) for name in _POLICY_FIELDS} for row in rows))

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)
        with self._changed:
            self._lost += sum(bytes(lines).count(b"\n") for lines in self._waiting)
            self._report_lost()

    def _add(self, history: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """A line is all ASCII, so nothing that a user wrote can end it, or reach a terminal as a control code."""
        lines = [json.dumps({"history": history, **row, "ts": row["ts"].isoformat()}) + "\n" for row in rows]
        text = "".join(lines).encode()
        with self._changed:
            if self._waiting and self._waiting_bytes + len(text) > _MAX_WAITING_BYTES:
                if not self._lost:
                    log.error("the history log is too far behind, so it is leaving out rows")
                self._lost += len(lines)
            elif text:
                self._waiting.append(memoryview(text))
                self._waiting_bytes += len(text)
                self._changed.notify()

    def _run(self) -> None:
        has_failed = False
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closing)
                is_last_try = self._is_closing
            try:
                self._write_waiting()
                if has_failed:
                    log.warning("the history log is being written again")
                has_failed = False
            except OSError as error:
                if not has_failed:
                    log.error("the history log could not be written: %s", error.strerror)
                has_failed = True
                with self._changed:
                    self._changed.wait_for(lambda: self._is_closing, _RETRY_SECONDS)
            if is_last_try:
                return

    def _write_waiting(self) -> None:
        """The file is opened each time, so it can be rotated by renaming it."""
        while self._waiting:
            descriptor = self._open()
            try:
                written = os.write(descriptor, self._waiting[0])
            finally:
                os.close(descriptor)
            with self._changed:
                self._waiting_bytes -= written
                if rest := self._waiting.popleft()[written:]:
                    self._waiting.appendleft(rest)
                self._report_lost()

    def _open(self, flags: int = 0) -> int:
        if self._path == STANDARD_OUTPUT:
            return os.dup(sys.stdout.fileno())
        return os.open(self._path, _FLAGS | flags, 0o600)

    def _report_lost(self) -> None:
        if self._lost:
            log.error("%d rows are missing from the history log", self._lost)
            self._lost = 0
