"""Lets another thread stop plain Python, such as sqlglot on a long text. Otherwise only killing the engine would."""

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

from catalog.errors import canceled

T = TypeVar("T")


class _Stopped(BaseException):
    """This is not an `Exception`, so that no parser takes it for a failure of its own."""


class Stoppable:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread_id: int | None = None

    def run(self, work: Callable[[], T]) -> T:
        """`work` may end between any two of its steps, so it must hold no lock and change nothing that is shared."""
        thread_id = threading.get_ident()
        try:
            try:
                self._thread_id = thread_id
                return work()
            finally:
                self._thread_id = None  # This must precede any call, since a call is where Python delivers a stop.
                with self._lock:
                    _raise_in(thread_id, None)
        except _Stopped:
            raise canceled() from None

    def pause_for(self, step: Callable[[], T]) -> T:
        """Runs a step that must not be cut short, such as one that takes a lock, from inside the work or outside it."""
        thread_id, self._thread_id = self._thread_id, None
        try:
            with self._lock:
                _raise_in(threading.get_ident(), None)
            return step()
        finally:
            self._thread_id = thread_id

    def stop(self) -> None:
        """Stops the work. Repeat it until the work has ended, since a stop that lands in a finalizer is lost."""
        with self._lock:
            if (thread_id := self._thread_id) is not None:
                _raise_in(thread_id, ctypes.py_object(_Stopped))


def _raise_in(thread_id: int, exception: object) -> None:
    """Raises an exception in another thread. Passing None withdraws one that has not been raised yet."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), exception)
