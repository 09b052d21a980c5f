"""From a bearer token to the user whose it is."""

import logging

from fastapi import HTTPException, status

from catalog.errors import FatalError
from catalog.store import Catalog
from policy.identity import Principal, load_principal
from server.throttle import WINDOW_SECONDS, LoginThrottle

logger = logging.getLogger(__name__)


def authenticate(catalog: Catalog, throttle: LoginThrottle, secret: str | None, address: str) -> Principal:
    """A token that is wrong, expired, dropped or a disabled user's gets one and the same refusal."""
    if secret is None:
        raise _refusal("this needs the header `Authorization: Bearer <token>`; CREATE TOKEN makes a token")
    token = catalog.tokens.named_by(secret)
    user = token and catalog.users.get(token.user_id)
    try:
        proven = token and catalog.tokens.is_secret_of(token, secret)
        principal = load_principal(catalog, token.user_id, token.id) if token and proven else None
    except FatalError:
        principal = None
    try:
        # Under the user's name, so that guesses here and on the wire count together.
        throttle.record(user.name if user else "", address, succeeded=principal is not None)
    except FatalError:
        raise HTTPException(
            status.HTTP_429_TOO_MANY_REQUESTS, "too many failed logins", {"Retry-After": str(WINDOW_SECONDS)}
        ) from None
    if principal is None:
        logger.warning("failed login from %s with a bearer token", address)
        raise _refusal("the token is not valid")
    return principal


def _refusal(reason: str) -> HTTPException:
    return HTTPException(status.HTTP_401_UNAUTHORIZED, reason, {"WWW-Authenticate": "Bearer"})
