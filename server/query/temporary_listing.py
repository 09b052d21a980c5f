"""Keeps the listed columns of a session's temporary views in step with the shares, as a `*` in their text is."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from catalog.errors import StatementError
from catalog.records import new_id
from policy.sql.tokenizer import split_statements
from server.ipc.requests import Describe, Query, ReadDefinitions
from server.ipc.values import Mount
from server.query import temporary_queries as queries
from server.query.access_log import LoggedStatement
from server.query.dispatcher import Dispatcher

_MAY_LIST_COLUMNS = re.compile(r"(?i)information_schema|duckdb_|pragma_|\bpg_(?!temp\b)")


@dataclass
class ListingDispatcher(Dispatcher):
    _versions: dict[str, str] = field(default_factory=dict)
    """The last version that each share's definitions had. An engine that is told it need not send them."""

    def _renew_listing(self, query: Query) -> None:
        """Call it before a query runs. A view that no longer binds keeps the columns that it last had."""
        if not (self.links.temporary.described and _MAY_LIST_COLUMNS.search(query.sql)):
            return
        views = [held for held in self.links.temporary.state.held.values() if held.described.kind == "view"]
        if not views or self.own.write_count:  # An error would end a builder's transaction that has written.
            return
        versions = tuple(self._version_of(mount) for mount in self.mounts.all if mount.share)
        for held in (view for view in views if view.described_for != versions):
            described, sql = held.described, f"FROM {queries.name_of(held.described)}"
            logged = LoggedStatement(split_statements(sql, 1)[0])
            with suppress(StatementError):
                found = self._route(Describe(Query(sql, True)), logged, lambda _: None, self.answer, [], False)[1]
                self.log.note_description(logged)
                if (columns := queries.storable(found.columns or ())) != described.columns:
                    described = replace(described, id=new_id(), columns=columns)
            self.timer.check()
            self.links.temporary.put(replace(held, described=described, described_for=versions))

    def _version_of(self, mount: Mount) -> str:
        request = ReadDefinitions(mount.name, self._versions.get(mount.name))
        version, _ = self.retrying(lambda: self._call(mount.owner_id, request, lambda _: None, self.answer)[1])
        self._versions[mount.name] = version
        return version
