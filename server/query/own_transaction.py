"""The DuckDB transaction that a builder's session may have open in their own engine."""

from dataclasses import dataclass

from policy.enforce.access import require_builder
from server.ipc.requests import DiscardTemporary, EndTransaction
from server.query.access.mounts import Mounts
from server.query.engine_links import EngineLinks


@dataclass
class OwnTransaction:
    mounts: Mounts
    links: EngineLinks
    may_be_open: bool = False
    write_count: int = 0
    has_failed: bool = False
    """True if a statement failed after the transaction's first write, which aborts it in DuckDB."""

    def end(self, commit: bool) -> None:
        was_open, wrote = self.may_be_open, self.write_count > 0
        if commit and wrote and not self.mounts.principal.is_builder:  # The role was revoked after the write.
            self.end(commit=False)
            require_builder(self.mounts.principal, "COMMIT")
        self.may_be_open, self.write_count, self.has_failed = False, 0, False
        link = self.links.by_owner.get(self.mounts.login.user_id)
        if was_open and link and (link.is_usable or (commit and wrote)):
            link.call(EndTransaction(commit), self.links.session_info())

    def discard_temporary(self) -> None:
        if (link := self.links.by_owner.get(self.mounts.login.user_id)) and link.is_usable:
            link.call(DiscardTemporary())
