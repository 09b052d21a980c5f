"""The share editor's questions about what is not saved: what a pattern or a rule matches, and what a reader gets."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace

from pydantic import Field

from catalog.errors import SqlState, StatementError
from catalog.names import check_name
from catalog.records import Policy, new_id
from policy.authoring.pattern_matches import find_matches
from policy.authoring.share_scripts import name_as_pattern
from policy.authoring.typed_rules import parse_expression, parse_target
from policy.enforce.access import require_builder
from policy.enforce.patterns import IncludePattern, parse_include_pattern
from policy.sql.definitions import Definitions, key_of
from policy.sql.quoting import quote_identifier
from server.commands.shares import previews
from server.http.api_session import ApiSession, PathName, TheSession, find_relation
from server.http.middleware import guarded_router
from server.http.models import Account, Body, Rows, TableName, Text
from server.http.share_drafts import ShareDraft
from server.http.share_models import Rule, ShareEdit, TableSettings

router = guarded_router("Editing a share")

# The reply names each match, and is built in the front process, which serves everyone.
_MAX_MATCHES = 200_000


class Patterns(Body):
    patterns: list[Text] = Field(max_length=10_000, description="Each may be a list, with commas.")
    may_match_nothing: bool = Field(default=False, description="As an exclude pattern may, or one that is stored.")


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


class RuleFaults(Body):
    name: str | None
    target: str | None = Field(description="Of the patterns or the tag.")
    expression: str | None


class RuleMatch(TableName):
    columns: list[str]
    unfit: str | None = Field(description="Why the expression does not fit. The table or the column is then hidden.")


class RuleMatches(Body):
    faults: RuleFaults
    matches: list[RuleMatch] = Field(description="In the whole database, whatever a share includes.")


class TableOutline(TableName):
    hidden: str | None = Field(description="Why readers do not get it.")
    cause: str | None = Field(description="A code for that reason, as in `CHECK SHARE`.")
    may_be_opened: bool = Field(description="Whether an `OPEN` rule that names it would end that.")
    is_replaced: bool = Field(description="Whether a secure view takes its place, and that of its rules.")
    filters: list[str] = Field(description="The names of rules.")
    masks: dict[str, str] = Field(description="The name of a rule for each masked column.")
    hidden_columns: dict[str, str] = Field(description="The reason for each.")


class PreviewRequest(Body):
    table: TableSettings = Field(description="The table, with its filter and masks.")
    view_as: Account | None = Field(default=None, description="The reader. By default, the caller.")


class DraftPreviewRequest(Body):
    edit: ShareEdit = Field(description="The share as it would be saved.")
    table: TableName = Field(description="The table or view to read.")
    view_as: Account | None = Field(default=None, description="The reader. By default, the caller.")


class Faults(Body):
    row_filter: str | None = None
    masks: Mapping[str, str] = {}
    table: str | None = None


class Preview(Body):
    faults: Faults | None = Field(default=None, description="If there are any, nothing else is given.")
    hidden: str | None = Field(default=None, description="Why readers do not get the table at all.")
    source_row_count: int | None = Field(default=0, description="Null for a view that fails on the raw tables.")
    shared_row_count: int = 0
    sample: Rows | None = None
    is_of_snapshot: bool = Field(default=False, description="Whether it read a manual share's snapshot.")


@router.post("/databases/{database}/patterns")
def match_patterns(database: PathName, given: Patterns, session: TheSession) -> PatternMatches:
    """What each pattern of tables matches, or why it would be refused."""
    _, definitions = session.definitions(database)
    parsed: list[str | PatternMatch] = []
    option = "pattern" if given.may_match_nothing else "INCLUDE_PATTERN"
    for text in given.patterns:
        try:
            parsed += parse_include_pattern(text or " ", option)
        except StatementError as error:
            parsed.append(PatternMatch(pattern=text, error=error.message))
    try:
        parse_include_pattern(",".join(each for each in parsed if isinstance(each, str)) or "*", option)
    except StatementError as error:
        return PatternMatches(matches=[], error=f"{error.message}. {error.hint}")
    matches, named = [], 0
    for each in parsed:
        matches.append(_match(each, definitions, given.may_match_nothing) if isinstance(each, str) else each)
        named += matches[-1].count
        if named > _MAX_MATCHES:
            message = f"the patterns have more than {_MAX_MATCHES} matches in all"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Leave out those that overlap.")
    return PatternMatches(matches=matches, error=None)


@router.post("/databases/{database}/rule-matches")
def match_rule(database: PathName, given: Rule, session: TheSession) -> RuleMatches:
    """The tables and columns that a rule matches, whether it fits each, and what is wrong with each of its parts."""
    source, typed = session.mounts.require(database), given.as_typed
    require_builder(session.mounts.principal, "trying a rule")
    name, target = _fault(lambda: check_name("rule", typed.name)), _fault(lambda: parse_target(typed))
    expression = None if typed.expression is None else _fault(lambda: parse_expression(typed.expression or ""))
    if target:
        return RuleMatches(faults=RuleFaults(name=name, target=target, expression=expression), matches=[])
    rule = parse_target(typed)
    with session.as_statement() as caller:
        expression = expression or previews.fault_in(caller, source.database_id, Policy(rules=(rule,)))
        [found] = previews.match_rules(
            caller, source.database_id, [replace(rule, expression=None) if expression else rule]
        )
    if found and all(match.unfit for match in found):
        expression = f"It fits none of the columns: {found[0].unfit}"
    matches = [RuleMatch(schema_name=m.schema, table_name=m.name, columns=[*m.columns], unfit=m.unfit) for m in found]
    return RuleMatches(faults=RuleFaults(name=name, target=None, expression=expression), matches=matches)


@router.post("/shares/{share}/outline")
def outline_share(share: PathName, edit: ShareEdit, session: TheSession) -> list[TableOutline]:
    """What an edit would do to each table and view that it selects, in the database as it is now."""
    draft = ShareDraft(session, share, edit)
    policy = draft.edit.policy()
    with session.as_statement() as caller:
        found = previews.outline(caller, draft.source.database_id, None, policy)
    parts = TableOutline.model_fields.keys() - TableName.model_fields.keys()
    return [
        TableOutline(schema_name=each.schema, table_name=each.name, **{part: getattr(each, part) for part in parts})
        for each in found.values()
        if each.cause != "pattern"
    ]


@router.post("/shares/{share}/preview")
def preview_share(share: PathName, request: DraftPreviewRequest, session: TheSession) -> Preview:
    """What a reader would get of one table or view once the whole edit is saved, over all its rows."""
    name = share if request.edit.version else new_id()  # A new share's name may be missing, or taken.
    return _preview(ShareDraft(session, name, request.edit), request.table, request.view_as)


@router.post("/databases/{database}/preview")
def preview_settings(database: PathName, request: PreviewRequest, session: TheSession) -> Preview:
    """What a reader would get of a table, in a share of the whole database that has just these settings."""
    session.mounts.require(database)
    edit = ShareEdit(database=database, version=None, include_pattern=None, tables=[request.table])
    return _preview(ShareDraft(session, new_id(), edit), request.table, request.view_as)


def _preview(draft: ShareDraft, table: TableName, reader: Account | None) -> Preview:
    session, source, key = draft.session, draft.source, key_of(table.schema_name, table.table_name)
    for relation, settings in (each for each in draft.edit.tables if key_of(each[0].schema, each[0].name) == key):
        with session.as_statement() as caller:
            if faults := previews.settings_faults(caller, source.database_id, draft.edit, relation, settings):
                return Preview(faults=Faults(**asdict(faults)))
    checked = draft.checked()
    policy, snapshot = checked.policy, checked.snapshot_file
    with session.as_statement() as caller:
        outline = previews.outline(caller, source.database_id, snapshot, policy).get(key)
    if outline and outline.hidden:
        reason = "the selection leaves it out" if outline.cause == "pattern" else outline.hidden
        return Preview(hidden=reason, is_of_snapshot=bool(snapshot))
    if not outline and key not in {key_of(view.schema, view.name) for view in policy.secure_views}:
        find_relation(session.definitions(source.name)[1], table.schema_name, table.table_name)
        return Preview(hidden="it is newer than the snapshot, until you publish again", is_of_snapshot=True)
    with previews.mounted(caller, source, policy, snapshot, reader.grantee if reader else None) as name:
        shared = quote_identifier(name, table.schema_name, table.table_name)
        try:
            # The hashes need every value, so a mask that fails on any row fails here as it would for the reader.
            session.records(f"SELECT count(*), max(hash(COLUMNS(*))) FROM {shared}")
            [[row_count, *_]] = session.client.result.rows
            sample = session.first_rows(shared)
        except StatementError as error:
            if previews.is_passing(error):
                raise
            return Preview(faults=Faults(table=f"Readers would get an error: {error.detail or error.message}"))
    with previews.mounted(caller, source, Policy(), snapshot, None) as name:
        all_rows = _count(session, quote_identifier(name, table.schema_name, table.table_name))
    return Preview(source_row_count=all_rows, shared_row_count=row_count, sample=sample, is_of_snapshot=bool(snapshot))


def _count(session: ApiSession, relation: str) -> int | None:
    try:
        return int(session.value(f"SELECT count(*) FROM {relation}"))
    except StatementError as error:
        if previews.is_passing(error):
            raise
        return None


def _fault(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except StatementError as error:
        return " ".join(filter(None, (f"{error.message}.", error.hint)))
    return None


def _match(pattern: str, definitions: Definitions, may_match_nothing: bool) -> PatternMatch:
    found = find_matches(pattern, definitions)
    is_doubtful = not (found.relations or may_match_nothing)
    return PatternMatch(
        pattern=pattern,
        error=_fault(lambda: IncludePattern((pattern,)).validate(Definitions(definitions.schemas)))
        if is_doubtful
        else None,
        count=len(found.relations),
        whole_schema=found.whole_schema,
        is_literal=found.is_literal,
        tables=[] if found.whole_schema else [name_as_pattern(r.schema, r.name) for r in found.relations],
    )
