"""Which shares a session may audit. The others fail as if they did not exist."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from catalog.errors import SqlState, StatementError
from catalog.names import name_key
from catalog.past.states import PastState
from catalog.records import Actor, Share
from catalog.store.store import Catalog
from policy.enforce.access import may_audit
from policy.enforce.identity import Principal
from policy.sql.definitions import Column
from policy.statements.shares import ShowAllShares
from server.commands.caller import Caller
from server.commands.reply import Reply

SHARE_COLUMNS = (
    *(Column(name, "VARCHAR") for name in ("owner_name", "share_name", "share_id", "access")),
    *(Column(name, "TIMESTAMP WITH TIME ZONE") for name in ("records_begin", "dropped_ts")),
)


@dataclass(frozen=True)
class AuditedShare:
    """A share that is on record, with the owner that it has now or had last."""

    id: str
    name: str
    owner_id: str
    owner_name: str
    access: str
    records_begin: datetime
    dropped_at: datetime | None
    made_by: Actor | None
    """It is None if the share is older than its records."""


def audited_shares(catalog: Catalog, principal: Principal, share_id: str | None = None) -> list[AuditedShare]:
    """Returns them from oldest to newest."""
    by_id = defaultdict[str, list[PastState]](list)
    for state in catalog.past.of_shares(share_id):
        by_id[state.subject.key].append(state)
    ends = ((key, states[0], states[-1]) for key, states in by_id.items())
    return [
        AuditedShare(key, **last.state, records_begin=first.valid_from, dropped_at=last.valid_to, made_by=first.made_by)
        for key, first, last in ends
        if may_audit(principal, last.state["owner_id"])
    ]


def named_shares(catalog: Catalog, principal: Principal, owner: str | None, name: str) -> Sequence[AuditedShare]:
    """Returns each share that has had the name. With no owner, it is the user's own, or else the only one's."""
    found = [share for share in audited_shares(catalog, principal) if name_key(share.name) == name_key(name)]
    if owner is not None:
        found = [share for share in found if name_key(share.owner_name) == name_key(owner)]
    else:
        found = [share for share in found if share.owner_id == principal.user.id] or found
        if len(owners := sorted({share.owner_name for share in found})) > 1:
            message = f'more than one share is named "{name}"'
            raise StatementError(SqlState.AMBIGUOUS_ALIAS, message, f"Write its owner too, as in {owners[0]}.{name}.")
    if not found:
        raise no_share(name if owner is None else f"{owner}.{name}")
    return found


def audited_share(catalog: Catalog, caller: Caller, owner: str | None, name: str) -> Share:
    """Returns a share as it is now."""
    if owner is None and not caller.principal.is_auditor:
        return caller.own_share(catalog, name)
    for each in named_shares(catalog, caller.principal, owner, name):
        if share := catalog.shares.get(each.id):
            return share
    raise StatementError(SqlState.UNDEFINED_OBJECT, f'share "{name}" has been dropped')


def no_share(name: str) -> StatementError:
    message = f'share "{name}" does not exist, or you may not audit it'
    return StatementError(SqlState.UNDEFINED_OBJECT, message, "It takes the share's owner, or GRANT AUDIT.")


def show_all_shares(caller: Caller, statement: ShowAllShares) -> Reply:
    with caller.store.read() as catalog:
        shares = audited_shares(catalog, caller.principal)
    shares.sort(key=lambda share: (name_key(share.owner_name), name_key(share.name)))
    rows = [(s.owner_name, s.name, s.id, s.access, s.records_begin, s.dropped_at) for s in shares]
    return Reply(f"SELECT {len(rows)}", SHARE_COLUMNS, rows)
