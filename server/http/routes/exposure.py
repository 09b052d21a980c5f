"""What each role gets of each table of a share."""

import re
from itertools import groupby
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from catalog.records import Policy, Share
from policy.enforce.identity import identity_of_role
from policy.lint.exposure_rows import ExposedColumn
from policy.sql.definitions import label_of
from server.commands.caller import Caller
from server.commands.shares import previews
from server.http.api_session import PathName, TheSession
from server.http.middleware import guarded_router
from server.http.models import Body, Name, TableName, Text
from server.ipc.requests import FindExposure
from server.ipc.values import ShareKey
from server.query.access.accounts import require_role, visible_roles

router = guarded_router("Shares")

# Each cell takes some milliseconds to work out.
_PAGE = 50
_MAX_ROLES = 12
_ROLES_AT_FIRST = 5


class Reader(Body):
    name: str | None = Field(description="A role. Null stands for a reader who has none.")
    may_read: bool = Field(description="Whether the role is enough to read the share, with no grant to the user.")


class ColumnExposure(Body):
    name: str
    exposure: Literal["visible", "masked", "hidden"]
    rows_filtered: bool | None
    rules: list[str]
    reason: str | None
    other_relations: list[str] = Field(description="The views and secure views through which it shows.")


class TableExposure(TableName):
    cells: list[list[ColumnExposure]] = Field(description="The table's columns, for each of `roles`.")


class Grid(Body):
    roles: list[Reader]
    other_roles: list[str]
    tables: list[TableExposure] = Field(description="Up to 50, from `offset` on.")
    table_count: int = Field(description="Of those whose `schema.name` holds the text of `search`.")


class GridOptions(Body):
    role: list[Name] = Field(default=[], max_length=_MAX_ROLES, description="A role that gets a column of the grid.")
    chosen: bool = Field(default=False, description="Takes no role but those given, even if none is.")
    search: Text = Field(default="", description="Only the tables whose `schema.name` holds this text.")
    offset: int = Field(default=0, ge=0, description="The number of tables to leave out before the first.")


@router.get("/shares/{share}/exposure")
def get_exposure(share: PathName, options: Annotated[GridOptions, Query()], session: TheSession) -> Grid:
    """`SHOW EXPOSURE` for a reader with no role, and for one with each `role`.

    With no `role`, it takes the first few that the policy names or that hold a grant.
    """
    with session.as_statement() as caller:
        return caller.dispatcher.retrying(lambda: _grid(caller, share, options))


def _grid(caller: Caller, name: str, options: GridOptions) -> Grid:
    with caller.store.read() as catalog:
        share = caller.own_share(catalog, name)
        granted = {grant.grantee_name for grant in catalog.grants.of_share(share.id) if grant.grantee_type == "role"}
        known = [role.name for role in visible_roles(catalog, caller.principal)]
        names = options.role if options.role or options.chosen else _roles_of_interest(share, known, granted)
        roles = [require_role(catalog, caller.principal, each) for each in names]
        held = {None: frozenset[str]()} | {
            role.name: frozenset(identity_of_role(catalog, role).roles) for role in roles
        }
    outlines = previews.outline(caller, share.database_id, share.snapshot_file, Policy())
    keys = [key for key, each in outlines.items() if each.is_table and options.search.lower() in label_of(each).lower()]
    page = frozenset(keys[options.offset : options.offset + _PAGE])
    cells: dict[tuple[str, str], list[list[ColumnExposure]]] = {}
    for rows in caller.dispatcher.ask_own(FindExposure(ShareKey.of(share), share.policy, tuple(held.values()), page)):
        for table, columns in groupby(rows, lambda row: (row.schema_name, row.table_name)):
            cells.setdefault(table, []).append(list(map(_column, columns)))
    is_open = share.access != "RESTRICTED"
    return Grid(
        roles=[Reader(name=role, may_read=is_open or bool(granted & holds)) for role, holds in held.items()],
        other_roles=[role for role in known if role not in held],
        tables=[TableExposure(schema_name=at[0], table_name=at[1], cells=each) for at, each in cells.items()],
        table_count=len(keys),
    )


def _roles_of_interest(share: Share, known: list[str], granted: set[str]) -> list[str]:
    texts = [*(rule.expression or "" for rule in share.rules), *(view.sql for view in share.secure_views)]
    named = {text.lower() for each in texts for text in re.findall(r"'([^']*)'", each)}
    ranked = sorted(known, key=lambda name: name not in named)
    return [name for name in ranked if name in named or name in granted][:_ROLES_AT_FIRST]


def _column(row: ExposedColumn) -> ColumnExposure:
    return ColumnExposure(
        name=row.column_name,
        exposure=row.exposure,
        rows_filtered=row.rows_filtered,
        rules=row.rules,
        reason=row.reason,
        other_relations=[label for label in row.relations if label != f"{row.schema_name}.{row.table_name}"],
    )
