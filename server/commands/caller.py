"""The session on whose behalf a command runs."""

from collections.abc import Callable
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.records import Database, Share, ShareSummary
from catalog.store.store import Catalog, Store
from policy.enforce.identity import Principal
from server.base.settings import Settings
from server.history.source_recorder import SourceRecorder
from server.mirrors.refresher import Refresher
from server.query.access.mounts import Mounts
from server.query.attachments import Attachments
from server.query.dispatcher import Dispatcher
from server.query.results import Client
from server.replication.publisher import Publisher
from server.storage.files import DatabaseFiles
from server.supervisor.supervisor import Supervisor


@dataclass(frozen=True)
class Caller:
    settings: Settings
    store: Store
    files: DatabaseFiles
    supervisor: Supervisor
    publisher: Publisher | None
    refresher: Refresher
    sources: SourceRecorder
    mounts: Mounts
    attachments: Attachments
    dispatcher: Dispatcher
    client: Client
    end_invalid_logins: Callable[[], None]

    @property
    def principal(self) -> Principal:
        return self.mounts.principal

    def own_database(self, name: str | None) -> Database:
        """Returns one of the user's own databases. With None for `name`, it is the session's chosen one."""
        name = name or self.mounts.current
        if name is None:
            raise StatementError(SqlState.INVALID_CATALOG_NAME, "no database is chosen", "Name one, or run USE first.")
        if self.mounts.is_attached(name):
            raise StatementError(SqlState.WRONG_OBJECT_TYPE, f'"{name}" is a share, not one of your own databases')
        with self.store.read() as catalog:
            database = catalog.databases.find(self.principal.user.id, name)
        if database is None:
            raise StatementError(SqlState.INVALID_CATALOG_NAME, f'database "{name}" does not exist')
        return database

    def own_share(self, catalog: Catalog, name: str) -> Share:
        share = catalog.shares.find(self.principal.user.id, name)
        if share is None:
            raise StatementError(SqlState.UNDEFINED_OBJECT, f'No share named "{name}" is owned by current user')
        return share

    def record(self, catalog: Catalog, action: str, detail: str, share: ShareSummary) -> None:
        """Adds an entry to the policy history. Pass the transaction that makes the change."""
        catalog.history.record_change(self.principal.actor, action, detail, share)
