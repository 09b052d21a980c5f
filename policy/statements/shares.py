"""Statements about shares, their policies and their grants."""

from dataclasses import dataclass, field, replace
from typing import get_args

from catalog.records import Access, Rule, Update, Visibility
from policy.enforce.patterns import parse_include_pattern
from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.tokenizer import BLANKS, TokenKind
from policy.statements.accounts import Grantee, read_grantee
from policy.statements.rules import read_rule
from policy.statements.token_reader import TokenReader

_CREATE_VERBS = ("CREATE SHARE", "CREATE OR REPLACE SHARE", "CREATE OR ALTER SHARE")
_PATTERN_OPTIONS = ("INCLUDE_PATTERN", "EXCLUDE_PATTERN")


@dataclass(frozen=True)
class SecureViewClause:
    schema: str  # The schema is `main` if none was written.
    name: str
    replaces: bool
    body: str  # The source text between the parentheses, trimmed and not yet checked. It may end in a `--` comment.


@dataclass(frozen=True)
class CreateShare:
    """None stands for what was not written."""

    name: str | None = None
    database: str | None = None
    or_replace: bool = False
    if_not_exists: bool = False
    access: Access | None = None
    visibility: Visibility | None = None
    update: Update | None = None
    include_pattern: tuple[str, ...] | None = None
    """The patterns are in their stored form, but not yet validated against the database."""
    secure_views: tuple[SecureViewClause, ...] = ()
    or_alter: bool = False
    kept_views: tuple[tuple[str, str], ...] = ()
    """The schema and name of each secure view that stays as it is stored."""
    if_version: str | None = None
    """The share's version that the statement was written against. It is empty if there was no such share."""
    exclude_pattern: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class CheckCreateShare:
    """Asks what CHECK SHARE would find after a CREATE SHARE, without running it."""

    creation: CreateShare


@dataclass(frozen=True)
class SetIncludePattern:
    patterns: tuple[str, ...] | None
    """The patterns are in their stored form, but not yet validated against the database. None resets them."""


@dataclass(frozen=True)
class SetExcludePattern:
    patterns: tuple[str, ...]


@dataclass(frozen=True)
class AddRule:
    rule: Rule
    or_replace: bool = False


@dataclass(frozen=True)
class DropRule:
    name: str
    if_exists: bool = False


@dataclass(frozen=True)
class AddSecureView:
    view: SecureViewClause
    or_replace: bool = False


@dataclass(frozen=True)
class DropSecureView:
    schema: str
    name: str
    if_exists: bool = False


Action = SetIncludePattern | SetExcludePattern | AddRule | DropRule | AddSecureView | DropSecureView


@dataclass(frozen=True)
class AlterShare:
    share: str
    actions: tuple[Action, ...]
    if_exists: bool = False


@dataclass(frozen=True)
class UpdateShare:
    share: str


@dataclass(frozen=True)
class DropShare:
    share: str
    if_exists: bool = False


@dataclass(frozen=True)
class ListShares:
    pass


@dataclass(frozen=True)
class DescribeShare:
    """Exactly one of `share` and `url` is given."""

    share: str | None = None
    url: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class GrantRead:
    share: str
    grantees: tuple[Grantee, ...]


@dataclass(frozen=True)
class RevokeRead:
    share: str
    grantees: tuple[Grantee, ...]


@dataclass(frozen=True)
class ShowGrants:
    share: str
    owner: str | None = None


@dataclass(frozen=True)
class ShowSecureViews:
    share: str
    owner: str | None = None


@dataclass(frozen=True)
class RotateUrl:
    share: str
    if_exists: bool = False


@dataclass(frozen=True)
class ShowCreateShare:
    share: str
    owner: str | None = None


@dataclass(frozen=True)
class ShowVersion:
    share: str


@dataclass(frozen=True)
class CheckShare:
    share: str
    as_if_updated: bool = False
    """Whether a manual share is checked on the live database, as UPDATE SHARE would leave it."""


@dataclass(frozen=True)
class ShowRules:
    share: str
    owner: str | None = None


@dataclass(frozen=True)
class ShowExposure:
    share: str


@dataclass(frozen=True)
class ShowMacros:
    share: str
    owner: str | None = None


@dataclass(frozen=True)
class ShowReaders:
    share: str
    owner: str | None = None
    table: tuple[str, str] | None = None
    as_of: str | None = None


@dataclass(frozen=True)
class ShowAllShares:
    pass


ShareStatement = (
    CreateShare
    | AlterShare
    | UpdateShare
    | DropShare
    | ListShares
    | DescribeShare
    | GrantRead
    | RevokeRead
    | ShowGrants
    | ShowSecureViews
    | ShowRules
    | RotateUrl
    | ShowCreateShare
    | ShowVersion
    | CheckShare
    | CheckCreateShare
    | ShowExposure
    | ShowMacros
    | ShowReaders
    | ShowAllShares
)


