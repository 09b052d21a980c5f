"""Commits a change that has been reviewed: the files that it needs first, then one transaction of the catalog.

A replica serves a share's policy at once, and its data when that is published. So each share that changes gets, in that
same transaction, a publication with all that its policy goes with. Where none can exist yet, as for macros that commit
after the catalog, the share is withdrawn from the replicas until one does.
"""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from catalog.errors import Notice, SqlState, StatementError
from catalog.records import Database, Role, Share, User
from catalog.sharing.mirrors import Source
from catalog.store.store import Catalog
from policy.authoring.policy_files import PolicyFile, ShareEntry, at_line
from policy.enforce.access import require_builder
from policy.enforce.acting import reloaded
from policy.enforce.identity import Principal
from policy.lint.changes import uncovered_columns
from policy.statements.databases import CreateDatabase
from server.commands.caller import Caller
from server.commands.policies.accounts import apply_accounts
from server.commands.policies.drafts import Draft
from server.commands.policies.readers import label_of
from server.commands.shares.lifecycle import publish_to_replicas, save_share
from server.ipc.policy_requests import Reviewed, ShareReview
from server.ipc.values import Holdings
from server.query.access.accounts import require_grantee
from server.replication.publisher import FirstPublication
from server.storage.files import copy_with_wal, flush, new_file

Origin = tuple[Source, datetime] | None
"""The source that a new file was read from, if any, and when that began."""


@dataclass(frozen=True)
class Incoming:
    """A file that is to become a database, or to take the place of one."""

    statement: CreateDatabase
    database: Database
    """The database as it is now. A new one has an id that stands in for its own until the commit."""
    file: Path
    replaces: bool
    origin: Origin


def wanted_grantees(catalog: Catalog, principal: Principal, entry: ShareEntry) -> dict[str, User | Role]:
    """Returns those to whom the policy file grants the share, by their labels."""
    found = {}
    for line, written in entry.grants:
        with at_line(line):
            grantee = require_grantee(catalog, principal, written)
        found[label_of(written.kind, grantee.name)] = grantee
    return found


