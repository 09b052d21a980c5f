"""Remembers what was learned of recent statements, by their shape, so that a new literal needs no new parse."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Hashable
from typing import Generic, TypeVar

from policy.enforce.query_shapes import shape_of

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

# This holds the statements of many dashboards. Longer texts are not kept, which bounds a cache at some 20 MB.
_MAX_STATEMENTS = 1024
_MAX_CHARS = 16 * 1024


class QueryCache(Generic[K, T]):
    """The key must hold everything, apart from the text, that a value depends on."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: K, sql: str) -> T | None:
        if len(sql) > _MAX_CHARS:
            return None
        forms = ((key, sql), (key, shape_of(sql)))
        with self._lock:
            for form in forms:
                if form in self._known:
                    self._known.move_to_end(form)
                    return self._known[form]
        return None

    def put(self, key: K, sql: str, value: T, free_literals: Collection[tuple[int, int]]) -> None:
        """`free_literals` are the spans of the literals that the value does not depend on."""
        if len(sql) > _MAX_CHARS:
            return
        shape = shape_of(sql)
        with self._lock:
            self._known[key, shape if shape.spans.issubset(free_literals) else sql] = value
            if len(self._known) > _MAX_STATEMENTS:
                self._known.popitem(last=False)
