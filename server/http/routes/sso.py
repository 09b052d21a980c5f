"""Signing in through the identity provider. None of these routes needs a login.

The provider sends the browser back to a page of the console, and that page posts the answer here. A redirect from
another site would come without the cookies, which are strictly same-site.
"""

import logging
import re
import secrets
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response, status
from pydantic import Field

from catalog.errors import DuckshareError
from server.base.logs import fields
from server.http.middleware import (
    PREFIX,
    HttpApp,
    LoginRoute,
    TheApp,
    address_of,
    cookie_name,
    is_secure,
    set_login_cookie,
)
from server.http.models import Body, Name, Problem, Text

if TYPE_CHECKING:
    from server.sso.sign_ins import SignIns

logger = logging.getLogger(__name__)

CALLBACK_PATH = "/sso/callback"
# This is 256 bits in the base64 that URLs use.
_SECRET_PATTERN = "^[A-Za-z0-9_-]{43}$"
_ORIGIN_PATTERN = r"https?://[\w.:\[\]-]{1,260}"


def _log_failure(request: Request) -> Iterator[None]:
    try:
        yield
    except DuckshareError as error:
        logger.warning("failed sign-in from %s: %s", address_of(request), error.message, extra=fields(hint=error.hint))
        raise


router = APIRouter(
    prefix=f"{PREFIX}/sso",
    tags=["Single sign-on"],
    route_class=LoginRoute,
    dependencies=[Depends(_log_failure, scope="function")],
    responses={"4XX": {"model": Problem, "description": "Refused"}},
)


class Offer(Body):
    provider_name: str | None = Field(description="It is null if the server has no provider.")


class Start(Body):
    route: Annotated[Text, Field(max_length=1000)] = Field("", description="The console's page to go on to.")
    terminal_challenge: str | None = Field(None, pattern=_SECRET_PATTERN, description="From `duckshare login`.")


class Redirect(Body):
    url: str


class Answer(Body):
    state: Name = Field(repr=False, description="As the provider sent it back.")
    code: Name | None = Field(None, repr=False, description="The provider's authorization code.")
    iss: Text | None = Field(default=None, description="The provider's issuer, if it named one.")
    error: Text | None = Field(default=None, description="The provider's code for a refusal.")


class Finished(Body):
    route: str
    terminal_code: str | None = Field(repr=False, description="A terminal's sign-in gets this, and no cookie.")


class TerminalProof(Body):
    code: Name = Field(repr=False, description="What the browser brought to `duckshare login`.")
    verifier: str = Field(pattern=_SECRET_PATTERN, repr=False, description="The secret behind `terminal_challenge`.")
    read_only: bool = Field(default=False, description="Whether the token is `READ ONLY`.")


class TerminalToken(Body):
    user_name: str
    token: str = Field(repr=False)
    expires_at: datetime | None
    postgres_port: int
    postgres_tls: bool


@router.get("")
def get_provider(app: TheApp) -> Offer:
    """Whether the server has an identity provider."""
    return Offer(provider_name=app.sign_ins.provider_name if app.sign_ins else None)


@router.post("/start")
def start_sign_in(start: Start, request: Request, response: Response, app: TheApp) -> Redirect:
    """Gives the provider's URL, and a cookie without which the sign-in cannot be finished."""
    # Behind a proxy only the browser knows the console's address. The provider checks it against those registered.
    origin = request.headers.get("Origin") or f"{request.url.scheme}://{request.url.netloc}"
    if not re.fullmatch(_ORIGIN_PATTERN, origin, re.ASCII):
        raise HTTPException(status.HTTP_400_BAD_REQUEST, "the header Origin is not the console's address")
    secret = request.cookies.get(_cookie_name(request), "")  # Two tabs may be signing in at once.
    secret = secret if re.fullmatch(_SECRET_PATTERN, secret) else secrets.token_urlsafe(32)
    url = _sign_ins(app).start(secret, origin + CALLBACK_PATH, start.route, start.terminal_challenge)
    response.set_cookie(_cookie_name(request), secret, secure=is_secure(request), httponly=True, samesite="strict")
    return Redirect(url=url)


@router.post("/finish")
def finish_sign_in(answer: Answer, request: Request, response: Response, app: TheApp) -> Finished:
    """Takes the provider's answer, and logs the browser in."""
    secret = request.cookies.get(_cookie_name(request), "")
    route, outcome = _sign_ins(app).finish(secret, answer.state, answer.code, answer.iss, answer.error)
    if isinstance(outcome, str):
        return Finished(route=route, terminal_code=outcome)
    app.logins.log_out(request.cookies.get(cookie_name(request), ""))
    set_login_cookie(request, response, app.logins.admit(outcome))
    return Finished(route=route, terminal_code=None)


@router.post("/token")
def get_terminal_token(proof: TerminalProof, app: TheApp) -> TerminalToken:
    """Gives `duckshare login` a token, once, for the code that the browser brought it."""
    user, token, secret = _sign_ins(app).make_token(proof.code, proof.verifier, proof.read_only)
    return TerminalToken(
        user_name=user.name,
        token=secret,
        expires_at=token.expires_at,
        postgres_port=app.wire_port,
        postgres_tls=app.settings.tls_cert is not None,
    )


def _sign_ins(app: HttpApp) -> "SignIns":
    if app.sign_ins is None:
        raise HTTPException(status.HTTP_404_NOT_FOUND, "this server has no single sign-on: it has no --oidc-issuer")
    return app.sign_ins


def _cookie_name(request: Request) -> str:
    return f"{cookie_name(request)}-sso"
