"""The HTTP application: the API's routes, the console's files, and the headers on every reply."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from server.http import api_description
from server.http.errors import reply_to_error, reply_to_invalid
from server.http.middleware import PREFIX, HttpApp
from server.http.routes import (
    accounts,
    audit,
    databases,
    editing,
    exposure,
    health,
    history,
    identity_grants,
    previews,
    query,
    saved_queries,
    secrets,
    session,
    shares,
    sources,
    sso,
    tokens,
    uploads,
)

_STATIC = Path(__file__).with_name("static")

_CONTENT_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    "require-trusted-types-for 'script'",  # With no policy allowed, no text can become markup.
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_CONTENT_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def build_api(app: HttpApp) -> FastAPI:
    api = FastAPI(
        title="duckshare",
        version=version("duckshare"),
        description=(
            "Each route runs SQL in a session like a Postgres connection's, as the token's user. The headers "
            "`X-Duckshare-Role` and `X-Duckshare-Attribute-<name>` make it act for someone else. Whoever acts for a "
            "person or a role, or has a token with attributes, can call only the reading routes."
        ),
        openapi_url=f"{PREFIX}/openapi.json",
        # FastAPI's own pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api.state.app = app
    api.add_middleware(_ReplyHeaders)
    api.add_exception_handler(RequestValidationError, reply_to_invalid)
    api.include_router(health.router)
    if app.settings.replica:
        greeting = "This is a read replica. The console is on the primary."
        api.add_api_route("/", lambda: greeting, include_in_schema=False)
        return api
    api.include_router(session.login_router)
    api.include_router(sso.router)
    on_data = (databases, uploads, sources, secrets, shares, editing, previews, exposure, audit, history)
    for routes in (session, query, *on_data, saved_queries, tokens, accounts, identity_grants):
        api.include_router(routes.router)
    for path in ("/", sso.CALLBACK_PATH):
        api.add_api_route(path, lambda: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    api.add_api_route(f"{PREFIX}/docs", lambda: FileResponse(_STATIC / "api.html"), include_in_schema=False)
    describe = api.openapi
    api.openapi = cache(lambda: api_description.completed(describe()))  # type: ignore[method-assign]
    api.mount("/static", StaticFiles(directory=_STATIC))
    return api


class _ReplyHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["raw_path"].decode("ascii")  # See `PathName`.
        caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
            await send(message)

        scope["state"]["send"] = send_with_headers  # See `StreamedReply`.
        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            await reply_to_error(error)(scope, receive, send_with_headers)
