"""Who a request is from: a bearer token, or a browser that has logged in."""

import hashlib
import hmac
import logging
import secrets
import threading
import time
from dataclasses import dataclass, field

from fastapi import HTTPException, status

from catalog.credentials import Credential, make_verifier
from catalog.errors import FatalError
from catalog.logins import find_verifiers
from catalog.store.store import Catalog, Store
from policy.enforce.identity import Login, Principal, load_principal
from server.base.throttle import WINDOW_SECONDS, LoginThrottle

logger = logging.getLogger(__name__)

# This is a working day. Nothing prolongs it, so a stolen cookie is of use for no longer.
BROWSER_LOGIN_SECONDS = 12 * 3600
# Each browser has its own login. Past this number, a user's oldest is ended.
_MAX_LOGINS_PER_USER = 50


@dataclass(frozen=True)
class BrowserLogin:
    credential: Credential
    ends_at: float
    csrf_token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)


class Logins:
    """A browser's login lives in this process's memory, so a restart ends it."""

    def __init__(self, store: Store, throttle: LoginThrottle) -> None:
        self._store, self._throttle = store, throttle
        self._lock = threading.Lock()
        self._browsers: dict[bytes, BrowserLogin] = {}

    def by_token(self, secret: str, address: str) -> Principal:
        """A token that is wrong, expired, dropped or a disabled user's gets one and the same refusal."""
        with self._store.read() as catalog:
            token = catalog.tokens.named_by(secret)
            user = token and catalog.users.get(token.user_id)
            is_proven = token is not None and catalog.tokens.is_secret_of(token, secret)
            principal = _load(catalog, token.user_id, token.id) if token and is_proven else None
        # Guesses count under the user's name, so that those here and on the wire add up.
        self._count(user.name if user else "", address, succeeded=principal is not None)
        if principal is None:
            logger.warning("failed login from %s with a bearer token", address)
            raise not_logged_in("the token is not valid")
        return principal

    def log_in(self, user_name: str, secret: str, address: str) -> str:
        """Takes the password or a token, as the wire does, and gives the cookie's value."""
        with self._store.read() as catalog:
            login = find_verifiers(catalog, user_name)
        key = make_verifier(secret, login.salt, login.iterations).stored_key
        proven = [found for found in login.credentials if hmac.compare_digest(found.verifier.stored_key, key)]
        self._count(user_name, address, succeeded=bool(proven))
        if not proven:
            shown = repr(user_name) if login.credentials else "a name that cannot log in"
            logger.warning("failed login from %s as %s", address, shown)
            raise not_logged_in("the user name or the password is wrong")
        cookie = secrets.token_urlsafe(32)
        with self._lock:
            own = [key for key, other in self._browsers.items() if other.credential.user_id == proven[0].user_id]
            if len(own) >= _MAX_LOGINS_PER_USER:
                del self._browsers[own[0]]
            self._browsers[_key(cookie)] = BrowserLogin(proven[0], time.time() + BROWSER_LOGIN_SECONDS)
        return cookie

    def by_cookie(self, cookie: str) -> tuple[BrowserLogin, Principal]:
        login = self._browsers.get(_key(cookie))
        with self._store.read() as catalog:
            principal = _still_logged_in(catalog, login) if login else None
        if login is None or principal is None:
            self.log_out(cookie)
            raise not_logged_in("your login has ended")
        return login, principal

    def log_out(self, cookie: str) -> None:
        with self._lock:
            self._browsers.pop(_key(cookie), None)

    def end_invalid(self) -> None:
        """Ends invalid logins at once. Otherwise a stolen cookie would work again once its user is enabled again."""
        with self._lock:
            logins = dict(self._browsers)
        with self._store.read() as catalog:
            ended = [key for key, login in logins.items() if _still_logged_in(catalog, login) is None]
        with self._lock:
            for key in ended:
                self._browsers.pop(key, None)

    def _count(self, user_name: str, address: str, *, succeeded: bool) -> None:
        try:
            self._throttle.record(user_name, address, succeeded=succeeded)
        except FatalError:
            headers = {"Retry-After": str(WINDOW_SECONDS)}
            raise HTTPException(status.HTTP_429_TOO_MANY_REQUESTS, "too many failed logins", headers) from None


def not_logged_in(reason: str) -> HTTPException:
    return HTTPException(status.HTTP_401_UNAUTHORIZED, reason, {"WWW-Authenticate": "Bearer"})


def _still_logged_in(catalog: Catalog, login: BrowserLogin) -> Principal | None:
    """A new password ends the logins that were made with the old one."""
    credential = login.credential
    password = catalog.users.password_verifiers(credential.user_id)
    is_current = credential.token_id is not None or (password is not None and credential in password.credentials)
    is_valid = is_current and time.time() < login.ends_at
    return _load(catalog, credential.user_id, credential.token_id) if is_valid else None


def _load(catalog: Catalog, user_id: str, token_id: str | None) -> Principal | None:
    try:
        return load_principal(catalog, Login(user_id, token_id))
    except FatalError:
        return None


def _key(cookie: str) -> bytes:
    """Hashes a cookie, since the time that it takes to look up the secret itself would tell of it."""
    return hashlib.sha256(cookie.encode(errors="replace")).digest()
