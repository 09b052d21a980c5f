"""The routes that a service manager, a load balancer or Prometheus asks. They need no login."""

from typing import Literal

from fastapi import APIRouter, status
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from server.http.middleware import TheApp
from server.http.models import Body, Problem

router = APIRouter(tags=["Health"])


class Health(Body):
    status: Literal["ok"]


@router.get("/healthz")
async def health() -> Health:
    """Answers while the server takes connections. It needs no login."""
    return Health(status="ok")


@router.get("/readyz", responses={status.HTTP_503_SERVICE_UNAVAILABLE: {"model": Problem}})
def readiness(app: TheApp) -> Health:
    """Answers like `/healthz`, but with 503 while the catalog cannot be read, since every statement is then refused."""
    app.store.generation()
    with app.store.read() as catalog:
        catalog.state.get()
    return Health(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(app: TheApp) -> PlainTextResponse:
    """Returns the metrics for Prometheus. They name no user, database or share."""
    return PlainTextResponse(app.metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
