"""Errors as HTTP replies."""

from collections.abc import Mapping

from fastapi import Request, status
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from catalog.errors import DuckshareError, SqlState
from server.base.bug_reports import presentable
from server.http.models import Problem

_STATUSES: Mapping[int, tuple[str, ...]] = {
    status.HTTP_400_BAD_REQUEST: (SqlState.UNDEFINED_FILE,),
    status.HTTP_401_UNAUTHORIZED: (SqlState.INVALID_AUTHORIZATION_SPECIFICATION,),
    status.HTTP_403_FORBIDDEN: (SqlState.INSUFFICIENT_PRIVILEGE, SqlState.READ_ONLY_SQL_TRANSACTION),
    status.HTTP_404_NOT_FOUND: (SqlState.UNDEFINED_OBJECT, SqlState.INVALID_CATALOG_NAME),
    status.HTTP_409_CONFLICT: (
        SqlState.DUPLICATE_OBJECT,
        SqlState.DUPLICATE_DATABASE,
        SqlState.DUPLICATE_TABLE,
        SqlState.SERIALIZATION_FAILURE,
        SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
    ),
    status.HTTP_429_TOO_MANY_REQUESTS: (SqlState.CONFIGURATION_LIMIT_EXCEEDED,),
    status.HTTP_507_INSUFFICIENT_STORAGE: (SqlState.DISK_FULL,),
    status.HTTP_503_SERVICE_UNAVAILABLE: ("08", "53", "57P", "58"),
    status.HTTP_500_INTERNAL_SERVER_ERROR: ("XX",),
}


def reply_to_error(error: Exception) -> JSONResponse:
    """Replies to any error. Left to uvicorn, an unknown one's text would be logged, and it may quote a share's URL."""
    if isinstance(error, ClientDisconnect | TimeoutError):
        return _reply(status.HTTP_408_REQUEST_TIMEOUT, Problem(detail="the request's body did not arrive"))
    shown = presentable(error)
    statuses = {} if shown.code == "damaged file" else _STATUSES  # Its SQLSTATE is also that of damage in the server.
    found = (code for code, states in statuses.items() if shown.sqlstate.startswith(states))
    return _reply(next(found, status.HTTP_400_BAD_REQUEST), problem_of(shown))


def problem_of(error: DuckshareError) -> Problem:
    detail = ": ".join(filter(None, (error.message, error.detail)))
    return Problem(detail=detail, sqlstate=error.sqlstate, hint=error.hint, position=error.position)


async def reply_to_invalid(request: Request, error: Exception) -> JSONResponse:
    """Replies to an invalid request. FastAPI's own reply quotes the input, which may be a password."""
    assert isinstance(error, RequestValidationError)
    faults = (
        f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
        for fault in error.errors()[:10]
    )
    detail = "; ".join(faults).encode(errors="replace").decode()
    return _reply(status.HTTP_422_UNPROCESSABLE_CONTENT, Problem(detail=detail))


def _reply(code: int, problem: Problem) -> JSONResponse:
    return JSONResponse(problem.model_dump(exclude_none=True), code)
