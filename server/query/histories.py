"""Sends the rows of `access_history` and `policy_history` to the user's own engine, a few at a time."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from operator import itemgetter
from typing import Any

from catalog.names import name_key
from catalog.sharing.access_search import AccessFilter
from catalog.sharing.history_shares import HistoryShare
from catalog.store.store import Store
from policy.enforce.identity import Principal
from server.ipc.callbacks import NeedHistory

Row = Sequence[Any]

# The front holds about twice this many rows, whose texts are mostly short and at most 16 KiB.
_BATCH_ROWS = 1000
# Each share's rows are read on their own, and at least this many at once.
_MIN_READ_ROWS = 20
# With a longer list of users, it takes less time to send everyone's rows.
_MAX_USERS = 20


def history_batches(
    store: Store, principal: Principal, need: NeedHistory, check_running: Callable[[], None]
) -> Iterator[list[Row]]:
    """Yields the rows that the user may see, oldest first. Each read of the catalog is a short one of its own."""
    with store.read() as catalog:
        visible = catalog.history_shares.visible(None if principal.is_auditor else principal.user.id)
    shares: list[HistoryShare | None] = list(visible)
    if need.name == "policy_history" and (principal.is_admin or principal.is_auditor):
        shares.append(None)  # These are the changes to accounts.
    shares = [share for share in shares if all(need.allows(*pair) for pair in _values_of(share).items())]
    named = need.among.get("user_name", ())
    # The access history finds a user in any letter case, so two spellings of one name must not both be looked up.
    distinct = {name_key(name) if need.name == "access_history" else name for name in named}
    users: Sequence[str | None] = sorted(distinct) if 0 < len(named) <= _MAX_USERS else [None]
    limit = max(_MIN_READ_ROWS, _BATCH_ROWS // max(len(shares) * len(users), 1))
    parts = [_rows(store, need, share, user, limit, check_running) for share in shares for user in users]
    rows = heapq.merge(*parts, key=itemgetter(0))
    while batch := [row[1:] for row in islice(rows, _BATCH_ROWS)]:
        yield batch


def _values_of(share: HistoryShare | None) -> dict[str, str | None]:
    values = (share.id, share.name, share.owner_name) if share else (None, None, None)
    return dict(zip(("share_id", "share_name", "owner_name"), values, strict=True))


def _rows(
    store: Store,
    need: NeedHistory,
    share: HistoryShare | None,
    user: str | None,
    limit: int,
    check_running: Callable[[], None],
) -> Iterator[Row]:
    """Each row starts with its time, which is followed by the needed columns."""
    constants = _values_of(share)
    stored = ["ts", *(name for name in need.columns if name not in constants and name != "ts")]
    names, fixed = [*stored, *constants], tuple(constants.values())
    arrange: Callable[[Row], Row] = itemgetter(0, *map(names.index, need.columns))
    start: datetime | None = need.start
    while True:
        check_running()
        with store.read() as catalog:
            if share and need.name == "access_history":
                wanted = AccessFilter(share.id, user, start=start, end=need.end)
                rows, start = catalog.access_search.oldest(wanted, stored, limit)
            else:
                rows, start = catalog.history.oldest(constants["share_id"], user, start, need.end, stored, limit)
        yield from (arrange((*row, *fixed)) for row in rows)
        if start is None:
            return
