"""Logging a browser in and out, who the caller is, and whom they may act for."""

from datetime import datetime

from fastapi import APIRouter, Request, Response, status
from pydantic import Field

from catalog.records import User
from policy.enforce.acting import granted_target_ids
from server.http.middleware import (
    PREFIX,
    READING_ROUTE,
    HttpApp,
    LoginRoute,
    Requester,
    TheApp,
    TheRequester,
    address_of,
    cookie_name,
    guarded_router,
    set_login_cookie,
)
from server.http.models import Account, Body, Problem, Text
from server.query.access.accounts import visible_targets

login_router = APIRouter(
    prefix=PREFIX,
    tags=["Session"],
    route_class=LoginRoute,
    responses={"4XX": {"model": Problem, "description": "Refused"}},
)
router = guarded_router("Session")


class Login(Body):
    user_name: Text = Field(description="The user's name.")
    password: Text = Field(repr=False, description="Or one of the user's tokens.")


class Session(Body):
    user_name: str = Field(description="The identity, which policies see.")
    login_name: str
    acting_for: str | None = Field(description="What `X-Duckshare-Role` names, unless that is the login.")
    may_act: bool = Field(description="Whether the login has a grant to act for others.")
    email: str | None
    roles: list[str]
    attributes: dict[str, str]
    guest: bool
    read_only: bool
    only_reads: bool = Field(description="Whether the caller only reads shares, and so has only the reading routes.")
    is_auditor: bool = Field(description="Whether the caller holds `AUDIT`.")
    has_password: bool
    expires_at: datetime | None = Field(description="When the token of this login expires, if it does.")
    is_linked: bool = Field(description="Whether the user signs in through the identity provider.")
    csrf_token: str | None = Field(description="A browser sends it as `X-CSRF-Token` with all but a GET.")
    postgres_port: int
    postgres_tls: bool


@login_router.post("/session")
def log_in(login: Login, request: Request, response: Response, app: TheApp) -> Session:
    """Logs in a browser, which gets a cookie. A program sends a token as bearer instead."""
    cookie = app.logins.log_in(login.user_name, login.password, address_of(request))
    app.logins.log_out(request.cookies.get(cookie_name(request), ""))
    set_login_cookie(request, response, cookie)
    browser, principal = app.logins.by_cookie(cookie)
    return _describe(app, Requester(principal, principal, browser))


@router.get("/session", openapi_extra=READING_ROUTE)
def get_session(app: TheApp, requester: TheRequester) -> Session:
    """Who the caller is."""
    return _describe(app, requester)


@router.get("/session/identities")
def list_identities(app: TheApp, requester: TheRequester) -> list[Account]:
    """Whom the login may act for, with `X-Duckshare-Role: <type>:<name>`."""
    with app.store.read() as catalog:
        targets = visible_targets(catalog, requester.own)
    return [Account(type="user" if isinstance(each, User) else "role", name=each.name) for each in targets]


@router.delete("/session", status_code=status.HTTP_204_NO_CONTENT, openapi_extra=READING_ROUTE)
def log_out(request: Request, response: Response, app: TheApp) -> None:
    """Ends a browser's login."""
    app.logins.log_out(request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request), secure=request.url.scheme == "https")


def _describe(app: HttpApp, requester: Requester) -> Session:
    own, principal = requester.own, requester.principal
    with app.store.read() as catalog:
        has_password = catalog.users.password_key(own.user.id) is not None
        may_act = bool(granted_target_ids(catalog, own))
    return Session(
        user_name=principal.user.name,
        login_name=principal.login_name,
        acting_for=principal.acting.name,
        may_act=may_act,
        email=principal.user.email,
        roles=list(principal.identity.roles),
        attributes=dict(principal.identity.attributes),
        guest=principal.reader.guest,
        read_only=principal.read_only,
        only_reads=principal.only_reads,
        is_auditor=principal.is_auditor,
        has_password=has_password,
        expires_at=principal.expires_at,
        is_linked=principal.vouched_until is not None,
        csrf_token=requester.browser.csrf_token if requester.browser else None,
        postgres_port=app.wire_port,
        postgres_tls=app.settings.tls_cert is not None,
    )
