"""The share editor: reading a share back, trying settings, and saving them."""

from dataclasses import asdict
from typing import Annotated

from pydantic import AfterValidator, Field

from catalog.errors import SqlState, StatementError
from catalog.records import Access, Update, Visibility
from policy.authoring.pattern_matches import find_matches
from policy.authoring.share_scripts import name_as_pattern, write_create_or_alter
from policy.authoring.table_rules import ColumnRule, Setting, TableRules, read_body, write_body
from policy.enforce.access import require_builder
from policy.enforce.patterns import parse_include_pattern
from policy.sql.definitions import Definitions, key_of
from policy.sql.quoting import fold, quote_identifier
from policy.statements.shares import CreateShare, SecureViewClause
from server.commands.shares import previews
from server.http.api_session import ApiSession, PathName, TheSession, find_relation
from server.http.middleware import guarded_router
from server.http.models import Account, Body, Done, Name, Rows, TableName, Text
from server.http.routes.shares import Finding

router = guarded_router("Editing a share")

# The reply names each match, and is built in the front process, which serves everyone.
_MAX_MATCHES = 200_000


class ColumnSettings(Body):
    name: Name
    setting: Setting = "visible"
    mask: Text = Field(default="", description="For `custom`: one SQL expression.")


def _each_once(columns: list[ColumnSettings]) -> list[ColumnSettings]:
    if len({fold(column.name) for column in columns}) < len(columns):
        raise ValueError("a column is given twice")
    return columns


class TableSettings(TableName):
    row_filter: Text | None = Field(description="The body of a WHERE clause, or null for all rows.")
    columns: Annotated[list[ColumnSettings], AfterValidator(_each_once)] = Field(
        description="A column that is left out is hidden."
    )

    @property
    def rules(self) -> TableRules:
        return TableRules(self.row_filter, {c.name: ColumnRule(c.setting, c.mask) for c in self.columns})


class SavedView(TableName):
    sql: str
    replaces: bool
    settings: TableSettings | None = Field(default=None, description="Null for custom SQL, which only SQL can edit.")


class _Options(Body):
    database: Name
    access: Access = "RESTRICTED"
    visibility: Visibility = "DISCOVERABLE"
    update: Update = "AUTOMATIC"
    include_pattern: list[Text] | None = Field(description="Null includes everything, and an empty list nothing.")


class SavedShare(_Options):
    name: str
    version: str
    secure_views: list[SavedView]


class ShareEdit(_Options):
    version: Name | None = Field(description="The saved share's, which must still be current. Null for a new share.")
    tables: list[TableSettings] = Field(default=[], description="Each becomes a secure view that replaces its table.")
    drop: list[TableName] = Field(default=[], description="Secure views to remove. All others stay as they are.")


class Review(Body):
    sql: str
    findings: list[Finding]


class Saved(Done):
    share_url: str


class Patterns(Body):
    patterns: list[Text] = Field(max_length=10_000, description="Each may be a list, with commas.")


class PatternMatch(Body):
    pattern: str
    error: str | None = None
    count: int = 0
    whole_schema: str | None = None
    is_literal: bool = False
    tables: list[str] = Field(default=[], description="Each by its own pattern. Empty for a whole schema.")


class PatternMatches(Body):
    matches: list[PatternMatch]
    error: str | None = Field(description="A fault of the list as a whole, which is then not matched.")


class PreviewRequest(Body):
    table: TableSettings
    view_as: Account | None = None


class Faults(Body):
    row_filter: str | None
    masks: dict[str, str]
    table: str | None


class Preview(Body):
    faults: Faults | None = Field(default=None, description="If there are any, nothing else is given.")
    source_row_count: int = Field(default=0, description="How many rows were read: up to 500.")
    shared_row_count: int = 0
    sample: Rows | None = None


@router.get("/shares/{share}")
def get_share(share: PathName, session: TheSession) -> SavedShare:
    """Returns a share, with each secure view read back as settings where it can be."""
    name = quote_identifier(share)
    version = session.value(f"SHOW VERSION ON SHARE {name}")  # Read first, so that any later change fails the save.
    views = session.records(f"SHOW SECURE VIEWS ON SHARE {name}")
    listed = next((found for found in session.records("LIST SHARES") if fold(found["name"]) == fold(share)), None)
    if listed is None:
        raise StatementError(SqlState.UNDEFINED_OBJECT, "the share has been dropped")
    database = listed["source_db_name"]
    definitions = session.definitions(database)[1] if views and session.mounts.find(database) else Definitions()
    return SavedShare(
        **{key: listed[key] for key in ("name", "access", "visibility", "update", "include_pattern")},
        database=database,
        version=version,
        secure_views=[_read_back(definitions, **view) for view in views],
    )


@router.post("/shares/{share}/review")
def review_share(share: PathName, edit: ShareEdit, session: TheSession) -> Review:
    """The statement that saving would run, and what `CHECK SHARE` would then find. Nothing changes."""
    statement = _statement(session, share, edit)
    sql = write_create_or_alter(statement)
    records = session.records(f"CHECK {sql}")
    if edit.version and edit.update == "MANUAL":
        _, definitions = session.definitions(edit.database)
        with session.as_statement() as caller:
            records += map(asdict, previews.snapshot_leftovers(caller, statement, definitions))
    return Review(sql=sql, findings=[Finding(**record) for record in records])


