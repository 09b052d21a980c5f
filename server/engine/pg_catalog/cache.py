"""Keeps the system tables that one connection has built, for the others that see exactly the same."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

_Value = TypeVar("_Value")

# The system tables for 2,000 tables of ten columns take about 20 MB, so this holds a few sets of that size.
_MAX_BYTES = 96 * 1024 * 1024
# Each entry is charged this much for its key and bookkeeping, so that empty entries cannot pile up.
_ENTRY_BYTES = 4096


class SystemTableCache:
    """Each engine has one. It evicts the least recently used entries to stay within its size."""

    def __init__(self, max_bytes: int = _MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[Hashable, tuple[object, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], _Value], weigh: Callable[[_Value], int]) -> _Value:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return cast(_Value, self._entries[key][0])
        # The lock is not held here, because building may wait for another process, and may itself use the cache.
        value = build()
        weight = weigh(value) + _ENTRY_BYTES
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, weight
                self._bytes += weight
            while self._bytes > self._max_bytes:
                self._bytes -= self._entries.popitem(last=False)[1][1]
        return value
