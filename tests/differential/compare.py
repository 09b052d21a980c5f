"""Runs a statement on both servers, and says how the answers differ. What docs/dialect.md lists counts as the same."""

import json
import math
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from psycopg import pq
from psycopg.postgres import types

# DuckDB has one type for each of these groups, or holds a series and `grouping` in 64 bits.
_SAME_TYPE = {"varchar": "text", "bpchar": "text", "name": "text", "jsonb": "json", "bit": "varbit"}
_WIDER = {("int4", "int8"), ("numeric", "float8")}


@dataclass(frozen=True)
class Answer:
    error: str | None
    names: tuple = ()
    types: tuple = ()
    rows: tuple = ()


def ask(connection, sql):
    result = connection.pgconn.exec_(sql.encode())
    if result.status == pq.ExecStatus.FATAL_ERROR:
        fields = (pq.DiagnosticField.SQLSTATE, pq.DiagnosticField.MESSAGE_PRIMARY)
        return Answer(" ".join((result.error_field(each) or b"").decode() for each in fields))
    columns = range(result.nfields)
    rows = [[result.get_value(row, column) for column in columns] for row in range(result.ntuples)]
    return Answer(
        None,
        tuple(result.fname(column).decode() for column in columns),
        tuple(_type_name(result.ftype(column)) for column in columns),
        tuple(tuple(value if value is None else bytes(value).decode() for value in row) for row in rows),
    )


def _type_name(oid):
    known = types[oid]
    return _SAME_TYPE.get(known.name, known.name) + "[]" * (oid != known.oid)


def difference(statement, expected, ours):
    """Returns None if two answers, neither of them an error, are the same."""
    if ours.names != expected.names:
        return f"names: {expected.names} / {ours.names}"
    for pair in zip(expected.types, ours.types, strict=True):
        may_be_wider = any(word in statement.sql for word in ("generate_series", "grouping", "var"))
        if pair[0] != pair[1] and not (pair in _WIDER and may_be_wider):
            return f"types: {expected.types} / {ours.types}"
    left, right = (_comparable(answer, statement) for answer in (expected, ours))
    if len(left) != len(right):
        return f"rows: {expected.rows} / {ours.rows}"
    for one, other in zip(left, right, strict=True):
        if not all(_is_same(a, b, statement.comparison) for a, b in zip(one, other, strict=True)):
            return f"values: {one} / {other}"
    return None


def _comparable(answer, statement):
    def read(text, kind):
        if text is not None and kind == "json":
            return json.dumps(json.loads(text, parse_int=float), sort_keys=True).replace("-0.0", "0.0")
        is_by_value = statement.comparison != "exact" and kind in ("numeric", "float4", "float8")
        return Decimal(text) if text is not None and is_by_value else text

    rows = [tuple(map(read, row, answer.types)) for row in answer.rows]
    order = lambda row: [str(v.normalize() + 0 if isinstance(v, Decimal) else v) for v in row]  # noqa: E731
    return rows if statement.is_ordered else sorted(rows, key=order)


def _is_same(one, other, comparison):
    if not (isinstance(one, Decimal) and isinstance(other, Decimal)):
        return one == other
    if comparison == "approx" and one.is_finite() and other.is_finite():
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9)
    return one == other or (one.is_nan() and other.is_nan())


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    differences: list = field(default_factory=list)
    our_errors: list = field(default_factory=list)
    only_their_errors: list = field(default_factory=list)

    def add(self, statement, expected, ours):
        shown = f"SET TimeZone = '{statement.zone}'; {statement.sql}"
        if ours.error and ours.error.startswith(("XX", "08", " ")):
            outcome = "differ"
            self.differences.append((shown, ours.error))
        elif expected.error:
            outcome = "both fail" if ours.error else "only PostgreSQL fails"
            self.only_their_errors += [(shown, expected.error)] * (not ours.error)
        elif ours.error:
            outcome = "only we fail"
            self.our_errors.append((shown, ours.error))
        else:
            found = difference(statement, expected, ours)
            outcome = "differ" if found else "same"
            self.differences += [(shown, found)] * bool(found)
        self.counts[outcome] += 1

    @property
    def error_share(self):
        return self.counts["only we fail"] / sum(self.counts[each] for each in ("same", "differ", "only we fail"))
