"""Answers what an engine asks in the middle of a session's statement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import psutil

from catalog.store.store import Store
from policy.enforce.identity import Principal
from policy.sql.definitions import SavedShare
from policy.sql.quoting import quote_identifier
from policy.sql.tokenizer import split_statements
from server.history.recorder import Recorder
from server.ipc.callbacks import (
    ConfirmAccess,
    NeedHistory,
    NeedListing,
    NeedPolicy,
    NeedRows,
    NeedSavedShare,
    NeedShares,
    NeedTemporary,
)
from server.ipc.replies import Fetched, StaleError
from server.ipc.requests import ArrowRows, Fetch, Open, Query, ReadDefinitions
from server.ipc.values import Activity
from server.query.access.mounts import Mounts
from server.query.access.saved_shares import attach_saved, saved_share
from server.query.access.share_access import SnapshotHolds
from server.query.access_log import AccessLog, LoggedStatement
from server.query.engine_links import EngineLinks
from server.query.histories import history_batches
from server.query.listings import listing_rows
from server.supervisor.engine_client import OnMessage


@dataclass(frozen=True)
class Callbacks:
    store: Store
    recorder: Recorder
    mounts: Mounts
    holds: SnapshotHolds
    links: EngineLinks
    log: AccessLog
    activity: Callable[[Principal], Sequence[Activity]]
    portals: Callable[[str], Sequence[object]]

    def answer(self, callback: object, send: OnMessage) -> object:
        mounts = self.mounts
        match callback:
            case NeedPolicy(name):
                return mounts.policy_of(mounts.require(name))
            case ConfirmAccess(mount, identity):
                mounts.refresh()
                if mounts.find(mount.name) != mount or mounts.principal.identity != identity:
                    raise StaleError
                return None
            case NeedListing("activity"):
                return self.activity(mounts.principal)
            case NeedListing("start_time"):
                return psutil.Process().create_time()
            case NeedListing("prepared_statements" | "cursors" as name):
                return self.portals(name)
            case NeedHistory():
                self.recorder.flush()
                for batch in history_batches(self.store, mounts.principal, callback, self.links.timer.check):
                    send(batch)
                return None
            case NeedListing(name):
                with self.store.read() as catalog:
                    return listing_rows(catalog, mounts.principal, name)
            case ReadDefinitions(name):
                return self.links.call_on_new_channel(name, callback, lambda _: None, self.answer)
            case NeedTemporary(name, is_macro):
                held = self.links.temporary.find([name], "macro" if is_macro else "table")
                assert held
                return self.links.temporary.require_readable(held).chunks
            case NeedSavedShare(name):
                return saved_share(mounts, name)
            case NeedShares(shares):
                self._mount(shares)
                return None
            case NeedRows():
                return self._send_rows(callback, send)
        raise RuntimeError(f"an engine asked {type(callback).__name__}")

    def _mount(self, shares: Sequence[SavedShare]) -> None:
        """A refusal goes into the share's history, as that of a statement which names the share does."""
        attach_saved(self.mounts, shares)
        for share in shares:
            logged = LoggedStatement(split_statements(f"SELECT * FROM {quote_identifier(share.alias)}", 1)[0])
            with self.log.noting(logged, only_failures=True):
                self.mounts.require(share.alias)

    def _send_rows(self, need: NeedRows, send: OnMessage) -> Fetched:
        """Reads a shared table with an ordinary SELECT of the user's, in the engine that has the share."""
        if need.is_one_of_several:
            self.holds.begin()
        sql = f"SELECT {', '.join(map(quote_identifier, need.columns)) or '*'} FROM {quote_identifier(*need.path)}"
        sql += f" WHERE {need.condition}" * bool(need.condition) + " LIMIT 0" * need.columns_only
        request = Open(0, Query(sql, is_query=True, with_collations=True), "single", Fetch(0, 0, ArrowRows()))
        # The history shows this query, and not the statement, which may tell of other owners' data.
        logged = LoggedStatement(split_statements(sql, 1)[0])
        with self.log.noting(logged, only_failures=need.columns_only):
            fetched = self.links.call_on_new_channel(need.mount_name, request, logged.listening(send), self.answer)
            assert isinstance(fetched, Fetched)
            logged.row_count += fetched.row_count
        return fetched