def parse_share_statement(reader: TokenReader) -> ShareStatement | None:
    if verb := reader.accept_any(*_CREATE_VERBS):
        return _create(reader, verb)
    if reader.accept("CHECK", "SHARE"):
        return CheckShare(_share(reader))
    if reader.accept("CHECK", "UPDATE"):
        reader.expect("SHARE")
        return CheckShare(_share(reader), as_if_updated=True)
    if reader.at("CHECK", "CREATE"):
        reader.expect("CHECK")
        if verb := reader.accept_any(*_CREATE_VERBS):
            return CheckCreateShare(_create(reader, verb))
        raise reader.expected("CREATE SHARE")
    if reader.accept("ALTER", "SHARE"):
        return _alter(reader)
    if reader.accept("DROP", "SHARE"):
        if_exists = reader.accept("IF", "EXISTS")
        return DropShare(_share(reader), if_exists)
    if reader.at("UPDATE", "SHARE") and not _updates_table(reader):
        reader.expect("UPDATE", "SHARE")
        return UpdateShare(_share(reader))
    if reader.accept("LIST"):
        reader.expect("SHARES")
        return ListShares()
    if verb := reader.accept_any("GRANT", "REVOKE"):
        return _grant(reader, verb)
    if reader.at_end(2) or reader.at(".", ahead=2):
        return None  # `DESCRIBE share` and `SHOW grants.t` are about tables.
    if reader.accept_any("DESCRIBE SHARE", "DESC SHARE"):
        if reader.at_kind(TokenKind.STRING):
            return DescribeShare(url=reader.string("a share's URL"))
        return DescribeShare(_share(reader))
    if reader.accept("SHOW", "GRANTS"):
        reader.expect("ON", "SHARE")
        return ShowGrants(*_share_and_owner(reader))
    if reader.accept("SHOW", "CREATE", "SHARE"):
        return ShowCreateShare(*_share_and_owner(reader))
    if reader.accept("SHOW", "VERSION", "ON"):
        reader.expect("SHARE")
        return ShowVersion(_share(reader))
    if reader.accept("SHOW", "EXPOSURE"):
        reader.expect("ON", "SHARE")
        return ShowExposure(_share(reader))
    if reader.accept("SHOW", "ALL", "SHARES"):
        return ShowAllShares()
    if reader.accept("SHOW", "READERS"):
        return _show_readers(reader)
    if reader.accept("SHOW", "MACROS"):
        reader.expect("ON", "SHARE")
        return ShowMacros(*_share_and_owner(reader))
    if reader.accept("SHOW", "RULES"):
        reader.expect("ON", "SHARE")
        return ShowRules(*_share_and_owner(reader))
    if reader.accept("SHOW", "SECURE"):
        reader.expect("VIEWS", "ON", "SHARE")
        return ShowSecureViews(*_share_and_owner(reader))
    return None


def _share(reader: TokenReader) -> str:
    return reader.name("a share name")


def _share_and_owner(reader: TokenReader) -> tuple[str, str | None]:
    *owner, share = reader.qualified_name("a share name", 2)
    return share, owner[0] if owner else None


def _show_readers(reader: TokenReader) -> ShowReaders:
    reader.expect("ON", "SHARE")
    name = _share_and_owner(reader)
    path = (DEFAULT_SCHEMA, *reader.qualified_name("a table name", 2)) if reader.accept("FOR", "TABLE") else None
    as_of = reader.string("a timestamp") if reader.accept("AS", "OF") else None
    return ShowReaders(*name, (path[-2], path[-1]) if path else None, as_of)


def _updates_table(reader: TokenReader) -> bool:
    """Returns whether `UPDATE share` goes on as an update of a table of that name, with or without an alias."""
    return not reader.at_end(3) and (reader.keyword(2) in ("SET", "AS", ".") or reader.at("SET", ahead=3))


def _grant(reader: TokenReader, verb: str) -> GrantRead | RevokeRead:
    if not reader.accept("READ"):
        raise reader.expected("READ ON SHARE or ROLE")
    reader.expect("ON", "SHARE")
    share = _share(reader)
    reader.expect("TO" if verb == "GRANT" else "FROM")
    grantees = reader.comma_list(lambda: read_grantee(reader))
    return GrantRead(share, grantees) if verb == "GRANT" else RevokeRead(share, grantees)


