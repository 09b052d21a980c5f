"""What the routes of the history take and give."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field

from policy.postgres.time_input.zones import FULL_NAMES
from policy.sql.quoting import fold
from server.http.chart_periods import Unit
from server.http.models import Body, Name, Record


def _within_years(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 3000:
        raise ValueError("the year must be from 1970 to 2999")
    return moment


def zone_of(text: str) -> tzinfo:
    if re.fullmatch(r"-?(1[0-5]|[0-9])(\.(25|5|75))?", text):  # The history counts in quarters of an hour.
        return timezone(timedelta(hours=float(text)))
    if fold(text) not in FULL_NAMES:
        raise ValueError("this is not the name of a time zone, such as Europe/Paris, or hours east of Greenwich")
    return ZoneInfo(FULL_NAMES[fold(text)])


def _known_zone(text: str) -> str:
    zone_of(text)
    return text


Moment = Annotated[AwareDatetime, AfterValidator(_within_years)]
TimeZone = Annotated[
    str,
    AfterValidator(_known_zone),
    Field(description="The zone whose hours and days are counted: a name, or hours east of Greenwich, such as `5.5`."),
]
Limit = Annotated[int, Field(ge=1, le=1000, description="A page has more only if they have its last row's time.")]
ColumnName = Annotated[
    Name, Field(description="A source column, as `schema.table.column`.", examples=["main.customers.ssn"])
]


class Times(Body):
    start: Moment | None = Field(None, description="The earliest time, with an offset: `2026-01-31T00:00:00Z`.")
    end: Moment | None = Field(None, description="Only what came before this time.")


class Kinds(Times):
    outcome: Literal["ok", "refused", "error", "canceled"] | None = Field(None, description="How the statement ended.")
    catalog_queries: bool = Field(False, description="Whether to include the queries of system tables alone.")


class AccessQuery(Kinds):
    user: Name | None = Field(None, description="The user whom the policies saw.")
    table: Name | None = Field(None, description="A table or view that the statement names, as `schema.table`.")
    column: Name | None = Field(None, description="A source column that it read, as `schema.table.column`.")
    exposure: Literal["clear", "masked"] | None = Field(None, description="How it read `column`. By default, either.")


class AccessPageQuery(AccessQuery):
    limit: Limit = 50


class ChangePageQuery(Times):
    limit: Limit = 50


class CountQuery(Kinds):
    time_zone: TimeZone = "UTC"


class ReaderQuery(Times):
    column: ColumnName


class Period(Record):
    start: datetime
    ok: int = 0
    failed: int = Field(default=0, description="Refused, failed or canceled.")


class Counts(Body):
    unit: Unit
    periods: list[Period] = Field(description="The first and the last count only the part that was asked for.")


class Access(Record):
    ts: datetime
    user_name: str
    login_name: str | None
    attributes: Annotated[dict[str, str], BeforeValidator(lambda values: values or {})]
    preview_as: str | None
    query_text: str
    relations: list[str]
    clear_columns: list[str] | None = Field(description="Null for a statement from before columns were recorded.")
    masked_columns: list[str] | None
    is_catalog_query: bool
    row_count: int
    duration_ms: float
    outcome: str
    sqlstate: str | None
    client_address: str


class Change(Record):
    ts: datetime
    user_name: str | None
    login_name: str | None
    action: str
    detail: str = Field(description="It is cut at 16,384 characters.")


class _Page(Body):
    next_end: datetime | None = Field(description="The `end` that gives the next page, or null if this is the last.")


class AccessPage(_Page):
    accesses: list[Access]


class ChangePage(_Page):
    changes: list[Change]


class Choices(Body):
    users: list[str]
    tables: list[str]
    columns: list[str]


class ColumnReader(Record):
    user_name: str
    clear_count: int
    last_clear_ts: datetime | None
    masked_count: int
    last_masked_ts: datetime | None


class History(Body):
    periods: list[Period] = Field(description="Statements in each hour of one day, or in each day of more.")
    accesses: list[Access] = Field(description="The newest 100 of those.")
    changes: list[Change] = Field(description="The newest 100 of any time.")
