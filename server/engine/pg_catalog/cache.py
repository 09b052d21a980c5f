"""What one connection has built, kept for the others that see exactly the same."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

_Value = TypeVar("_Value")

# The whole catalog of 2,000 tables with ten columns each weighs about 20 MB, so this holds a few of that size.
_MAX_BYTES = 96 * 1024 * 1024
# Stands for the key and the bookkeeping, so that entries without content cannot pile up.
_ENTRY_BYTES = 4096


class SharedCache:
    """One for each engine. The entries that were used longest ago make room for new ones."""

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
        # Outside the lock: building may wait for another process, and may itself use the cache.
        value = build()
        weight = weigh(value) + _ENTRY_BYTES
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, weight
                self._bytes += weight
            while self._bytes > self._max_bytes:
                self._bytes -= self._entries.popitem(last=False)[1][1]
        return value
