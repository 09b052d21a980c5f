"""What happens to a request before its route sees it. FastAPI would read a body of any size before any login."""

import asyncio
import hmac
import threading
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response, Security, status
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param

from catalog.store.store import Store
from policy.enforce.access import require_more_than_reading
from policy.enforce.identity import Principal
from server.base.metrics import Metrics
from server.base.settings import Settings
from server.http.acting_headers import acting_settings
from server.http.json_bodies import require_few_values
from server.http.logins import BROWSER_LOGIN_SECONDS, BrowserLogin, Logins, not_logged_in
from server.http.models import Problem
from server.session.sessions import Sessions
from server.storage.files import DatabaseFiles

if TYPE_CHECKING:
    from server.sso.sign_ins import SignIns

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

PREFIX = "/api/v1"
CSRF_HEADER = "X-CSRF-Token"
READING_ROUTE = {"x-reading-route": True}
"""As a route's `openapi_extra`, it admits a caller who only reads shares. Every other route refuses them."""
_SAFE_METHODS = ("GET", "HEAD")
# This fits a name, and a password of the greatest length in JSON's longest escapes.
_MAX_LOGIN_BYTES = 10_000
# A browser sends six at once. With no limit, one user could take every HTTP connection.
MAX_REQUESTS_PER_USER = 32


@dataclass
class HttpApp:
    """What all requests share."""

    settings: Settings
    store: Store
    files: DatabaseFiles
    metrics: Metrics
    sessions: Sessions
    logins: Logins
    sign_ins: "SignIns | None"
    wire_port: int
    running: Counter[str] = field(default_factory=Counter)
    uploads: dict[tuple[str, str], threading.Event] = field(default_factory=dict)
    """The uploads under way that can be canceled, by their login's id and their own."""


@dataclass(frozen=True)
class Requester:
    own: Principal
    """The login as itself, which the limit on requests is counted against."""
    principal: Principal
    """The login, as the request's headers have it act."""
    browser: BrowserLogin | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    """Those headers, as the settings that each of the request's sessions starts with."""


def app_of(request: Request) -> HttpApp:
    app: HttpApp = request.app.state.app
    return app


def requester_of(request: Request) -> Requester:
    requester: Requester = request.state.requester
    return requester


TheApp = Annotated[HttpApp, Depends(app_of)]
TheRequester = Annotated[Requester, Depends(requester_of)]


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def cookie_name(request: Request) -> str:
    """The name has the port, since browsers share cookies across ports. The prefix stops other hosts planting one."""
    return f"{'__Host-' * (request.url.scheme == 'https')}duckshare-{request.scope['server'][1]}"


def is_secure(request: Request) -> bool:
    """The Origin header shows TLS that ends at a proxy."""
    return request.url.scheme == "https" or request.headers.get("Origin", "").startswith("https:")


def set_login_cookie(request: Request, response: Response, cookie: str) -> None:
    response.set_cookie(
        cookie_name(request), cookie, BROWSER_LOGIN_SECONDS, secure=is_secure(request), httponly=True, samesite="strict"
    )


def declared_bytes(request: Request, limit: int) -> int:
    if "transfer-encoding" in request.headers:
        raise HTTPException(status.HTTP_411_LENGTH_REQUIRED, "a request's body needs a Content-Length")
    size = int(request.headers.get("content-length", 0))
    if size > limit:
        raise HTTPException(status.HTTP_413_CONTENT_TOO_LARGE, f"the request is too large: the limit is {limit} bytes")
    return size


class LoginRoute(APIRoute):
    """The route for logging in. It refuses other sites' requests, and large bodies."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            _refuse_other_sites(request)
            declared_bytes(request, _MAX_LOGIN_BYTES)
            if acting_settings(request):  # The caller would take the cookie or the token for a narrower one.
                message = "a login cannot act for anyone: send the X-Duckshare headers with each later request"
                raise HTTPException(status.HTTP_400_BAD_REQUEST, message)
            return await handle(request)

        return guarded


class GuardedRoute(APIRoute):
    """A route that checks the login, whom it acts for, and its limits before it reads the request's body."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()
        is_reading = READING_ROUTE.items() <= (self.openapi_extra or {}).items()

        async def guarded(request: Request) -> Response:
            app = app_of(request)
            requester = request.state.requester = await run_in_threadpool(_identify, request)
            if not is_reading:
                require_more_than_reading(requester.principal, f"{request.method} {self.path}")
            user_id, settings = requester.own.user.id, app.settings
            if app.running[user_id] >= MAX_REQUESTS_PER_USER:
                message = f"too many requests at once: one user may have {MAX_REQUESTS_PER_USER}"
                raise HTTPException(status.HTTP_429_TOO_MANY_REQUESTS, message)
            app.running[user_id] += 1
            try:
                if self.body_field:  # An upload is no such field: its route reads it as it comes.
                    declared_bytes(request, settings.max_statement_bytes)
                    async with asyncio.timeout(settings.max_stalled_write_seconds):
                        body = await request.body()
                    if not requester.principal.is_builder:  # The draft of a large share can have more.
                        require_few_values(body)
                return await handle(request)
            finally:
                app.running -= Counter([user_id])

        return guarded


def guarded_router(tag: str) -> APIRouter:
    """Returns a router whose routes all need a login."""
    return APIRouter(
        prefix=PREFIX,
        tags=[tag],
        route_class=GuardedRoute,
        # This only adds to the API's description. GuardedRoute checks the login.
        dependencies=[Security(HTTPBearer(description="A secret from `CREATE TOKEN`.", auto_error=False))],
        responses={"4XX": {"model": Problem, "description": "Refused"}},
    )


def _identify(request: Request) -> Requester:
    own, browser = _find_login(request)
    settings = acting_settings(request)
    principal = app_of(request).sessions.principal_at_start(own.login, settings) if settings else own
    return Requester(own, principal, browser, settings)


def _find_login(request: Request) -> tuple[Principal, BrowserLogin | None]:
    logins, sign_ins = app_of(request).logins, app_of(request).sign_ins
    scheme, secret = get_authorization_scheme_param(request.headers.get("Authorization"))
    if scheme.lower() == "bearer" and secret:
        if sign_ins and secret.count(".") == 2:  # It is a JWT. Our own tokens have no dot.
            return logins.by_provider(partial(sign_ins.by_access_token, secret), address_of(request)), None
        return logins.by_token(secret, address_of(request)), None
    cookie = request.cookies.get(cookie_name(request))
    if cookie is None:
        raise not_logged_in("this needs the header `Authorization: Bearer <token>`; CREATE TOKEN makes a token")
    _refuse_other_sites(request)
    login, principal = logins.by_cookie(cookie)
    sent = request.headers.get(CSRF_HEADER, "")
    # A read that names another login comes from a tab whose cookie has been replaced, and must not get this one's data.
    is_checked = bool(sent) or request.method not in _SAFE_METHODS
    if is_checked and not hmac.compare_digest(sent.encode(), login.csrf_token.encode()):
        raise HTTPException(status.HTTP_403_FORBIDDEN, f"the header {CSRF_HEADER} is missing or wrong: reload the page")
    return principal, login


def _refuse_other_sites(request: Request) -> None:
    """To SameSite, another port or subdomain is the same site. Browsers send Sec-Fetch-Site only on secure origins."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_foreign = origin is not None and origin.partition("://")[2] != request.headers.get("Host")
    if site not in ("same-origin", "none") if site else is_foreign:
        raise HTTPException(status.HTTP_403_FORBIDDEN, "the request came from another site's page")
