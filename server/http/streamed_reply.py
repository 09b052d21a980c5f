"""A reply that is sent while its rows are made, and that cannot pass for whole unless it is.

A route's thread writes, and waits while the client is behind. The first bytes are held back, so that an early failure
gets the usual error reply. After a later one, the bytes end in something that the format's readers refuse, and the
connection is cut. The last byte of each write goes out with the start of the next write, so that a server which dies
between two sends leaves no Arrow stream that ends with a whole batch.
"""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from anyio import from_thread
from fastapi import HTTPException, Request, Response, status
from starlette.types import Receive, Scope, Send

from catalog.errors import DuckshareError, FatalError, SqlState
from server.base.bug_reports import presentable
from server.formats.writer import CHUNK_BYTES, ResultFormat
from server.http.connections import Peer
from server.http.errors import problem_of
from server.http.middleware import app_of

MEDIA_TYPES: Mapping[str, ResultFormat] = {
    "application/json": ResultFormat("json"),
    "text/csv": ResultFormat("csv"),
    "application/vnd.apache.parquet": ResultFormat("parquet"),
    "application/vnd.apache.arrow.stream": ResultFormat("arrow"),
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ResultFormat("xlsx"),
}

# A reply of up to this size is sent whole, with its length.
_HELD_BYTES = 32 * 1024
_POLL_SECONDS = 0.05


class StreamedReply:
    """Takes the bytes of one of `server.formats`' writers. Use it on the thread of a route that is not async."""

    def __init__(self, request: Request, result_format: ResultFormat, file_name: str = "result") -> None:
        """`file_name` is offered to a browser, with the format's extension."""
        self._request, self.format = request, result_format
        self._peer: Peer = request.state.peer
        self._loop = from_thread.run_sync(asyncio.get_running_loop)
        self._stall_seconds = app_of(request).settings.max_stalled_write_seconds
        self._headers = _headers(result_format, file_name)
        self._held, self._progress_at = bytearray(), 0.0
        self._sending: Future[None] | None = None
        """The latest send. It is None until the reply has begun."""
        self.check_running: Callable[[], None] = lambda: None
        """Is called while a write waits for the client, and raises if the wait must end."""
        self.reads_last_line = False
        """Whether the client looks for an error in JSON's last line, so that the connection need not be cut."""
        self.tag: str | None = None
        self.notices: Sequence[str] = ()

    def run(self, produce: Callable[[], object]) -> Response:
        """Calls `produce`, which calls `write`, and ends the reply. The route must return what this returns."""
        try:
            produce()
        except Exception as error:
            if self._sending is None:
                raise
            failure = _failure(self.format, presentable(error))
            if self.reads_last_line and self.format.name == "json":
                return self._end(bytes(self._held) + failure)
            self._cut(failure)
            return _AlreadySent()
        if not self._held:  # The statement has no rows to give, and only JSON has a way to say so.
            return Response(status_code=status.HTTP_204_NO_CONTENT)
        rest = bytes(self._held) + _ending(self.format, self.tag, self.notices)
        if self._sending is None:
            return Response(rest, headers=self._headers)
        return self._end(rest)

    def _end(self, rest: bytes) -> Response:
        self.check_running = lambda: None
        try:
            self._submit(self._send_last(rest))
            self._await_sent()
        except DuckshareError:
            self._cut(b"")
        return _AlreadySent()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        view = memoryview(data).cast("B")
        if self._sending is None and len(self._held) + len(view) <= _HELD_BYTES:
            self._held += view
        elif view:
            # Sent alone, the held bytes would end with a whole batch. Joining only the start spares a large copy.
            start, rest = view[:-1][:_HELD_BYTES], view[_HELD_BYTES:-1]
            self._submit(self._send_body(bytes(self._held) + start, rest))
            self._held = bytearray(view[-1:])

    def _submit(self, step: Coroutine[Any, Any, None]) -> None:
        """Waits for the step before, and not for this one, so that the next rows are read while these are sent."""
        try:
            self._await_sent()
            if self._peer.has_left():
                raise FatalError(SqlState.CONNECTION_FAILURE, "the client has disconnected")
        except DuckshareError:
            step.close()
            raise
        if self._sending is None:
            self._sending = asyncio.run_coroutine_threadsafe(self._send_start(), self._loop)
            self._sending.result()
        self._sending = asyncio.run_coroutine_threadsafe(step, self._loop)

    def _await_sent(self) -> None:
        self._progress_at = time.monotonic()
        while self._sending and not wait([self._sending], _POLL_SECONDS).done:
            if time.monotonic() - self._progress_at > self._stall_seconds:
                self._loop.call_soon_threadsafe(self._peer.abort)
                raise FatalError(SqlState.CONNECTION_FAILURE, "the client has stopped reading")
            self.check_running()
        if self._sending:
            self._sending.result()

    def _cut(self, failure: bytes) -> None:
        self.check_running = lambda: None
        with suppress(DuckshareError):
            if failure:
                self._submit(self._send_body(bytes(self._held) + failure))
            self._submit(self._peer.flush())
            self._await_sent()
        from_thread.run(self._close)

    async def _send_start(self) -> None:
        # To HTTP/1.0 a close is the end of the body. Only a reset tells such a client or proxy of a failure.
        self._peer.reset_on_close(self._request.scope["http_version"] == "1.0")
        headers = [(name.encode(), value.encode()) for name, value in self._headers.items()]
        await self._request.state.send({"type": "http.response.start", "status": 200, "headers": headers})

    async def _send_body(self, *parts: bytes | memoryview) -> None:
        for part in parts:
            for start in range(0, len(part), CHUNK_BYTES):
                body = part[start : start + CHUNK_BYTES]
                await self._request.state.send({"type": "http.response.body", "body": body, "more_body": True})
                self._progress_at = time.monotonic()

    async def _send_last(self, rest: bytes) -> None:
        await self._send_body(rest)
        await self._peer.flush()  # Once the reply is complete, the connection counts as idle and may be closed.
        self._peer.reset_on_close(False)
        await self._request.state.send({"type": "http.response.body"})

    async def _close(self) -> None:
        """uvicorn would log an unfinished reply as a bug, unless it has seen the connection end."""
        self._peer.abort()
        while (await self._request.receive())["type"] != "http.disconnect":
            pass


