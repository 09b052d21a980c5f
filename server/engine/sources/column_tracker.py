"""Tells the access history which columns statements read. Nothing here can fail a statement, or shows to a reader."""

import threading
from collections.abc import Callable
from functools import lru_cache

from policy.enforce.identity import Identity
from policy.lint.column_reads import ColumnReads, Named, Share, Shown
from policy.secure_views.compiler import Source
from policy.sql.definitions import Macro, Relation
from policy.sql.duckdb_trees import Node
from server.base.bug_reports import log_bug
from server.engine.duck.connection import Connection
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.ipc.replies import StaleError

# This holds a few statements for each tenant of a large pool.
_MAX_KEPT = 2048


class Scratch:
    """A connection that only parses and works out constants, so it waits for no commit and aborts no transaction."""

    def __init__(self, connection: Connection) -> None:
        connection.use(EMPTY_CATALOG)
        self.connection, self.lock = connection, threading.Lock()


class ColumnTracker:
    """Serves one version of a share, or of a database as its owner sees it. See `ColumnReads` for the two steps."""

    def __init__(self, scratch: Scratch, source: Source, share: Share | None = None) -> None:
        self._lock, self._reads = scratch.lock, ColumnReads(scratch.connection, source, share)
        self.shown = lru_cache(_MAX_KEPT)(self._shown)
        self.mentioned = self._reads.mentioned

    def named(
        self,
        query: Node,
        text: str,
        relation_at: Callable[[Node], Relation | None],
        macros_at: Callable[[Node, bool], tuple[Macro, ...]] | None,
    ) -> Named:
        """If the query cannot be followed, it gives all that `text` mentions."""
        named = None
        try:
            with self._lock:
                named = self._reads.named(query, relation_at, macros_at)
        except StaleError:
            pass
        except Exception as error:
            log_bug(error)
        return self.mentioned(text) if named is None else named

    def _shown(self, named: Named, identity: Identity) -> Shown:
        try:
            with self._lock:
                return self._reads.shown(named, identity)
        except StaleError:
            pass
        except Exception as error:
            log_bug(error)
        return self._reads.everything()
