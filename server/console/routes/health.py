"""What a supervisor or a load balancer asks. No login."""

from typing import Literal

from fastapi import APIRouter

from server.console.models import Body

router = APIRouter(tags=["Health"])


class Health(Body):
    status: Literal["ok"]


@router.get("/healthz")
async def health() -> Health:
    """Answers while the server takes connections. It needs no login."""
    return Health(status="ok")