def _create(reader: TokenReader, verb: str) -> CreateShare:
    or_replace, or_alter = "REPLACE" in verb, "ALTER" in verb
    if or_alter and reader.at("IF", "NOT", "EXISTS"):
        raise reader.error("OR ALTER and IF NOT EXISTS cannot be used together")
    if_not_exists = reader.if_not_exists(or_replace)
    name = None if reader.at_end() or reader.keyword() in ("FROM", "WITH", "(") else _share(reader)
    database = reader.name("a database name") if reader.accept("FROM") else None
    access: Access | None = None
    visibility: Visibility | None = None
    update: Update | None = None
    pattern = version = None
    views: list[SecureViewClause] = []
    kept: list[tuple[str, str]] = []
    excluded: tuple[str, ...] = ()
    rules: list[Rule] = []
    seen: set[str] = set()

    def option() -> None:
        nonlocal access, visibility, update, pattern, excluded, version
        word = reader.choose("ACCESS", "VISIBILITY", "UPDATE", *_PATTERN_OPTIONS, *["IF_VERSION"] * or_alter)
        reader.once(seen, word)
        if word == "ACCESS":
            access = reader.choose(*get_args(Access))
        elif word == "VISIBILITY":
            visibility = reader.choose(*get_args(Visibility))
        elif word == "UPDATE":
            update = reader.choose(*get_args(Update))
        elif word == "IF_VERSION":
            version = reader.string("a version")
        elif word == "EXCLUDE_PATTERN":
            excluded = _pattern(reader, word)
        else:
            pattern = _pattern(reader, word)

    def clause() -> None:
        if reader.at("RULE"):
            rules.append(read_rule(reader))
        elif or_alter and reader.accept("KEEP"):
            reader.expect("SECURE", "VIEW")
            kept.append(_view_name(reader))
        else:
            views.append(_secure_view(reader))

    if reader.at("("):
        reader.bracketed_list(option)
    if reader.accept("WITH"):
        reader.comma_list(clause)
    options = (access, visibility, update, pattern)
    share = CreateShare(name, database, or_replace, if_not_exists, *options, tuple(views), or_alter, tuple(kept))
    return replace(share, if_version=version, exclude_pattern=excluded, rules=tuple(rules))


def _pattern(reader: TokenReader, option: str) -> tuple[str, ...]:
    return parse_include_pattern(reader.string("a list of patterns"), option)


def _alter(reader: TokenReader) -> AlterShare | RotateUrl:
    if_exists = reader.accept("IF", "EXISTS")
    share = _share(reader)
    if reader.accept("ROTATE"):
        reader.expect("URL")
        return RotateUrl(share, if_exists)
    actions: list[Action] = []
    seen: set[str] = set()

    def action() -> None:
        position = reader.position
        if actions and isinstance(last := actions[-1], DropRule) and (reader.at_end(1) or reader.at(",", ahead=1)):
            actions.append(DropRule(reader.name("a rule's name"), last.if_exists))  # As in `DROP RULE a, b`.
        else:
            actions.append(_action(reader, seen))
        kinds = set(map(type, actions))
        if SetIncludePattern in kinds and kinds & {AddSecureView, DropSecureView}:
            message = "ALTER SHARE cannot change the include pattern and the secure views in one statement"
            raise replace(reader.error(message, hint="Use a separate ALTER SHARE for each."), position=position)

    reader.comma_list(action)
    return AlterShare(share, tuple(actions), if_exists)


def _action(reader: TokenReader, seen: set[str]) -> Action:
    verb = reader.choose("ADD", "DROP", "SET", "RESET")
    if verb == "ADD":
        or_replace = reader.accept("OR", "REPLACE")
        if reader.at("RULE"):
            return AddRule(read_rule(reader), or_replace)
        return AddSecureView(_secure_view(reader), or_replace)
    if verb == "DROP":
        is_rule, if_exists = reader.choose("SECURE VIEW", "RULE") == "RULE", reader.accept("IF", "EXISTS")
        if is_rule:
            return DropRule(reader.name("a rule's name"), if_exists)
        return DropSecureView(*_view_name(reader), if_exists)
    option = reader.choose(*_PATTERN_OPTIONS)
    reader.once(seen, option)
    patterns = _pattern(reader, option) if verb == "SET" else None
    return SetIncludePattern(patterns) if option == "INCLUDE_PATTERN" else SetExcludePattern(patterns or ())


def _view_name(reader: TokenReader) -> tuple[str, str]:
    *schema, name = reader.qualified_name("a secure view's name", max_parts=2)
    if reader.at("."):
        raise reader.error("a secure view's name has at most two parts: [schema.]name")
    return schema[0] if schema else DEFAULT_SCHEMA, name


def _secure_view(reader: TokenReader) -> SecureViewClause:
    if not reader.at("SECURE"):
        raise reader.expected("SECURE VIEW or RULE")
    reader.expect("SECURE", "VIEW")
    replaces = not reader.at("AS", ahead=1) and reader.accept_before_name("REPLACES")
    schema, name = _view_name(reader)
    reader.expect("AS")
    if reader.at("("):
        body = reader.bracketed_source("a SELECT").strip(BLANKS)
        if reader.keyword() not in ("UNION", "INTERSECT", "EXCEPT"):
            return SecureViewClause(schema, name, replaces, body)
    raise reader.error("The body of a SECURE VIEW is written in parentheses: AS (SELECT ...)")