class _AlreadySent(Response):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        pass


def accepted_format(request: Request) -> ResultFormat:
    """Returns the format that the request's Accept header ranks highest."""
    ranked = []
    for entry in (",".join(request.headers.getlist("Accept")).strip() or "*/*").lower().split(","):
        pattern, *parameters = (part.strip() for part in entry.split(";"))
        weight = next((_weight(each[2:]) for each in parameters if each.startswith("q=")), 1.0)
        for media_type in MEDIA_TYPES:
            patterns = (media_type, f"{media_type.partition('/')[0]}/*", "*/*")
            if pattern in patterns:
                ranked.append((patterns.index(pattern), weight, media_type))
    # A type takes the weight of its most exact entry. Of two with one weight, the more exact or the earlier wins.
    weights: dict[str, float] = {}
    for _, weight, media_type in sorted(ranked, key=lambda each: each[0]):
        weights.setdefault(media_type, weight)
    if not any(weights.values()):
        raise HTTPException(status.HTTP_406_NOT_ACCEPTABLE, f"Accept must allow one of {', '.join(MEDIA_TYPES)}")
    return MEDIA_TYPES[max(weights, key=weights.__getitem__)]


def _weight(text: str) -> float:
    try:
        return float(text) if 0 <= float(text) <= 1 else 0
    except ValueError:
        return 0


def _headers(result_format: ResultFormat, file_name: str) -> dict[str, str]:
    name = result_format.name
    media_type = next(media_type for media_type, each in MEDIA_TYPES.items() if each.name == name)
    headers = {"content-type": media_type + "; charset=utf-8" * (name == "csv")}
    if name != "json":
        extension = "arrows" if name == "arrow" else name
        headers["content-disposition"] = f"attachment; filename*=UTF-8''{quote(file_name, safe='')}.{extension}"
    return headers


def _ending(result_format: ResultFormat, tag: str | None, notices: Sequence[str]) -> bytes:
    if result_format.name == "arrow":
        return b"\xff\xff\xff\xff\0\0\0\0"
    if result_format.name == "json":
        extras = (f', "{key}": {json.dumps(value)}' for key, value in (("tag", tag), ("notices", notices)) if value)
        return f"]{''.join(extras)}}}\n".encode()
    return b""


def _failure(result_format: ResultFormat, error: DuckshareError) -> bytes:
    """Returns an ending that the format's readers refuse, and that tells a person the cause."""
    line = json.dumps({"error": problem_of(error).model_dump(exclude_none=True)}).encode() + b"\n"
    match result_format.name:
        case "csv":  # The quote is never closed, and 0xFF is not UTF-8.
            return b'"ERROR: this result is incomplete \xff ' + line.replace(b'"', b"'")
        case "arrow":  # It starts a message that is longer than what follows.
            return b"\xff\xff\xff\xff" + (len(line) + 8).to_bytes(4, "little") + b"\n" + line
        case "parquet":  # A reader starts at the end, and finds no footer there.
            return b"\n" + line
        case "xlsx":  # A ZIP file may have bytes after its end, so it must stay without its last one.
            return b""
    return line
