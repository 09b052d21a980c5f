"""Who has read a share, and who has changed it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query, Request, Response, status

from catalog.errors import SqlState, StatementError
from catalog.records import now
from catalog.sharing.access_search import AccessFilter
from catalog.sharing.history_shares import HistoryShare
from catalog.store.store import Catalog
from policy.enforce.access import may_audit
from policy.enforce.acting import reloaded
from policy.enforce.identity import Principal
from server.formats.writer import ResultFormat, Sink
from server.formats.writers import writer_for
from server.http import history_models as models
from server.http.api_session import SHOWN_ROWS, PathName, TheSession
from server.http.chart_periods import Unit, add_up, period_starts, start_of, unit_for
from server.http.middleware import HttpApp, TheApp, TheRequester, guarded_router
from server.http.streamed_reply import StreamedReply
from server.ipc.listings import HISTORIES
from server.pgtypes.codec import Style
from server.pgtypes.rows import batch_from_rows

router = guarded_router("History")

# An export holds this many rows at a time, each with at most 16 KiB of text.
_EXPORT_ROWS = 500

ShareId = Annotated[PathName, Path(description="The share's `id`. A dropped share keeps it while it has history.")]


def audited_share(catalog: Catalog, principal: Principal, share_id: str) -> HistoryShare:
    share = catalog.history_shares.get(share_id)
    if share is None or not may_audit(principal, share.owner_id):
        raise StatementError(SqlState.UNDEFINED_OBJECT, "there is no share with this id")
    return share


@contextmanager
def _reading(app: HttpApp) -> Iterator[Catalog]:
    app.sessions.recorder.flush()
    with app.store.read() as catalog:
        yield catalog


def _audited(share_id: ShareId, app: TheApp, requester: TheRequester) -> HistoryShare:
    with app.store.read() as catalog:
        return audited_share(catalog, requester.principal, share_id)


TheShare = Annotated[HistoryShare, Depends(_audited)]


@router.get("/history/{share_id}/accesses")
def list_accesses(share: TheShare, app: TheApp, query: Annotated[models.AccessPageQuery, Query()]) -> models.AccessPage:
    """A page of the statements on a share that pass all the filters, newest first."""
    with _reading(app) as catalog:
        rows, next_end = catalog.access_search.page(_filter(share, query), query.limit)
    return models.AccessPage(accesses=[models.Access(**row) for row in rows], next_end=next_end)


@router.get("/history/{share_id}/accesses.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_accesses(
    share: TheShare,
    request: Request,
    app: TheApp,
    requester: TheRequester,
    query: Annotated[models.AccessQuery, Query()],
) -> Response:
    """All the statements that pass the filters, newest first, with the columns of `access_history` and times in UTC.

    Text that a spreadsheet would run or change gets an apostrophe before it. After a failure in the middle, the
    connection is cut.
    """
    columns, first = HISTORIES["access_history"], _filter(share, query)
    reply = StreamedReply(request, ResultFormat("csv", for_spreadsheet=True), f"{share.name} history")

    def produce() -> None:
        wanted: AccessFilter | None = first
        with closing(writer_for(columns, reply.format, Style(), Sink(reply.write))) as writer:
            while wanted:
                with app.store.read() as catalog:  # A revoke, or a change of owner, stops a long export too.
                    current = audited_share(catalog, reloaded(catalog, requester.principal), share.id)
                    rows, end = catalog.access_search.page(wanted, _EXPORT_ROWS)
                named = [{**row, "share_name": current.name, "owner_name": current.owner_name} for row in rows]
                values = [[row[column.name] for column in columns] for row in named]
                writer.write(batch_from_rows([column.type for column in columns], values))
                wanted = replace(wanted, end=end) if end else None
            writer.finish()

    app.sessions.recorder.flush()
    return reply.run(produce)


@router.get("/history/{share_id}/counts")
def count_accesses(share: TheShare, app: TheApp, query: Annotated[models.CountQuery, Query()]) -> models.Counts:
    """The statements in each hour, day or month. They are counted in quarters of an hour, and none is split."""
    wanted = AccessFilter(share.id, **query.model_dump(exclude={"time_zone"}))
    with _reading(app) as catalog:
        quarters = catalog.access_search.counts(wanted)
    end = query.end or max([now(), *(moment + datetime.resolution for moment, _, _ in quarters[-1:])])
    start = query.start or min([end - timedelta(days=1), *(moment for moment, _, _ in quarters[:1])])
    unit = unit_for(end - start)
    starts = period_starts(start, end, unit, models.zone_of(query.time_zone)) if start < end else []
    return models.Counts(unit=unit, periods=_periods(starts, quarters if starts else []))


@router.get("/history/{share_id}/choices")
def list_choices(share: TheShare, app: TheApp) -> models.Choices:
    """The users, the tables and the columns that a share's access history has."""
    with _reading(app) as catalog:
        names = catalog.access_search.names(share.id)
    kinds = {"users": ("user",), "tables": ("table",), "columns": ("clear", "masked")}
    return models.Choices(**{key: sorted({name for kind, name in names if kind in kinds[key]}) for key in kinds})


