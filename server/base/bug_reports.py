"""Logs a bug of ours, and gives the client only a reference to the log's entry."""

import logging
import secrets
import traceback

from catalog.errors import DuckshareError, SqlState, StatementError

logger = logging.getLogger(__name__)


def presentable(error: Exception) -> DuckshareError:
    """Returns the error itself if it was meant for the client, or else a reference to its entry in the log."""
    return error if isinstance(error, DuckshareError) else log_bug(error)


def log_bug(error: BaseException) -> StatementError:
    """Logs types and stacks, but no exception's text: libraries quote SQL in it, and SQL may hold a password."""
    reference = secrets.token_hex(6)
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    stacks = (
        f"{type(link).__module__}.{type(link).__qualname__}\n{''.join(traceback.format_tb(link.__traceback__))}"
        for link in chain
    )
    logger.error("internal error, reference %s: %s", reference, "after ".join(stacks).rstrip())
    hint = "The server's log has the details under this reference."
    return StatementError(SqlState.INTERNAL_ERROR, f"internal error, reference {reference}", hint)