@router.put("/shares/{share}")
def save_share(share: PathName, edit: ShareEdit, session: TheSession) -> Saved:
    """One `CREATE OR ALTER SHARE`. It gets 409 if the share is no longer at `version`."""
    done = session.run(write_create_or_alter(_statement(session, share, edit)))
    return Saved(notices=done.notices, **session.last_records()[0])


@router.post("/databases/{database}/patterns")
def match_patterns(database: PathName, given: Patterns, session: TheSession) -> PatternMatches:
    """What each include pattern matches, or why it would be refused."""
    _, definitions = session.definitions(database)
    parsed: list[str | PatternMatch] = []
    for text in given.patterns:
        try:
            parsed += parse_include_pattern(text or " ")
        except StatementError as error:
            parsed.append(PatternMatch(pattern=text, error=error.message))
    try:
        parse_include_pattern(",".join(each for each in parsed if isinstance(each, str)))
    except StatementError as error:
        return PatternMatches(matches=[], error=f"{error.message}. {error.hint}")
    matches, named = [], 0
    for each in parsed:
        matches.append(_match(each, definitions) if isinstance(each, str) else each)
        named += matches[-1].count
        if named > _MAX_MATCHES:
            message = f"the patterns have more than {_MAX_MATCHES} matches in all"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Leave out those that overlap.")
    return PatternMatches(matches=matches, error=None)


@router.post("/databases/{database}/preview")
def preview_table(database: PathName, request: PreviewRequest, session: TheSession) -> Preview:
    """What a reader would get of a table's first 500 rows, under settings that need not be saved."""
    table = request.table
    mount, definitions = session.definitions(database)
    require_builder(session.mounts.principal, "a preview")
    relation = find_relation(definitions, table.schema_name, table.table_name)
    with session.as_statement() as caller:
        view = previews.check_rules(caller, mount, relation, table.rules)
    if isinstance(view, previews.Faults):
        return Preview(faults=Faults(**asdict(view)))
    source = quote_identifier(mount.name, relation.schema, relation.name)
    with previews.mounted(caller, mount, view, request.view_as.grantee if request.view_as else None) as draft:
        shared = quote_identifier(draft, relation.schema, relation.name)
        try:
            return Preview(
                source_row_count=session.value(f"SELECT count(*) FROM (FROM {source} LIMIT {previews.SOURCE_ROWS})"),
                shared_row_count=session.value(f"SELECT count(*) FROM {shared}"),
                sample=session.first_rows(shared),
            )
        except StatementError as error:
            if error.sqlstate != SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE:
                raise
            fault = f"Readers would get an error, since a mask fails on a row: {error.detail}"
            return Preview(faults=Faults(row_filter=None, masks={}, table=fault))


def _read_back(
    definitions: Definitions, schema_name: str, view_name: str, sql: str, replaces_table: bool, columns: list[str]
) -> SavedView:
    relation = definitions.relations_by_key.get(key_of(schema_name, view_name))
    rules = read_body(relation, sql, columns) if relation and replaces_table else None
    view = SavedView(schema_name=schema_name, table_name=view_name, sql=sql, replaces=replaces_table)
    if rules is None:
        return view
    settings = TableSettings(
        schema_name=schema_name,
        table_name=view_name,
        row_filter=rules.row_filter,
        columns=[ColumnSettings(name=name, **asdict(rule)) for name, rule in rules.columns.items()],
    )
    return view.model_copy(update={"settings": settings})


def _statement(session: ApiSession, share: str, edit: ShareEdit) -> CreateShare:
    require_builder(session.mounts.principal, "CREATE SHARE")
    definitions = session.definitions(edit.database)[1] if edit.tables else Definitions()
    relations = [find_relation(definitions, table.schema_name, table.table_name) for table in edit.tables]
    views = tuple(
        SecureViewClause(relation.schema, relation.name, True, write_body(relation, table.rules))
        for relation, table in zip(relations, edit.tables, strict=True)
    )
    saved = session.records(f"SHOW SECURE VIEWS ON SHARE {quote_identifier(share)}") if edit.version else []
    touched = {key_of(table.schema_name, table.table_name) for table in (*edit.tables, *edit.drop)}
    names = ((view["schema_name"], view["view_name"]) for view in saved)
    return CreateShare(
        share,
        edit.database,
        access=edit.access,
        visibility="HIDDEN" if edit.access == "UNRESTRICTED" else edit.visibility,
        update=edit.update,
        # Patterns are parsed one at a time, so that a stray quote in one cannot change what the next means.
        include_pattern=None
        if edit.include_pattern is None
        else tuple(pattern for text in edit.include_pattern for pattern in parse_include_pattern(text or " ")),
        secure_views=views,
        or_alter=True,
        kept_views=tuple(name for name in names if key_of(*name) not in touched),
        if_version=edit.version or "",
    )


def _match(pattern: str, definitions: Definitions) -> PatternMatch:
    try:
        found = find_matches(pattern, definitions)
    except StatementError as error:
        return PatternMatch(pattern=pattern, error=" ".join(filter(None, (f"{error.message}.", error.hint))))
    return PatternMatch(
        pattern=pattern,
        count=len(found.relations),
        whole_schema=found.whole_schema,
        is_literal=found.is_literal,
        tables=[] if found.whole_schema else [name_as_pattern(r.schema, r.name) for r in found.relations],
    )
