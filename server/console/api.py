"""The HTTP API."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Annotated

from fastapi import Depends, FastAPI, Request, Response, status
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from catalog.store import Catalog, Store
from policy.identity import Principal
from server.browse.listings import LISTINGS
from server.commands.listings import listing_rows
from server.console.bearer import authenticate
from server.console.models import Health, Problem, Shares
from server.throttle import LoginThrottle
from server.wire.faults import presentable


def build_api(store: Store, throttle: LoginThrottle) -> FastAPI:
    api = FastAPI(
        title="duckshare",
        version=version("duckshare"),
        openapi_url="/api/v1/openapi.json",
        # FastAPI's own pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api.middleware("http")(_guard_reply)
    bearer = HTTPBearer(description="A secret from `CREATE TOKEN`.", auto_error=False)

    @api.get("/healthz", operation_id="health")
    async def health() -> Health:
        """Answers while the server takes connections. It needs no login."""
        return Health(status="ok")

    @api.get(
        "/api/v1/shares",
        operation_id="list_shares",
        responses={
            status.HTTP_401_UNAUTHORIZED: {"model": Problem, "description": "No valid token"},
            status.HTTP_429_TOO_MANY_REQUESTS: {"model": Problem, "description": "Too many failed logins"},
        },
    )
    def list_shares(request: Request, sent: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> Shares:
        """The caller's own shares, and those shared with them."""
        address = request.client.host if request.client else ""
        with store.read() as catalog:
            principal = authenticate(catalog, throttle, sent.credentials if sent else None, address)
            return Shares.model_validate({name: _listing(catalog, principal, name) for name in Shares.model_fields})

    return api


def _listing(catalog: Catalog, principal: Principal, name: str) -> list[dict[str, object]]:
    columns = [column.name for column in LISTINGS[name]]
    return [dict(zip(columns, row, strict=True)) for row in listing_rows(catalog, principal, name)]


async def _guard_reply(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        response = await call_next(request)
    except Exception as error:  # uvicorn would log its text, which may quote a share's URL.
        response = JSONResponse({"detail": presentable(error).message}, status.HTTP_500_INTERNAL_SERVER_ERROR)
    response.headers["Cache-Control"] = "no-store"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