@dataclass
class Saving:
    caller: Caller
    policy: PolicyFile
    incoming: Incoming | None
    drafts: Sequence[Draft]
    newly_granted: Collection[str]
    """The names of the shares that get a grant."""
    has_committed: bool = False
    _reviewed: Reviewed | None = None
    _snapshots: dict[str, str] = field(default_factory=dict)
    """The new snapshot file of each share that gets one, by the share's name."""
    _publications: dict[str, FirstPublication] = field(default_factory=dict)
    _unpublished: list[Share] = field(default_factory=list)

    def prepare(self) -> None:
        """Does what needs a pause of a live database's commits, which cannot be had while a swap holds them back."""
        caller = self.caller
        for draft in self.drafts:
            if self._is_incoming(draft) and not draft.kept_snapshot:
                continue
            if draft.needs_snapshot:
                self._snapshots[draft.name] = caller.files.take_snapshot(caller.dispatcher.ask_own, draft.database)
            elif caller.publisher and self._is_changed(draft):
                self._publications[draft.name] = caller.publisher.publish_now(draft.database.id, draft.kept_snapshot)

    def snapshot_paths(self) -> tuple[tuple[str, str], ...]:
        taken = (draft for draft in self.drafts if draft.name in self._snapshots)
        return tuple((draft.database.id, str(self._snapshot_folder / self._snapshots[draft.name])) for draft in taken)

    def take_review(self, reviewed: Reviewed) -> None:
        """Does the slow work on the files that the engine has finished, before it has readers wait for the commit."""
        self._reviewed, incoming, publisher = reviewed, self.incoming, self.caller.publisher
        replacement: FirstPublication | None = None
        if incoming:
            flush(incoming.file)
        for draft, review in zip(self.drafts, reviewed.shares, strict=True):
            if incoming and draft.needs_snapshot and self._is_incoming(draft):
                copy_with_wal(incoming.file, snapshot := new_file(self._snapshot_folder))
                self._snapshots[draft.name] = snapshot.name
            if name := self._snapshots.get(draft.name):
                flush(self._snapshot_folder / name)
            if publisher is None or draft.kept_snapshot or self._has_new_database(draft):
                continue
            if name:
                self._publications[draft.name] = publisher.publish_now(draft.database.id, name)
            elif incoming and self._is_incoming(draft) and draft.entry and (self._is_changed(draft) or review.edits):
                swapped = replace(incoming.database, file_name=incoming.file.name)
                self._publications[draft.name] = replacement = replacement or publisher.publish_replacement(swapped)
            elif draft.database.id in reviewed.redefined and draft.name in self._publications:
                self._publications[draft.name] = FirstPublication(None)

    def commit(self) -> Holdings:
        assert self._reviewed
        caller, incoming, owner_id = self.caller, self.incoming, self.caller.principal.user.id
        with ExitStack() as in_doubt:
            with caller.store.write() as catalog:
                principal = reloaded(catalog, caller.principal)  # The rehearsal may have been long ago.
                require_builder(principal, "this change")
                apply_accounts(catalog, principal, self.policy.accounts)
                installed = self._install(catalog, incoming) if incoming else None
                for draft, review in zip(self.drafts, self._reviewed.shares, strict=True):
                    database = installed if installed and self._is_incoming(draft) else draft.database
                    share = self._save(catalog, draft, review, database)
                    if draft.entry:
                        self._set_grants(catalog, principal, share, draft.entry)
                    if draft.name in self._publications:
                        catalog.publications.put(share.id, self._publications[draft.name].publication)
                    has_new_macros = draft.database.id in self._reviewed.redefined and not share.snapshot_file
                    self._unpublished += [share] * (has_new_macros or self._has_new_database(draft))
                if incoming:  # From here the catalog may name the new file, so no waiting commit may go to the old one.
                    in_doubt.callback(caller.supervisor.kill, owner_id, "the outcome of a swap is unknown")
            self.has_committed = True
            holdings = caller.supervisor.holdings(owner_id)
            in_doubt.pop_all()
        return holdings

    def recover(self, error: StatementError) -> None:
        """Deals with an engine that failed after the catalog's commit. The next one starts from the catalog."""
        self.caller.supervisor.kill(self.caller.principal.user.id, "it could not take up a change")
        if self._reviewed and self._reviewed.redefined:
            message = f"the policy was applied, but its macros may not have been: {error.message}"
            raise StatementError(SqlState.TRANSACTION_RESOLUTION_UNKNOWN, message, "Apply the policy again.")

    def finish(self) -> list[Notice]:
        """Publishes what could not be published before the commit, and returns the warnings about publishing."""
        notices = [notice for fresh in self._publications.values() for notice in fresh.notices if self.has_committed]
        for share in self._unpublished:
            with suppress(StatementError):  # The change has committed, and the publisher tries again by itself.
                notices += publish_to_replicas(self.caller, share)
        return list(dict.fromkeys(notices))

    @property
    def _snapshot_folder(self) -> Path:
        return self.caller.files.folder.snapshots(self.caller.principal.user.id)

    def _is_changed(self, draft: Draft) -> bool:
        """A revoke waits for no publication."""
        return bool(draft.edits) or draft.name in self.newly_granted

    def _is_incoming(self, draft: Draft) -> bool:
        return self.incoming is not None and self.incoming.database.id == draft.database.id

    def _has_new_database(self, draft: Draft) -> bool:
        return self.incoming is not None and not self.incoming.replaces and self._is_incoming(draft)

    def _install(self, catalog: Catalog, incoming: Incoming) -> Database:
        database = incoming.database
        if not incoming.replaces:
            database = catalog.databases.create(database.owner_id, database.name, incoming.file.name)
        catalog.mirrors.drop(database.id)
        if incoming.origin:
            catalog.mirrors.create(database.id, *incoming.origin)
        for share in catalog.shares.of_database(database.id):
            self.caller.record(catalog, "SWAP DATABASE", database.name + " FORCE" * incoming.statement.force, share)
            catalog.shares.touch(share.id)
        return catalog.databases.set_file(database.id, incoming.file.name)

    def _save(self, catalog: Catalog, draft: Draft, review: ShareReview, database: Database) -> Share:
        caller, share, snapshot = self.caller, draft.existing, self._snapshots.get(draft.name)
        if share and review.first_review is not None:
            catalog.shares.set_first_review(share.id, review.first_review)
        if share and snapshot and share.snapshot_file:
            caller.record(catalog, "UPDATE SHARE", "", share := catalog.shares.set_snapshot_file(share.id, snapshot))
        if share and not draft.edits:
            catalog.history.record_uncovered(caller.principal.actor, share, uncovered_columns(review.data_findings))
            return share
        snapshot = snapshot or draft.kept_snapshot
        return save_share(caller, catalog, draft.name, database, share, draft.options, review.policy, snapshot)

    def _set_grants(self, catalog: Catalog, principal: Principal, share: Share, entry: ShareEntry) -> None:
        wanted = wanted_grantees(catalog, principal, entry)
        for grant in catalog.grants.of_share(share.id):
            if wanted.pop(label_of(grant.grantee_type, grant.grantee_name), None) is None:
                grantee = (catalog.users if grant.grantee_type == "user" else catalog.roles).get(grant.grantee_id)
                assert grantee
                catalog.grants.remove(share.id, grantee)
                self.caller.record(catalog, "REVOKE", f"{grant.grantee_type.upper()} {grantee.name}", share)
        for grantee in wanted.values():
            catalog.grants.add(share.id, grantee)
            self.caller.record(
                catalog, "GRANT", f"{'USER' if isinstance(grantee, User) else 'ROLE'} {grantee.name}", share
            )
