"""Infers the types of parameters as PostgreSQL would.

DuckDB gives a type only to a parameter that is cast, or compared with a value. The rest is learned by binding the
statement again, with a constant of some type in a parameter's place. That adds nothing to checked text that could read
data, and a bind that fails leaves a builder's transaction as it was.
"""

import re
from collections.abc import Iterator, Mapping, Set

from catalog.errors import SqlState, StatementError
from policy.sql.tokenizer import TokenKind, tokens_of
from server.engine.duck.connection import Connection, Signature
from server.pgtypes.document_loader import type_sql
from server.pgtypes.duck_type import DuckType, parse_type

# Together these keep the probes of one statement to about a second. What is unknown by then is taken for text.
_MAX_PROBES = 256
_MAX_PROBED_CHARS = 1_000_000

# No operator takes this type, so DuckDB refuses it with an error that names the other operand's type.
_MISFIT = "STRUCT(misfit BOOLEAN)"
_REFUSED_OPERATOR = re.compile(r"No function matches the given name and argument types '([-+*/%]+)(\(.*, .*\))'\.")
_REFUSED_COMPARISON = re.compile(r"Cannot compare values of type (.*) and (?:type )?(.*?) (?:- an explicit|in IN/ANY)")
# An argument of an overloaded function gets the first of these types that binds, in PostgreSQL's order of preference.
_CANDIDATES = ("VARCHAR", "DOUBLE", "BIGINT", "INTEGER", "TIMESTAMP WITH TIME ZONE", "INTERVAL", "VARCHAR[]")
_LITERALS = {"INTEGER_LITERAL": "INTEGER", "STRING_LITERAL": "VARCHAR"}


def infer_types(connection: Connection, sql: str, wanted: Set[int]) -> dict[int, str]:
    bound = connection.bind(sql).parameter_types
    found = {number: kind for number in wanted if (kind := bound.get(str(number)))}
    if len(found) == len(wanted):
        return found
    finder = _TypeFinder(connection, sql, found)
    # The second round is for `$1 < price * $2`, where one type follows from a later one.
    for find in (finder.from_neighbour, finder.from_neighbour, finder.from_candidates):
        for number in sorted(wanted - found.keys()):
            if finder.probes_left > 0 and (kind := find(number)):
                found[number] = kind
    return found


class _TypeFinder:
    def __init__(self, connection: Connection, sql: str, found: Mapping[int, str]) -> None:
        statement = tokens_of(sql)
        self._connection, self._found, self._text, self._tokens = connection, found, statement.text, statement.tokens
        self._numbers = {
            index: int(token.value[1:])
            for index, token in enumerate(self._tokens)
            if token.kind is TokenKind.PARAMETER and token.value[1:].isdecimal()
        }
        self.probes_left = min(_MAX_PROBES, _MAX_PROBED_CHARS // len(sql))

    def from_neighbour(self, number: int) -> str | None:
        return next(filter(None, (self._at(index, number) for index in self._places(number))), None)

    def from_candidates(self, number: int) -> str | None:
        places = list(self._places(number))
        for kind in _CANDIDATES:
            typed = self._bind(dict.fromkeys(places, _stand_in(kind)))
            if isinstance(typed, Signature):
                return self._column_it_joins(typed) or kind if kind == "VARCHAR" else kind
        return None

    def _places(self, number: int) -> Iterator[int]:
        return (index for index, other in self._numbers.items() if other == number)

    def _at(self, index: int, number: int) -> str | None:
        around = [token.value.upper() for token in self._tokens[max(index - 2, 0) : index + 2]]
        is_quantified = around[0] in ("ANY", "ALL", "SOME") and around[1::2] == ["(", ")"]
        alone = self._bind({index: f"${number}"} | ({index - 2: ""} if is_quantified else {}))
        if isinstance(alone, Signature) and (kind := alone.parameter_types.get(str(number))):
            return kind + "[]" * is_quantified
        if is_quantified:
            return "VARCHAR[]"
        refusal = self._bind({index: _stand_in(_MISFIT)})
        return _named_in(refusal) if isinstance(refusal, str) else None

    def _column_it_joins(self, as_text: Signature) -> str | None:
        """Returns the type of the UNION or VALUES column that the parameter is in, which text would turn into text."""
        untyped = self._bind({})
        untyped_columns = untyped.columns if isinstance(untyped, Signature) else None
        pairs = zip(as_text.columns or (), untyped_columns or (), strict=False)
        return next((other.type for column, other in pairs if other.type not in (column.type, '"NULL"')), None)

    def _bind(self, replacements: Mapping[int, str]) -> Signature | str:
        """Binds with these tokens replaced and a stand-in for every other parameter. A failure returns its message."""
        self.probes_left -= 1
        if self.probes_left < 0:
            return ""
        stand_ins = {index: _stand_in(self._found.get(number)) for index, number in self._numbers.items()}
        parts, at = [], 0
        for index, text in sorted({**stand_ins, **replacements}.items()):
            parts += [self._text[at : self._tokens[index].start], f" {text} "]
            at = self._tokens[index].end
        try:
            return self._connection.bind("".join([*parts, self._text[at:]]))
        except StatementError as error:
            if error.sqlstate in (SqlState.QUERY_CANCELED, SqlState.INTERNAL_ERROR):
                raise
            return error.message


def sample_of(kind: str | None) -> int | None:
    """Returns a stand-in for a value that is not bound yet. `round` refuses NULL as its number of digits."""
    return 1 if kind in ("SMALLINT", "INTEGER", "BIGINT") else None


def _stand_in(kind: str | None) -> str:
    sql = kind and type_sql(parse_type(kind))
    return f"CAST({sample_of(kind) or 'NULL'} AS {sql})" if sql else "NULL"


def _named_in(refusal: str) -> str | None:
    if match := _REFUSED_COMPARISON.match(refusal):
        return _opposite_of_misfit(parse_type(match[1]), parse_type(match[2]))
    match = _REFUSED_OPERATOR.match(refusal)
    operands = parse_type(f"TUPLE{match[2]}").children if match else ()
    if not match or len(operands) != 2 or not (other := _opposite_of_misfit(*operands)):
        return None
    if match[1] == "+" and other.startswith(("DATE", "TIME")):
        return "INTEGER" if other == "DATE" else "INTERVAL"
    return "DOUBLE" if other == "INTERVAL" and match[1] in "*/" else other


def _opposite_of_misfit(left: DuckType, right: DuckType) -> str | None:
    if parse_type(_MISFIT) in (left, right):
        other = right if left == parse_type(_MISFIT) else left
        return None if other.name == "NULL" else _LITERALS.get(other.name) or type_sql(other)
    pairs = zip(left.children, right.children, strict=False)
    return next(filter(None, (_opposite_of_misfit(*pair) for pair in pairs)), None)
