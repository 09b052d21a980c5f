"""Refuses an interval that would not survive the way out of DuckDB.

DuckDB turns the clock part into 64 bits of nanoseconds for Arrow, and does not notice when they overflow. Nothing in
the batch shows it afterwards, so the query itself has to check.
"""

from collections.abc import Sequence

from policy.sql.definitions import Column
from policy.sql.quoting import quote_identifier, quote_literal
from server.pgtypes.duck_type import DuckType, parse_type

# The encoder can undo the overflow up to about 36,500 years.
_MAX_HOURS = 2**60 // 3_600_000_000
# Another engine reads the nanoseconds as they are, so they must not overflow. That allows about 292 years.
_MAX_HOURS_BETWEEN_ENGINES = 2**63 // 3_600_000_000_000


def has_intervals(columns: Sequence[Column] | None) -> bool:
    return any("INTERVAL" in column.type for column in columns or ())


def with_interval_check(sql: str, columns: Sequence[Column] | None, for_engine: bool = False) -> str:
    if not has_intervals(columns):
        return sql
    hours = _MAX_HOURS_BETWEEN_ENGINES if for_engine else _MAX_HOURS
    message = quote_literal(f"interval out of range: its clock part must be under {hours} hours; write it as days")
    items = []
    for number, column in enumerate(columns or (), 1):
        value = f"#{number}"
        if is_too_long := _is_too_long(value, parse_type(column.type), hours):
            # CASE cannot give a fixed-size array, but it can give a list that holds one.
            value = f"(CASE WHEN {is_too_long} THEN error({message}) ELSE [{value}] END)[1]"
        items.append(f"{value} AS {quote_identifier(column.name)}")
    return f"FROM ({sql}\n) SELECT {', '.join(items)}"


def _is_too_long(value: str, kind: DuckType, hours: int) -> str | None:
    match kind.name:
        case "INTERVAL":
            return f"abs(date_part('hour', {value})) >= {hours}"
        case "LIST":
            check = _is_too_long("item", kind.children[0], hours)
            return check and f"list_contains(list_transform({value}, lambda item: {check}), true)"
        case "MAP":
            lists = [DuckType("LIST", children=(child,)) for child in kind.children]
            parts = list(zip((f"map_keys({value})", f"map_values({value})"), lists, strict=True))
        case "UNION":
            members = zip(kind.fields, kind.children, strict=True)
            parts = [(f"union_extract({value}, {quote_literal(name)})", child) for name, child in members]
        case _:
            parts = [(f"struct_extract_at({value}, {n})", child) for n, child in enumerate(kind.children, 1)]
    return " OR ".join(filter(None, (_is_too_long(part, child, hours) for part, child in parts))) or None
