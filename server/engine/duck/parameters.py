"""The types and values of a statement's parameters."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from catalog.errors import SqlState, StatementError
from policy.rewrite.references import References
from server.engine.duck.connection import Connection
from server.engine.duck.parameter_types import infer_types, sample_of
from server.engine.pg_catalog.column_types import system_query_type
from server.engine.stoppable import Stoppable
from server.ipc.requests import Query
from server.pgtypes.parameters import declared_type, decode_parameter, has_several_dimensions

Casts = Mapping[int, str]

# Such text means the same to DuckDB as to PostgreSQL in any type. `12.504` does not: DuckDB rounds it to the column.
# Nor does what may be a date that only PostgreSQL reads, such as `20240105` or `Jan 5 2024`.
_PLAIN_TEXT = re.compile(
    rb"|(?![12]\d{3}[01]\d[0-3]\d$)-?\d+|\d{4}-\d\d-\d\d|(?!P[-\dT]|[A-Za-z]{3,9}[-,/ ].*\d)[A-Za-z].*", re.DOTALL
)
_COMPARED = re.compile(r"[=<>]\s*$")
_OPERATOR = re.compile(r"\s*[-+*/%^&|<>]")


@dataclass(frozen=True)
class Arguments:
    """A statement's parameters, ready to run: the inferred types, the cast that each needs, and the values."""

    inferred: tuple[str | None, ...]
    casts: Casts
    values: Mapping[str, object]


def bind_arguments(
    query: Query,
    references: References,
    to_infer_from: Callable[[Casts], tuple[Connection, str]],
    stoppable: Stoppable,
) -> Arguments:
    """`to_infer_from` gives the text with each of the given parameters cast, and a connection on which it binds."""
    used = {number for number, _ in references.parameters}
    if not used and not query.parameter_oids:
        return Arguments((), {}, {})
    count = len(query.parameter_oids)
    if beyond := [number for number in used if not 0 < number <= count]:
        raise StatementError(SqlState.UNDEFINED_PARAMETER, f"there is no parameter ${min(beyond)}")
    declared = {n: kind for n, oid in enumerate(query.parameter_oids, 1) if (kind := declared_type(oid))}
    inferred = query.inferred_types
    for number, value in enumerate(query.values or (), 1):
        # Such an array is no value of its declared type to DuckDB, so its place must say whether it fits.
        if declared.get(number, "").endswith("[]") and has_several_dimensions(value.data, value.binary):
            del declared[number]
            inferred = None
    if inferred is None:
        needs_types = _needs_types(query, references, declared)
        found = infer_types(*to_infer_from(declared), used - declared.keys()) if needs_types else {}
        if references.is_system_query:
            found = {number: system_query_type(kind) for number, kind in found.items()}
        inferred = tuple(found.get(number) for number in range(1, count + 1))
    return stoppable.run(partial(decode_arguments, query, used, inferred))


def decode_arguments(query: Query, used: Iterable[int], inferred: tuple[str | None, ...]) -> Arguments:
    casts, values = {}, {}
    for number in used:
        sent = query.values[number - 1] if query.values is not None else None
        oid, wanted = query.parameter_oids[number - 1], inferred[number - 1]
        parameter = decode_parameter(sent.data if sent else None, bool(sent and sent.binary), oid, wanted)
        values[str(number)] = parameter.value if sent else sample_of(parameter.type)
        if parameter.type:
            casts[number] = parameter.type
    return Arguments(inferred, casts, values)


def _needs_types(query: Query, references: References, declared: Casts) -> bool:
    """Whether types must be inferred, which costs a bind. In a comparison or a cast, DuckDB converts text by itself."""
    if query.values is None:
        return len(declared) < len(query.parameter_oids)
    sql = references.sql
    for number, (start, end) in references.parameters:
        value = query.values[number - 1]
        if number not in declared:
            is_compared = _COMPARED.search(sql, max(start - 16, 0), start) and not _OPERATOR.match(sql, end)
            is_plain_text = not value.binary and _PLAIN_TEXT.fullmatch(value.data or b"")
            if not (is_plain_text and (is_compared or sql.startswith("::", end))):
                return True
    return False
