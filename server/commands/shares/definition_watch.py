"""Tells an owner when their DDL opens or breaks a share, and records the columns that lose their rule."""

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import Share
from catalog.store.store import Catalog
from policy.lint.changes import uncovered_columns
from policy.statements.copying import CreateTableFrom
from policy.statements.cursors import Execute
from policy.statements.databases import CopyFromDatabase, ImportDatabase
from policy.statements.session import Explain
from policy.statements.sql import Sql
from server.commands.caller import Caller
from server.commands.shares.checks import notices_about
from server.ipc.replies import Change, StaleError
from server.ipc.requests import Watch


class DefinitionWatch:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._is_pending = False

    def before(self, statement: object) -> None:
        """Call it before a statement runs. For DDL, it has the engine note the state of the shares."""
        verb = statement.statement.tokens[0].value.upper() if isinstance(statement, Sql) else None
        is_ddl = verb in ("CREATE", "ALTER", "DROP", "COMMENT") or isinstance(
            statement, CreateTableFrom | CopyFromDatabase | ImportDatabase | Explain | Execute
        )
        if is_ddl and not self._is_pending and self._caller.principal.is_builder:
            self._is_pending = self._look()

    def after(self) -> None:
        """Call it after any statement, and at the end of an implicit transaction. It reports once DDL has ended."""
        if self._is_pending and not self._caller.dispatcher.own.may_be_open:
            self._is_pending = False
            self._look()

    def _look(self) -> bool:
        """Reports what has changed since the last look, and returns whether the user has any rules or secure views."""
        caller, user_id = self._caller, self._caller.principal.user.id
        try:
            shares = caller.store.cached(("secured", user_id), lambda catalog: _secured_shares(catalog, user_id))
            if not shares:
                return False
            request = Watch(frozenset((share.id, share.policy_version) for share in shares.values()))
            policies = {share.id: (share.database_id, share.policy) for share in shares.values()}
            for change in caller.dispatcher.ask_own(request, answer=lambda callback, send: policies):
                self._report(change, shares[change.share_id])
        except (StatementError, StaleError):  # The owner's statement has committed, or is yet to run: it must not fail.
            message = "the effect on your shares could not be checked"
            caller.client.notice(Notice(message, "WARNING", SqlState.WARNING, "Run CHECK SHARE."))
        return True

    def _report(self, change: Change, share: Share) -> None:
        caller, when = self._caller, "from its next UPDATE SHARE" if share.update == "MANUAL" else "now"
        for finding in (finding for finding in change.findings if finding.code == "broken_view"):
            message = f'broken_view: {finding.object} of share "{share.name}" fails {when}: {finding.message}'
            caller.client.notice(Notice(message, "WARNING", SqlState.WARNING))
        for notice in notices_about(share, [finding for finding in change.findings if finding.code != "broken_view"]):
            caller.client.notice(notice)
        uncovered = uncovered_columns(change.findings)
        if uncovered or change.first_review is not None:
            with caller.store.write(keeps_generation=change.first_review is None) as catalog:
                catalog.history.record_uncovered(caller.principal.actor, share, uncovered)
                if change.first_review is not None:
                    catalog.shares.set_first_review(share.id, change.first_review)


def _secured_shares(catalog: Catalog, owner_id: str) -> dict[str, Share]:
    loaded = map(catalog.shares.get, catalog.shares.restricting(owner_id))
    return {share.id: share for share in loaded if share}
