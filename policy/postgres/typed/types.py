"""PostgreSQL's types, how DuckDB holds each, and which of them convert to one another unasked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

MAX_DIGITS = 38
# PostgreSQL gives a quotient at least 16 significant digits. With as many places, 22 digits remain before the point.
ROUNDED_PLACES = 16

INTEGER_DIGITS: Mapping[str, int] = {"int2": 5, "int4": 10, "int8": 19}
FLOATS = ("float4", "float8")
SQL_NAMES: Mapping[str, str] = {
    "bool": "boolean",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "float4": "real",
    "float8": "double precision",
    "bpchar": "character",
    "time": "time without time zone",
    "timetz": "time with time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
}

_STORED: Mapping[str, str] = {
    "bool": "BOOLEAN",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "text": "VARCHAR",
    "bytea": "BLOB",
    "bit": "BIT",
    "uuid": "UUID",
    "json": "JSON",
    "date": "DATE",
    "time": "TIME",
    "timetz": "TIME WITH TIME ZONE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "interval": "INTERVAL",
}
_NAMES = {stored: name for name, stored in _STORED.items()}
# A client is told that these have the type on the right, so they behave as it does.
_STAND_INS: Mapping[str, str] = {
    **dict.fromkeys(("TINYINT", "UTINYINT"), "int2"),
    "USMALLINT": "int4",
    "UINTEGER": "int8",
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), "timestamp"),
    "TIME_NS": "time",
}
_SPELLINGS: Mapping[str, str] = {
    **{name: name for name in (*_STORED, "numeric", "bpchar")},
    **{spelled: name for name, spelled in SQL_NAMES.items()},
    **dict.fromkeys(("decimal", "dec"), "numeric"),
    **dict.fromkeys(("float", "double"), "float8"),
    **dict.fromkeys(("varchar", "character varying", "char varying", "name"), "text"),
    **dict.fromkeys(("varbit", "bit varying"), "bit"),
    "int": "int4",
    "char": "bpchar",
    "jsonb": "json",
}
_WRITTEN = re.compile(r"([a-z\d ]++)(?:\((\d+)(?:,(\d+))?\))?([a-z ]*?)((?:\[\])*)")
# Each type converts, unasked, to those after it in its row.
_WIDENINGS = (
    ("int2", "int4", "int8", "numeric", "float4", "float8"),
    ("bpchar", "text"),
    ("date", "timestamp", "timestamptz"),
    ("time", "timetz"),
    ("time", "interval"),
)
PREFERRED = frozenset({"float8", "text", "timestamptz", "interval", "bool"})


@dataclass(frozen=True)
class Type:
    name: str
    dimensions: int = 0
    digits: int | None = None
    """For a `numeric`, the most digits that it can have. For a cast's other types, the number in their brackets."""
    places: int = 0
    is_rounded: bool = False
    """True for a `numeric` with our own number of places, where PostgreSQL has another in each row."""
    is_stand_in: bool = False
    """True if DuckDB holds it in another type than `sql`, which would compute otherwise."""

    @property
    def sql(self) -> str:
        if self.name == "numeric":
            return f"DECIMAL({self.digits or MAX_DIGITS}, {self.places})" + "[]" * self.dimensions
        return _STORED.get(self.name, "VARCHAR") + "[]" * self.dimensions

    @property
    def whole_digits(self) -> int:
        return INTEGER_DIGITS.get(self.name) or (self.digits or MAX_DIGITS) - self.places

    @property
    def element(self) -> "Type":
        return replace(self, dimensions=0)

    def with_dimensions(self, dimensions: int) -> "Type":
        return replace(self, dimensions=dimensions) if self.name not in ("opaque", "record") else OPAQUE

    def is_a(self, *names: str) -> bool:
        return not self.dimensions and self.name in names


UNKNOWN = Type("unknown")
"""A string literal, a NULL or a parameter, which takes its type from where it stands."""
OPAQUE = Type("opaque")
"""What only DuckDB's binder knows, such as the result of one of its own functions. It is never converted."""
BOOL, INT4, INT8, FLOAT8, TEXT, JSON = map(Type, ("bool", "int4", "int8", "float8", "text", "json"))
RECORD = Type("record")
ROUNDED = Type("numeric", digits=MAX_DIGITS, places=ROUNDED_PLACES, is_rounded=True)


def numeric(whole_digits: int, places: int, is_rounded: bool = False) -> Type:
    return Type("numeric", 0, max(1, min(MAX_DIGITS, whole_digits + places)), places, is_rounded)


def of_stored(stored: str) -> Type:
    """Returns the type of a column, given as DuckDB writes it."""
    if stored.endswith("[]"):
        element = of_stored(stored[:-2])
        return element.with_dimensions(element.dimensions + 1)
    if decimal := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", stored):
        return Type("numeric", 0, int(decimal[1]), int(decimal[2]))
    if stored in ("UBIGINT", "HUGEINT"):
        return Type("numeric", 0, 20 if stored == "UBIGINT" else MAX_DIGITS, is_stand_in=True)
    if stored in _STAND_INS:
        return Type(_STAND_INS[stored], is_stand_in=True)
    return Type(_NAMES[stored]) if stored in _NAMES else OPAQUE


def of_written(written: str) -> Type:
    """Returns the type that a cast names, given as `written_type` returns it."""
    match = _WRITTEN.fullmatch(written)
    spelled = (match[1] + match[4]).strip() if match else ""
    if match is None or spelled not in _SPELLINGS:
        return OPAQUE
    name, size = _SPELLINGS[spelled], int(match[2]) if match[2] else None
    dimensions = written.count("[")
    if spelled == "float":
        return Type("float4" if size and size <= 24 else name, dimensions)
    if name == "numeric" and size:
        return Type(name, dimensions, min(size, MAX_DIGITS), int(match[3] or 0))
    return Type(name, dimensions, 1 if size is None and spelled in ("char", "character", "bit") else size)


def widens(source: Type, target: Type) -> bool:
    if bool(source.dimensions) != bool(target.dimensions):
        return False
    rows = (row for row in _WIDENINGS if source.name in row and target.name in row)
    return source.name == target.name or any(row.index(source.name) < row.index(target.name) for row in rows)


def common_type(types: Sequence[Type]) -> Type:
    """Returns the type of a CASE, a UNION or an array with these parts. It is OPAQUE if PostgreSQL has none."""
    known = [each for each in dict.fromkeys(types) if each != UNKNOWN]
    widest = next((each for each in known if all(widens(other, each) for other in known)), OPAQUE if known else TEXT)
    if widest.name == "numeric":
        is_rounded = any(each.is_rounded for each in known)
        widest = numeric(max(e.whole_digits for e in known), max(each.places for each in known), is_rounded)
    elif widest.name != "opaque":
        widest = Type(widest.name)
    return (
        widest.with_dimensions(max(each.dimensions for each in known)) if any(e.dimensions for e in known) else widest
    )
