"""Translates a statement for one session, finds its names, and remembers both.

A translation depends on what the translator asked about the session, above all the types of the columns that the user
sees. It is kept with those questions and their answers, and is used again only while they are answered alike.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import cast

from catalog.errors import StatementError
from policy.postgres.oid_literals import with_oids, with_stand_ins
from policy.postgres.surroundings import Surroundings
from policy.rewrite.analyze import read_references
from policy.rewrite.references import References
from policy.sql.definitions import Column, Definitions
from policy.sql.quoting import fold
from policy.sql.search_path import SearchPath
from server.engine.duck.connection import TEMP
from server.engine.routing import is_private, system_name
from server.engine.statement_context import StatementContext
from server.engine.syntax import find_syntax_error
from server.ipc.requests import BoundValue, Query
from server.pgtypes.parameters import declared_type, decode_parameter

# A statement is kept in this many translations, such as one for each number of places in a parameter.
_MAX_VARIANTS = 4
_NUMERIC_OID, _NUMERIC_ARRAY_OID = 1700, 1231

_Asked = tuple[tuple[str, Hashable, object], ...]
"""Each question is the name of a method of `Surroundings`, its argument and its answer."""


@dataclass(frozen=True)
class _Answers(Surroundings):
    query: Query
    context: StatementContext

    def columns(self, path: tuple[str, ...]) -> tuple[Column, ...] | None:
        context = self.context
        if temporary := context.temporary(path):
            return temporary.columns
        if is_private(path, context):
            search, defined = SearchPath({TEMP}), context.temporary_definitions()[1]
        elif (mount := context.locate(path)) and not system_name(path, context):
            search, defined = context.search_path_in(mount), context.read_definitions(mount)[1]
        else:
            return None
        relation = search.find(defined.relations_by_key, path)
        return relation.columns or None if relation else None

    def lacks_schema(self, path: tuple[str, ...]) -> bool:
        mount = self.context.locate((*path, ""))
        if mount is None or (len(path) == 1 and self.context.mount(path[0])):
            return False
        return fold(path[-1]) not in self.context.read_definitions(mount)[1].schemas_by_name

    def has_sequence(self, path: tuple[str, ...]) -> bool:
        mount = self.context.locate(path)
        places = [
            self.context.temporary_definitions()[1],
            *([self.context.read_definitions(mount)[1]] if mount else []),
        ]
        return any(fold(sequence.name) == fold(path[-1]) for defined in places for sequence in defined.sequences)

    def defined(self, names: frozenset[str]) -> frozenset[str]:
        context, places = self.context, list[tuple[SearchPath, Definitions]]()
        if context.current:
            places.append((context.search_path_in(context.current), context.read_definitions(context.current)[1]))
        if context.connections.has_temporary_objects:
            places.append((SearchPath({TEMP}), context.connections.temporary_definitions()[1]))
        groups = [(path, group) for path, each in places for group in (each.macros_by_key, each.types_by_key) if group]
        return frozenset(
            name
            for name in names
            if context.temporary([name], is_macro=True) or any(path.find(group, (name,)) for path, group in groups)
        )

    def setting(self, name: str) -> str | None:
        return self.context.session.time_zone if name == "TimeZone" else self.context.settings.get(name)

    def parameter_type(self, number: int) -> str | None:
        oids = self.query.parameter_oids
        return declared_type(oids[number - 1]) if 0 < number <= len(oids) else None

    def parameter_digits(self, parameter: tuple[int, bool]) -> str | None:
        sent, oid = self._sent(parameter[0]), _NUMERIC_ARRAY_OID if parameter[1] else _NUMERIC_OID
        found = decode_parameter(sent.data, sent.binary, oid, None).type if sent else None
        return found if found and found.startswith("DECIMAL(") else None

    def parameter_text(self, number: int) -> str | None:
        sent = self._sent(number)
        return str(decode_parameter(sent.data, False, 0, None).value) if sent else None

    def _sent(self, number: int) -> BoundValue | None:
        """Returns None before Bind, for NULL, and for an INSERT that runs with many values."""
        values = () if self.query.rows else self.query.values or ()
        return values[number - 1] if 0 < number <= len(values) and values[number - 1].data is not None else None


class _Recording:
    """Passes the translator's questions on, and notes each with its answer."""

    def __init__(self, answers: _Answers) -> None:
        self._answers, self.asked = answers, dict[tuple[str, Hashable], object]()

    def __getattr__(self, question: str) -> Callable[[Hashable], object]:
        def ask(subject: Hashable) -> object:
            if (question, subject) not in self.asked:
                stoppable = self._answers.context.connections.stoppable
                self.asked[question, subject] = stoppable.pause_for(lambda: getattr(self._answers, question)(subject))
            return self.asked[question, subject]

        return ask


@dataclass(frozen=True)
class Translated:
    references: References
    asked: _Asked

    def holds(self, answers: _Answers, only: str = "") -> bool:
        asked = (each for each in self.asked if only in ("", each[0]))
        return all(getattr(answers, question)(subject) == answer for question, subject, answer in asked)

    def has_same_columns(self, query: Query, new_context: StatementContext) -> bool:
        """Ask once the statement's data is pinned, since a commit may have changed a column's type meanwhile."""
        return self.holds(_Answers(query, new_context), only="columns")


def visible_columns(path: tuple[str, ...], context: StatementContext) -> tuple[Column, ...] | None:
    return _Answers(Query("", is_query=True), context).columns(path)


def translated_statement(query: Query, context: StatementContext) -> Translated:
    try:
        return _translated(query.sql, _Answers(query, context))
    except StatementError as error:
        # Most statements that the translator cannot read are mistyped, and DuckDB says better where.
        mistyped = find_syntax_error([query.sql], context) if error.code == "not translated" else None
        raise mistyped[1] if mistyped else error from None


def _translated(sql: str, answers: _Answers) -> Translated:
    context = answers.context
    session, cache = context.session, context.engine.translations
    key = (session.user_id, session.postgres_dialect)
    variants = cast(tuple[Translated, ...], cache.get(key, sql) or ())
    if known := next((variant for variant in variants if variant.holds(answers)), None):
        has_other_literals = known.references.literals and known.references.sql != sql
        return replace(known, references=replace(known.references, sql=sql)) if has_other_literals else known
    outline, oids = with_stand_ins(sql)
    if oids:
        found = _translated(outline, answers)
        references, asked = replace(found.references, sql=with_oids(found.references.sql, oids)), found.asked
    else:
        recording = _Recording(answers)
        arguments = (sql, session.postgres_dialect, context.config.max_tokens, cast(Surroundings, recording))
        references = context.connections.stoppable.run(lambda: read_references(*arguments))
        asked = tuple((question, subject, answer) for (question, subject), answer in recording.asked.items())
    if references.sql != sql or session.postgres_dialect:  # A translation may depend on a literal.
        references = replace(references, literals=frozenset())
    translated = Translated(references, asked)
    # A variant that is kept for the statement's shape also serves other literals, so it stays alone.
    others = (variant for variant in variants if not (variant.references.literals or references.literals))
    cache.put(key, sql, (translated, *others)[:_MAX_VARIANTS], references.literals)
    return translated
