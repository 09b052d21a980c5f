"""Turns refused connections and attaches into rows of the access history of the share that was meant.

The share is looked for only when the batch is written. So a refusal takes the same time whether or not it exists.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from catalog.errors import SqlState
from catalog.records import SHARE_URL_PREFIX, ShareSummary, now
from catalog.sharing.accesses import Access
from catalog.store.store import Catalog
from policy.enforce.identity import Principal, principal_of
from server.base.logs import fields

log = logging.getLogger(__name__)

# A client that retries in a loop leaves this many rows a minute: for one share, and for all shares together.
_MAX_FOR_SHARE = 20
_MAX_FOR_LOGIN = 200
_WINDOW_SECONDS = 60
# This is longer than any share's URL.
MAX_NAME_CHARS = 1024

Attempt = Literal["CONNECT", "ATTACH"]


@dataclass(frozen=True)
class Refusal:
    attempt: Attempt
    name: str = field(repr=False)
    """The share's name or URL, as the user gave it."""
    sqlstate: SqlState
    address: str
    login_id: str
    principal: Principal | None = None
    """It is None if the login itself no longer holds."""
    ts: datetime = field(default_factory=now)


class Refusals:
    def __init__(self) -> None:
        self._counts = Counter[tuple[str, str | None]]()
        self._window_ends_at = 0.0

    def rows(self, catalog: Catalog, refusals: Iterable[Refusal]) -> Iterator[Access]:
        if time.monotonic() >= self._window_ends_at:
            self._counts, self._window_ends_at = Counter(), time.monotonic() + _WINDOW_SECONDS
        for refusal in refusals:
            user = None if refusal.principal else catalog.users.get(refusal.login_id)
            if principal := refusal.principal or (user and principal_of(catalog, user)):
                shares, has_wrong_url = _meant_by(catalog, refusal.name, principal.user.name, refusal.ts)
                for share in (share for share in shares if self._is_within_bounds(principal, share)):
                    yield _row(refusal, principal, share, has_wrong_url)

    def _is_within_bounds(self, principal: Principal, share: ShareSummary) -> bool:
        login_id = principal.login.user_id
        for key, most in (((login_id, share.id), _MAX_FOR_SHARE), ((login_id, None), _MAX_FOR_LOGIN)):
            self._counts[key] += 1
            if self._counts[key] == most + 1:
                log.warning("too many refusals to record each", extra=fields(user=principal.login_name))
            if self._counts[key] > most:
                return False
        return True


def _meant_by(catalog: Catalog, name: str, user_name: str, ts: datetime) -> tuple[list[ShareSummary], bool]:
    """Returns the shares, and whether the name is a URL that is not theirs. One made after `ts` plays no part."""
    if not name.isprintable():
        return [], False
    if is_url := name.startswith(SHARE_URL_PREFIX):
        name, _, token = name.removeprefix(SHARE_URL_PREFIX).rpartition("/")
        if share := catalog.shares.by_token(token):
            return [share], False
    shares = [share for share in catalog.shares.named(name) if share.created_at <= ts]
    if not (shares or is_url):
        shares = [share for share in catalog.shares.qualified(name) if share.created_at <= ts]
    if len(shares) > 1:  # An owner must not learn who was looking for another's share of the same name.
        shares = [share for share in shares if catalog.accesses.has_user(share.id, user_name)]
    return shares, is_url


def _row(refusal: Refusal, principal: Principal, share: ShareSummary, has_wrong_url: bool) -> Access:
    return Access(
        ts=refusal.ts,
        owner_id=share.owner_id,
        share_id=share.id,
        share_name=share.name,
        user_name=principal.user.name,
        query_text=refusal.attempt + " (wrong URL)" * has_wrong_url,
        outcome="refused",
        sqlstate=refusal.sqlstate,
        client_address=refusal.address,
        policy_version=share.policy_version,
        login_name=principal.login_name,
        roles=principal.identity.roles,
        attributes=dict(principal.identity.attributes),
    )
