"""Works out the policy that a CREATE SHARE would save."""

from collections.abc import Sequence
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.records import Database, SecureView, Share
from policy.authoring.share_edits import apply_actions, views_to_keep
from policy.enforce.exposure import Policy
from policy.statements.shares import AddSecureView, CreateShare
from server.commands.caller import Caller
from server.ipc.requests import CheckPolicy


@dataclass(frozen=True)
class Draft:
    name: str
    database: Database
    policy: Policy
    existing: Share | None
    altered: Share | None = None
    """The existing share, if it is to be changed in place."""
    snapshot_file: str | None = None
    """The snapshot file that an altered manual share keeps, since only UPDATE SHARE takes a new one."""


def draft_share(caller: Caller, statement: CreateShare) -> Draft:
    """Raises whatever would refuse the statement. The draft holds for as long as the caller has the owner's lock."""
    if statement.access == "UNRESTRICTED" and statement.visibility == "DISCOVERABLE":
        message = "an UNRESTRICTED share is always HIDDEN: listing it would hand its URL to everyone"
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message)
    written_name = statement.name or statement.database or caller.mounts.current or ""
    with caller.store.read() as catalog:
        existing = catalog.shares.find(caller.principal.user.id, written_name)
        altered = existing if statement.or_alter else None
        its_database = catalog.databases.get(altered.database_id) if altered else None
    if statement.if_version is not None:
        _require_version(written_name, existing, statement.if_version)
    database = caller.own_database(statement.database or (its_database.name if its_database else None))
    name = statement.name or database.name
    if existing and statement.if_not_exists:
        policy = Policy(existing.include_pattern, existing.secure_views)
        return Draft(name, database, policy, existing)
    if existing and not (statement.or_replace or altered):
        raise _exists(name)
    if its_database and its_database.id != database.id:
        message = f'share "{name}" is of the database "{its_database.name}", which OR ALTER cannot change'
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message, "CREATE OR REPLACE makes a new share.")
    stored = views_to_keep(altered.secure_views if altered else (), statement.kept_views)
    kept, added = apply_actions(stored, [AddSecureView(view) for view in statement.secure_views])
    views = kept + checked_views(caller, database.id, statement.include_pattern, added)
    snapshot = altered.snapshot_file if altered and statement.update == "MANUAL" else None
    return Draft(name, database, Policy(statement.include_pattern, views), existing, altered, snapshot)


def checked_views(
    caller: Caller, database_id: str, pattern: tuple[str, ...] | None, views: Sequence[SecureView]
) -> tuple[SecureView, ...]:
    """Has the engine check what a policy gains. A removal needs no engine, so it works even on a broken database."""
    if not pattern and not views:
        return ()
    return caller.dispatcher.ask_own(CheckPolicy(database_id, pattern, tuple(views)))


def _require_version(name: str, existing: Share | None, version: str) -> None:
    if existing and not version:
        raise _exists(name)
    if version != (existing.version if existing else ""):
        message = f'share "{name}" has been {"changed" if existing else "dropped"} since this edit was begun'
        raise StatementError(SqlState.SERIALIZATION_FAILURE, message, "Look at it as it is now, and edit that.")


def _exists(name: str) -> StatementError:
    return StatementError(SqlState.DUPLICATE_OBJECT, f'share "{name}" already exists')
