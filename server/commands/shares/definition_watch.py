"""Tells an owner when their DDL breaks a secure view, and records when it edits a macro that one calls."""

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import Share
from catalog.store.store import Catalog
from policy.sql.tokenizer import StatementText
from server.commands.caller import Caller
from server.ipc.replies import Change, StaleError
from server.ipc.requests import Watch


class DefinitionWatch:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._is_pending = False

    def before(self, text: StatementText) -> None:
        """Call it before a statement goes to an engine. For DDL, it has the engine note the secure views' state."""
        is_ddl = text.tokens[0].value.upper() in ("CREATE", "ALTER", "DROP")
        if is_ddl and not self._is_pending and self._caller.principal.is_builder:
            self._is_pending = self._look()

    def after(self) -> None:
        """Call it after any statement, and at the end of an implicit transaction. It reports once DDL has ended."""
        if self._is_pending and not self._caller.dispatcher.own.may_be_open:
            self._is_pending = False
            self._look()

    def _look(self) -> bool:
        """Reports what has changed since the last look, and returns whether the user has any secure views."""
        caller, user_id = self._caller, self._caller.principal.user.id
        try:
            shares = caller.store.cached(("secured", user_id), lambda catalog: _secured_shares(catalog, user_id))
            if not shares:
                return False
            request = Watch(frozenset((share.id, share.policy_version) for share in shares.values()))
            views = {share.id: (share.database_id, share.secure_views) for share in shares.values()}
            for change in caller.dispatcher.ask_own(request, answer=lambda callback, send: views):
                self._report(change, shares[change.share_id])
        except (StatementError, StaleError):  # The owner's statement has committed, or is yet to run: it must not fail.
            message = "the effect on your secure views could not be checked"
            caller.client.notice(Notice(message, "WARNING", SqlState.WARNING, "Run CHECK SHARE."))
        return True

    def _report(self, change: Change, share: Share) -> None:
        if change.new_fault:
            when = "from its next UPDATE SHARE" if share.update == "MANUAL" else "now"
            message = f'broken_view: {change.view} of share "{share.name}" fails {when}: {change.new_fault}'
            self._caller.client.notice(Notice(message, "WARNING", SqlState.WARNING))
        if change.edited_macros:
            detail = f"{', '.join(change.edited_macros)}, which {change.view} calls"
            with self._caller.store.write(keeps_generation=True) as catalog:
                catalog.history.record_change(self._caller.principal.user.name, "EDIT MACRO", detail, share)


def _secured_shares(catalog: Catalog, owner_id: str) -> dict[str, Share]:
    loaded = map(catalog.shares.get, catalog.shares.with_secure_views(owner_id))
    return {share.id: share for share in loaded if share}
