"""Finds the SQL that a statement hands to an engine. However it is wrapped, it takes the same path from there."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from catalog.errors import SqlState, StatementError
from catalog.records import new_id
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions, key_of
from policy.sql.quoting import quote_identifier
from policy.sql.tokenizer import StatementText, TokenKind, split_statements
from policy.statements.copying import CopyTable, CopyToStdout
from policy.statements.cursors import Declare, Execute
from policy.statements.databases import ShowDatabases
from policy.statements.parse import Statement, parse_statement
from policy.statements.session import Explain, ShowAllTables, ShowSchemas, ShowTables
from policy.statements.settings import Show
from policy.statements.sql import Sql
from server.base.settings import Settings
from server.commands.dispatch import commits_by_itself, is_command
from server.ipc.requests import Explanation
from server.ipc.values import Mount
from server.query.access.mounts import NO_DATABASE, Mounts
from server.query.variable_values import schemas_in
from server.query.variables import Variables
from server.session import show
from server.session.portals import Portals, Prepared, with_offset
from server.session.set_config import SetConfig
from server.session.signals import Signal

_MAY_LIST = re.compile("show|share|source", re.IGNORECASE)
_LISTING_START = re.compile(r"SHOW( \w+)?|LIST SHARES|CHECK (SHARE|UPDATE)|DESC(RIBE)? (SHARE|SOURCE)", re.IGNORECASE)
# Each listing is made before the statement starts, and may take an engine seconds.
_MAX_LISTINGS = 20


@dataclass(frozen=True)
class EngineSql:
    text: StatementText
    is_query: bool
    offset: int | None
    """Where the text starts in the statement that the client sent, or None if the server wrote it."""
    explanation: Explanation | None = None
    listings: Mapping[str, object] = field(default_factory=dict)
    """The statement whose rows each of these temporary tables must have, while the text runs."""


@dataclass(frozen=True)
class Unwrapper:
    mounts: Mounts
    variables: Variables
    portals: Portals
    settings: Settings
    read_definitions: Callable[[Mount], Definitions]

    def meant_by(self, prepared: Prepared) -> Statement | SetConfig | Signal | None:
        """`SHOW a.b` describes a table, unless the session has a setting of that name."""
        statement = prepared.statement
        if isinstance(statement, Sql) and statement.statement.text[:4].upper() == "SHOW":
            name = "".join(token.value for token in statement.statement.tokens[1:])
            return Show(name) if name in self.variables else statement
        return statement

    def nulls_of(self, types: Sequence[str]) -> EngineSql:
        return self._made(f"SELECT {', '.join(f'CAST(NULL AS {kind})' for kind in types)}")

    def find(self, statement: Statement | SetConfig | Signal | None) -> EngineSql | None:
        match statement:
            case Sql(text, is_query):
                return (self._with_listings(text) if is_query else None) or EngineSql(text, is_query, 0)
            case Signal(query=query):
                return self._made(query)
            case Explain(inner, analyze, explain_format):
                found = self._inner(inner, "EXPLAIN")
                return replace(found, explanation=Explanation(analyze, _is_json(explain_format)))
            case Declare(query=inner) | CopyToStdout(source=StatementText() as inner):
                state = SqlState.SYNTAX_ERROR if isinstance(statement, Declare) else SqlState.FEATURE_NOT_SUPPORTED
                found = self._inner(inner, "a cursor or COPY", state)
                if not found.is_query:
                    raise StatementError(state, "a cursor or COPY … TO STDOUT takes a query")
                return found
            case CopyToStdout(source=CopyTable(name, columns)):
                select_list = ", ".join(map(quote_identifier, columns)) or "*"
                return self._made(f"SELECT {select_list} FROM {quote_identifier(*name)}")
            case Execute(name, arguments):
                return self._with_arguments(name, arguments)
            case Show(str(name)) if name not in self.variables and "." not in name and self.mounts.current:
                return self._made(f"DESCRIBE {quote_identifier(name)}")
        listing = self._listing(statement)
        return self._made(listing) if listing else None

    def _listing(self, statement: Statement | SetConfig | Signal | None) -> str | None:
        match statement:
            case ShowDatabases():
                return show.show_databases_sql()
            case ShowSchemas():
                return show.show_schemas_sql()
            case ShowAllTables():
                return show.show_all_tables_sql()
            case ShowTables(source):
                current = self.mounts.current or NO_DATABASE
                if not source:
                    schemas = (*schemas_in(self.variables["search_path"]), DEFAULT_SCHEMA)
                    return show.show_tables_sql(current, schemas, with_temporary=True)
                if len(source) == 1 and not self.mounts.find(source[0]):
                    return show.show_tables_sql(current, source)
                return show.show_tables_sql(self.mounts.require(source[0]).name, source[1:] or (DEFAULT_SCHEMA,))
        return None

    def _with_listings(self, text: StatementText) -> EngineSql | None:
        """Returns the text with a query in place of each subquery such as `(SHOW TABLES)`, or None if it has none."""
        if not _MAY_LIST.search(text.text):
            return None
        listings: dict[str, object] = {}
        tokens, parts, at, growth = text.tokens, [], 0, 0
        brackets = [index for index, t in enumerate(tokens) if t.kind is TokenKind.SYMBOL and t.value in ("(", ")")]
        for opening, closing in pairwise(brackets):
            first = tokens[opening + 1]
            is_innermost = (tokens[opening].value, tokens[closing].value) == ("(", ")")
            words = [t.value for t in tokens[opening + 1 : opening + 3] if t.kind is TokenKind.WORD]
            is_listing = is_innermost and first.kind is TokenKind.WORD and _LISTING_START.fullmatch(" ".join(words))
            try:
                statement = parse_statement(text.part(opening + 1, closing)) if is_listing else None
            except StatementError as error:
                raise with_offset(error, text.offset + first.start) from None
            is_of_table = closing == opening + 3 and is_command(statement) and self._has_relation(words[-1])
            listing = self._listing(statement) or (None if is_of_table else _from_table(statement, listings))
            if listing:
                parts += [text.text[at : first.start], listing]
                at, growth = tokens[closing].start, growth + len(listing)
            if growth > self.settings.max_statement_bytes or len(listings) > _MAX_LISTINGS:
                raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, "the statement has too many SHOW subqueries")
        return replace(self._made("".join([*parts, text.text[at:]])), listings=listings) if parts else None

    def _has_relation(self, name: str) -> bool:
        """As a subquery, DuckDB's `SHOW users` describes the table of that name, if the chosen database has one."""
        mount, schemas = self.mounts.find(self.mounts.current), schemas_in(self.variables["search_path"])
        relations = self.read_definitions(mount).relations_by_key if mount else {}
        return any(key_of(schema, name) in relations for schema in (*schemas, DEFAULT_SCHEMA))

    def _inner(self, text: StatementText, holder: str, state: SqlState = SqlState.FEATURE_NOT_SUPPORTED) -> EngineSql:
        statement, listings = parse_statement(text), dict[str, object]()
        if listing := _from_table(statement, listings):
            return replace(self._made(listing), listings=listings)
        found = self.find(statement) if isinstance(statement, Sql | Execute | ShowTables) else None
        if found is None:
            raise StatementError(state, f"{holder} cannot take this statement")
        return replace(found, offset=None if found.offset is None else text.offset)

    def _with_arguments(self, name: str, arguments: tuple[str, ...]) -> EngineSql:
        prepared = self.portals.statement(name)
        if not isinstance(prepared.statement, Sql):
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, f'EXECUTE cannot run prepared statement "{name}"')
        if len(arguments) != len(prepared.parameter_oids):
            raise StatementError(SqlState.SYNTAX_ERROR, f'wrong number of parameters for prepared statement "{name}"')
        values = [
            f"CAST({argument} AS {kind})" for argument, kind in zip(arguments, prepared.parameter_types, strict=False)
        ]
        values += [f"({argument})" for argument in arguments[len(values) :]]
        source, parts, at = prepared.statement.statement, [], 0
        for token in source.tokens:
            if token.kind is TokenKind.PARAMETER and token.value[1:].isdecimal() and int(token.value[1:]):
                parts += [source.text[at : token.start], values[int(token.value[1:]) - 1]]
                at = token.end
        if sum(map(len, parts)) + len(source.text) - at > self.settings.max_statement_bytes:
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, "the statement is too long with its arguments in it")
        made = self._made("".join([*parts, source.text[at:]]), prepared.statement.is_query)
        return (self._with_listings(made.text) if made.is_query else None) or made

    def _made(self, sql: str, is_query: bool = True) -> EngineSql:
        texts = split_statements(sql, self.settings.max_nesting_depth, self.settings.max_statement_tokens)
        return EngineSql(texts[0], is_query, None)


def _from_table(statement: object, listings: dict[str, object]) -> str | None:
    """If the statement is a listing that the server makes itself, adds it to `listings` and returns a query of it."""
    if not is_command(statement) or commits_by_itself(statement):
        return None
    name = f"listing {new_id()}"
    listings[name] = statement
    return f"FROM {quote_identifier(name)}"


def _is_json(explain_format: str | None) -> bool:
    if explain_format not in (None, "text", "json"):
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, f'EXPLAIN format "{explain_format}" is not supported')
    return explain_format == "json"
