"""Writes the query that gives the rows of a change to a temporary table. No engine runs a reader's write."""

import re
from collections.abc import Sequence
from dataclasses import replace

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import Column, Constraint
from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import TokenKind, tokens_of
from policy.statements.temporary import TEMPORARY_SCHEMA, Delete, Update
from server.ipc.requests import BoundValue, Query
from server.ipc.values import TemporaryObject

# PostgreSQL's dialect reads DuckDB's names for these types in another way.
_IN_POSTGRES_DIALECT = {"FLOAT": "REAL", "BLOB": "BYTEA"}
_PLAIN_LITERALS = {
    "VARCHAR": re.compile(r"'[^']*'"),
    **dict.fromkeys(("SMALLINT", "INTEGER", "BIGINT"), re.compile(r"-?[0-9]{1,18}")),
}
# A query of the system tables is described with the first three, which DuckDB lacks.
_STORED_AS = {"OID": "UINTEGER", "OID[]": "UINTEGER[]", "INT2VECTOR": "VARCHAR", '"NULL"': "INTEGER"}


def storable(columns: Sequence[Column]) -> tuple[Column, ...]:
    return tuple(replace(column, type=_STORED_AS.get(column.type, column.type)) for column in columns)


def in_postgres_dialect(table: TemporaryObject) -> TemporaryObject:
    def spelled(column: Column) -> Column:
        name, bracket, rest = column.type.partition("[")
        return replace(column, type=_IN_POSTGRES_DIALECT.get(name, name) + bracket + rest)

    return replace(table, columns=tuple(map(spelled, table.columns)))


