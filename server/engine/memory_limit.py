"""Follows the memory limit that the front gives this engine out of the server's budget."""

import threading

import duckdb

_RETRY_SECONDS = 0.5


class MemoryLimit:
    def __init__(self, instance: duckdb.DuckDBPyConnection, mib: int) -> None:
        self._instance, self._wanted_mib, self._is_closed = instance, mib, False
        self._has_changed = threading.Event()
        self._thread = threading.Thread(target=self._follow, args=(mib,), daemon=True)
        self._thread.start()

    def set(self, mib: int) -> None:
        """Returns at once, since DuckDB may have to spill before it can take a lower limit."""
        self._wanted_mib = mib
        self._has_changed.set()

    def close(self) -> None:
        self._is_closed = True
        self._has_changed.set()
        self._thread.join()

    def _follow(self, applied_mib: int) -> None:
        while True:
            self._has_changed.wait(None if applied_mib == self._wanted_mib else _RETRY_SECONDS)
            self._has_changed.clear()
            if self._is_closed:
                return
            mib = self._wanted_mib
            try:
                with self._instance.cursor() as connection:
                    connection.execute(f"SET memory_limit = '{mib:d}MiB'")
                applied_mib = mib
            except duckdb.Error:  # A running statement holds more than that.
                continue