@router.get("/history/{share_id}/readers")
def list_column_readers(
    share: TheShare, app: TheApp, query: Annotated[models.ReaderQuery, Query()]
) -> list[models.ColumnReader]:
    """Each user whose statements read a column, in the clear or masked: how many did, and when the last one began."""
    with _reading(app) as catalog:
        readers = catalog.access_search.readers(share.id, query.column, query.start, query.end)
    return [models.ColumnReader(**vars(reader)) for reader in readers]


@router.get("/history/{share_id}/changes")
def list_changes(share: TheShare, app: TheApp, query: Annotated[models.ChangePageQuery, Query()]) -> models.ChangePage:
    """A page of a share's policy history, newest first."""
    with app.store.read() as catalog:
        rows, next_end = catalog.history.page(share.id, query.start, query.end, query.limit)
    return models.ChangePage(changes=[models.Change(**row) for row in rows], next_end=next_end)


@router.get("/shares/{share}/history")
def get_history(
    share: PathName,
    session: TheSession,
    app: TheApp,
    days: Annotated[int, Query(ge=1, le=366, description="How many days to count, today included.")] = 7,
    time_zone: Annotated[models.TimeZone, Query()] = "UTC",
) -> models.History:
    """The latest reads and changes of one of the caller's own shares, by its name."""
    end, zone = now(), models.zone_of(time_zone)
    unit: Unit = "hour" if days == 1 else "day"
    starts = period_starts(start_of(end, unit, zone) - timedelta(days), end, unit, zone)[-(24 if days == 1 else days) :]
    with session.as_statement() as caller, _reading(app) as catalog:
        wanted = AccessFilter(caller.own_share(catalog, share).id, start=starts[0])
        accesses, _ = catalog.access_search.page(wanted, SHOWN_ROWS)
        changes, _ = catalog.history.page(wanted.share_id, None, None, SHOWN_ROWS)
        return models.History(
            periods=_periods(starts, catalog.access_search.counts(wanted)),
            accesses=[models.Access(**row) for row in accesses[:SHOWN_ROWS]],
            changes=[models.Change(**row) for row in changes[:SHOWN_ROWS]],
        )


def _filter(share: HistoryShare, query: models.AccessQuery) -> AccessFilter:
    if query.exposure and query.column is None:
        raise HTTPException(status.HTTP_422_UNPROCESSABLE_CONTENT, "exposure: it needs a column")
    return AccessFilter(share.id, **query.model_dump(exclude={"limit"}))


def _periods(starts: list[datetime], quarters: list[tuple[datetime, int, int]]) -> list[models.Period]:
    return [models.Period(start=start, ok=ok, failed=failed) for start, ok, failed in add_up(starts, quarters)]
