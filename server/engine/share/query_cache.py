"""What an engine remembers of recent statements."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from typing import Generic, TypeVar

from policy.enforce.query_shapes import mask_literals

T = TypeVar("T")

# Enough for the statements of many dashboards. Longer texts are not kept, which bounds a cache at some 20 MB.
_MAX_STATEMENTS = 1024
_MAX_CHARS = 16 * 1024


class RecentStatements(Generic[T]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, scope: Hashable, sql: str, study: Callable[[], tuple[T, Collection[tuple[int, int]]]]) -> T:
        """`study` gives what to remember, and the spans of the literals that it does not depend on."""
        if len(sql) > _MAX_CHARS:
            return study()[0]
        mask = mask_literals(sql)
        general, exact = (scope, mask.text, mask.spans), (scope, sql)
        with self._lock:
            for key in (general, exact):
                if key in self._known:
                    self._known.move_to_end(key)
                    return self._known[key]
        learned, free_literals = study()
        with self._lock:
            self._known[general if mask.spans.issubset(free_literals) else exact] = learned
            if len(self._known) > _MAX_STATEMENTS:
                self._known.popitem(last=False)
        return learned
