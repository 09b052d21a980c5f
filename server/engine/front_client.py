"""The front process, as one of an engine's workers sees it."""

from collections.abc import Generator
from typing import Any, TypeVar, cast

from server.ipc.channel import Channel
from server.ipc.replies import Done
from server.ipc.requests import Callback

T = TypeVar("T")


class FrontClient:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def ask(self, callback: Callback[T]) -> T:
        *_, done = self.ask_in_parts(callback)
        return cast(T, done.value)

    def ask_in_parts(self, callback: Callback[Any]) -> Generator[Any, None, None]:
        """Yields each part of a callback's answer, then its Done. If closed early, it reads and drops the rest."""
        self._channel.send(callback)
        is_over = False
        try:
            while not is_over:
                message = self._channel.receive()
                is_over = isinstance(message, Done | Exception)
                if isinstance(message, Exception):
                    raise message
                yield message
        except GeneratorExit:
            while not is_over:
                is_over = isinstance(self._channel.receive(), Done | Exception)
            raise

    def send(self, message: object, flush: bool = False) -> None:
        """Sends part of a reply. Without `flush`, it may wait in the buffer until the reply ends."""
        if not isinstance(message, bytes | memoryview) or len(message):
            self._channel.send(message, flush)
