"""The types and values of a statement's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from policy.references import References
from policy.tokens import TokenKind
from server.browse.column_types import catalog_query_type
from server.engine.connection import Connection
from server.engine.definitions_reader import tokens_of
from server.engine.messages import Query
from server.types.parameters import declared_type, decode_parameter

Casts = Mapping[int, str]

# Each probe binds the statement again. Past this many, what is still unknown is taken for text.
_MAX_PROBES = 64


@dataclass(frozen=True)
class Arguments:
    inferred: tuple[str | None, ...]
    casts: Casts
    values: Mapping[str, object]


def bind_arguments(
    query: Query, references: References, connection: Connection, sql_with: Callable[[Casts], str]
) -> Arguments:
    """`sql_with` gives the checked text, with each of the given parameters cast. Before Bind, each value is NULL."""
    used = {number for number, _ in references.parameters}
    if not used and not query.parameter_oids:
        return Arguments((), {}, {})
    count = len(query.parameter_oids)
    if beyond := [number for number in used if not 0 < number <= count]:
        raise StatementError(SqlState.UNDEFINED_PARAMETER, f"there is no parameter ${min(beyond)}")
    declared = {n: kind for n, oid in enumerate(query.parameter_oids, 1) if (kind := declared_type(oid))}
    inferred = query.inferred_types
    if inferred is None:
        found = _infer(connection, sql_with(declared), used - declared.keys()) if _needs_types(query, declared) else {}
        if references.is_catalog_query:
            found = {number: catalog_query_type(kind) for number, kind in found.items()}
        inferred = tuple(found.get(number) for number in range(1, count + 1))
    casts, values = {}, {}
    for number in used:
        sent = query.values[number - 1] if query.values is not None else None
        oid, wanted = query.parameter_oids[number - 1], inferred[number - 1]
        parameter = decode_parameter(sent.data if sent else None, bool(sent and sent.binary), oid, wanted)
        values[str(number)] = parameter.value
        if parameter.type:
            casts[number] = parameter.type
    return Arguments(inferred, casts, values)


def _needs_types(query: Query, declared: Casts) -> bool:
    """DuckDB reads plain text as whatever type is wanted. PostgreSQL's arrays and bytea are spelled otherwise."""
    if query.values is None:
        return len(declared) < len(query.parameter_oids)
    untyped = (value for number, value in enumerate(query.values, 1) if number not in declared and value.data)
    return any(value.binary or (value.data or b"").startswith((b"{", b"\\x")) for value in untyped)


def _infer(connection: Connection, sql: str, wanted: set[int]) -> dict[int, str]:
    bound = connection.bind(sql).parameter_types
    found = {number: kind for number in wanted if (kind := bound.get(str(number)))}
    # One parameter that DuckDB cannot place leaves others unknown too, so each is tried on its own.
    for number in sorted(wanted - found.keys())[:_MAX_PROBES]:
        if kind := _probe(connection, sql, number):
            found[number] = kind
    return found


def _probe(connection: Connection, sql: str, number: int) -> str | None:
    tokens = tokens_of(sql).tokens
    offset = tokens_of(sql).offset
    name, text, suffix, fallback = f"${number}", sql, "", None
    first = next(index for index, token in enumerate(tokens) if token[:2] == (TokenKind.PARAMETER, name))
    for index in reversed(range(len(tokens))):
        token = tokens[index]
        if token.kind is TokenKind.PARAMETER and index != first:
            text = f"{text[: offset + token.start]}NULL{text[offset + token.end :]}"
        elif index == first - 2 and token.value.upper() in ("ANY", "ALL", "SOME") and tokens[first + 1].value == ")":
            text, suffix = text[: offset + token.start] + text[offset + token.end :], "[]"
        elif (
            abs(index - first) == 2
            and token.kind is TokenKind.NUMBER
            and tokens[(index + first) // 2].value in "+-*/%<>="
        ):
            fallback = "INTEGER" if token.value.isdigit() else "DOUBLE"
    try:
        kind = connection.bind(text).parameter_types.get(str(number))
    except StatementError:
        return fallback
    return kind + suffix if kind else "VARCHAR[]" if suffix else fallback
