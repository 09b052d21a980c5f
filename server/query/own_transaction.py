"""The DuckDB transaction that a builder's session may have open in their own engine."""

from contextlib import suppress
from dataclasses import dataclass, replace

from catalog.errors import StatementError
from policy.enforce.access import require_builder
from server.ipc.requests import DiscardTemporary, EndTransaction, Request
from server.query.access.mounts import Mounts
from server.query.engine_links import EngineLinks
from server.supervisor.engine_client import EngineClient, ReplyHandler


@dataclass
class OwnTransaction:
    mounts: Mounts
    links: EngineLinks
    may_be_open: bool = False
    write_count: int = 0
    has_failed: bool = False
    """True if a statement failed after the transaction's first write, which aborts it in DuckDB."""
    has_temporary_objects: bool = False
    may_have_state: bool = False
    """True once the builder's own connection may have run a statement, which can leave variables behind too."""

    @property
    def has_lost_writes(self) -> bool:
        return self.write_count > 0 and not self.links.by_owner[self.mounts.engine_owner_id].is_usable

    def end(self, commit: bool) -> None:
        was_open, wrote = self.may_be_open, self.write_count > 0
        if commit and wrote and not self.mounts.principal.is_builder:  # The role was revoked after the write.
            self.end(commit=False)
            if self.mounts.refusal:
                raise replace(self.mounts.refusal)
            require_builder(self.mounts.principal, "COMMIT")
        self.may_be_open, self.write_count, self.has_failed = False, 0, False
        link = self.links.by_owner.get(self.mounts.engine_owner_id)
        if was_open and link and commit and wrote:
            self._call_timed(link, EndTransaction(commit))
        elif was_open and link and link.is_usable:
            with suppress(StatementError):  # The engine is gone, and no write is lost that was to be kept.
                self._call_timed(link, EndTransaction(commit))

    def undo_attempt(self, link: EngineClient, had_transaction: bool) -> bool:
        """Rolls back what a failed attempt at a statement began. Returns False if more than that has been lost."""
        if had_transaction:
            return False
        with suppress(StatementError):
            link.call(EndTransaction(commit=False), self.links.session_info())
            return True
        # Without its temporary tables, the statement could find a stored table of the same name.
        return not self.has_temporary_objects

    def discard_temporary(self) -> None:
        self.links.temporary.clear()
        self.has_temporary_objects = False
        if (link := self.links.by_owner.get(self.mounts.engine_owner_id)) and link.is_usable:
            self._call_timed(link, DiscardTemporary())

    def abandon(self) -> None:
        """Drops the session's temporary objects, and ends all that it has in its own engine. It cannot fail."""
        self.links.temporary.clear()
        if (self.may_have_state or self.may_be_open) and (link := self.links.by_owner.get(self.mounts.engine_owner_id)):
            link.close()
        self.may_be_open = self.has_failed = self.has_temporary_objects = self.may_have_state = False

    def _call_timed(self, link: EngineClient, request: Request[None]) -> None:
        """The engine first reads an open cursor to its end, which runs the user's SQL."""
        self.links.timer.restart()
        link.call(request, self.links.session_info(), ReplyHandler(reason_to_stop=self.links.timer.interruption))