def require_distinct(names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if fold(name) in seen:
            raise StatementError(SqlState.DUPLICATE_COLUMN, f'column "{name}" specified more than once')
        seen.add(fold(name))


def named_columns(table: TemporaryObject, names: Sequence[str]) -> tuple[Column, ...]:
    """Returns all the columns if none is named."""
    require_distinct(names)
    by_name = {fold(column.name): column for column in table.columns}
    if missing := [name for name in names if fold(name) not in by_name]:
        message = f'column "{missing[0]}" of relation "{table.name}" does not exist'
        raise StatementError(SqlState.UNDEFINED_COLUMN, message)
    return tuple(by_name[fold(name)] for name in names) or table.columns


def require_width(width: int, targets: Sequence[Column]) -> None:
    if width != len(targets):
        more, fewer = ("expressions", "target columns") if width > len(targets) else ("target columns", "expressions")
        raise StatementError(SqlState.SYNTAX_ERROR, f"INSERT has more {more} than {fewer}")


def values_sql(rows: Sequence[Sequence[str]], targets: Sequence[Column]) -> str:
    """Each value is cast by itself, so that a parameter gets its column's type, and no value takes its neighbour's."""

    def row_sql(row: Sequence[str]) -> str:
        require_width(len(row), targets)
        values = map(_or_default, row, targets)
        return f"({', '.join(map(_cast_unless_plain, values, targets))})"

    return "VALUES " + ", ".join(row_sql(row or ["DEFAULT"] * len(targets)) for row in rows)


def inserted_sql(table: TemporaryObject, targets: Sequence[Column], source: str) -> str:
    given = {column: f"c{index}" for index, column in enumerate(targets)}
    items = ", ".join(_cast(given.get(column, column.default or "NULL"), column) for column in table.columns)
    return f"SELECT {items} FROM ({source}\n) AS given ({', '.join(given.values())})"


def with_keys(table: TemporaryObject, declared: Sequence[Constraint]) -> TemporaryObject:
    """Names the keys as PostgreSQL does. The columns of a primary key take no NULL."""
    keys = []
    for key in declared:
        names = tuple(column.name for column in named_columns(table, key.columns))
        suffix = "pkey" if key.kind == "PRIMARY KEY" else f"{'_'.join(names)}_key"
        keys.append(replace(key, name=key.name or f"{table.name}_{suffix}", columns=names))
    primary = [key.columns for key in keys if key.kind == "PRIMARY KEY"]
    if len(primary) > 1:
        message = f'multiple primary keys for table "{table.name}" are not allowed'
        raise StatementError(SqlState.INVALID_OBJECT_DEFINITION, message)
    columns = (replace(c, nullable=False) if primary and c.name in primary[0] else c for c in table.columns)
    return replace(table, columns=tuple(columns), keys=tuple(dict.fromkeys(keys)))


def duplicate_sql(table: TemporaryObject, key: Constraint) -> str:
    """Returns a query that gives a row if two rows have the same key."""
    names = list(map(quote_identifier, key.columns))
    rows = f"{name_of(table)} WHERE {' AND '.join(f'{name} IS NOT NULL' for name in names)}"
    return f"SELECT 1 FROM {rows} GROUP BY {', '.join(names)} HAVING count(*) > 1 LIMIT 1"


def name_of(table: TemporaryObject) -> str:
    return quote_identifier(TEMPORARY_SCHEMA, table.name)


def updated_sql(table: TemporaryObject, statement: Update) -> tuple[str, str]:
    """Returns a query for all the rows as they will be, and one that gives a row for each that changes.

    The condition is worked out once for a row, so that one with `random()` changes all of its columns or none. The
    values are worked out only for the rows that pass it, which a CASE would not ensure for a subquery.
    """
    values, alias = _new_values(table, statement), quote_identifier(statement.alias)
    name = _unused_name(alias, *values.values(), statement.condition or "", *(c.name for c in table.columns))
    flag, place = f"{name}_flag", f"{name}_place"
    items = f"*, {_is_met(statement)} AS {flag}, row_number() OVER () AS {place}"
    marked = f"WITH {name} AS MATERIALIZED (SELECT {items} FROM {name_of(table)} AS {alias})"
    old = {column: f"{alias}.{quote_identifier(column.name)}" for column in table.columns}
    columns, passing = ", ".join(old.values()), f"FROM {name} AS {alias} WHERE {flag} ORDER BY {place}"
    kept = f"SELECT {columns}, {place} FROM {name} AS {alias} WHERE NOT {flag}"
    # A value can name the whole row, so the alias has the table's own columns and no others.
    rows = f"(SELECT {columns} {passing}) AS {alias} POSITIONAL JOIN (SELECT {place} {passing}) AS {name}_places"
    changed = f"SELECT {', '.join((old | values).values())}, {place} FROM {rows}"
    every = inserted_sql(table, table.columns, f"{marked} {kept} UNION ALL {changed}")
    return f"{every} ORDER BY {place}", f"SELECT 1 FROM ({marked} {changed}) AS changed"


def remaining_sql(statement: Delete) -> str:
    table = f"{quote_identifier(*statement.table)} AS {quote_identifier(statement.alias)}"
    return f"SELECT * FROM {table} WHERE NOT ({_is_met(statement)})"


def row_by_row_sql(table: TemporaryObject, statement: Update | Delete) -> str:
    """Returns a query that binds only if each of the statement's expressions gives one value for one row.

    DuckDB allows no `unnest`, aggregate, window or `COLUMNS` in the condition of a join.
    """
    values = _new_values(table, statement).values() if isinstance(statement, Update) else ()
    tests = " AND ".join([_is_met(statement), *(f"{value} IS NULL" for value in values)])
    alias, name = quote_identifier(statement.alias), _unused_name(statement.alias, tests)
    return f"SELECT 1 FROM {name_of(table)} AS {alias} JOIN (SELECT 1 AS {name}) AS {name} ON {tests}"


def _new_values(table: TemporaryObject, statement: Update) -> dict[Column, str]:
    pairs = zip(named_columns(table, statement.columns), statement.values, strict=True)
    return {column: _cast(_or_default(value, column), column) for column, value in pairs}


def _is_met(statement: Update | Delete) -> str:
    return f"({statement.condition or 'true'}\n) IS TRUE"


def _unused_name(*texts: str) -> str:
    """Returns a name with which none of the texts' own names starts."""
    taken, name = fold(" ".join(texts)), "updated0"
    while name in taken:
        name += name
    return name


def repeated(
    query: Query, rows: Sequence[Sequence[str]], sets: Sequence[tuple[BoundValue, ...]]
) -> tuple[Query, list[list[str]]]:
    """Returns the parameters and the rows of one INSERT that stands for a run of the query with each set of values."""
    count = len(query.parameter_oids)
    pieces = [[_split_at_parameters(value) for value in row] for row in rows]
    all_rows = [
        ["".join(p if isinstance(p, str) else f"${p + run * count}" for p in value) for value in row]
        for run in range(len(sets))
        for row in pieces
    ]
    inferred = query.inferred_types and query.inferred_types * len(sets)
    values = tuple(value for each in sets for value in each)
    return replace(
        query, parameter_oids=query.parameter_oids * len(sets), values=values, inferred_types=inferred
    ), all_rows


def _split_at_parameters(sql: str) -> list[str | int]:
    pieces, at = list[str | int](), 0
    for token in tokens_of(sql).tokens:
        if token.kind is TokenKind.PARAMETER:
            pieces += [sql[at : token.start], int(token.value[1:])]
            at = token.end
    return [*pieces, sql[at:]]


def _or_default(sql: str, column: Column) -> str:
    return column.default or "NULL" if sql.upper() == "DEFAULT" else sql


def _cast_unless_plain(sql: str, column: Column) -> str:
    """A cast takes far longer to translate than a literal, and these mean the same without one."""
    plain = _PLAIN_LITERALS.get(column.type)
    return sql if plain and plain.fullmatch(sql) else _cast(sql, column)


def _cast(sql: str, column: Column) -> str:
    return f"CAST({sql} AS {column.type})"
