"""Which values a spreadsheet holds exactly, and which text it would take for something else.

The patterns are matched against PostgreSQL's text of a value, by Arrow.
"""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.duck_type import parse_type
from server.pgtypes.mapping import pg_type

Family = Literal["boolean", "exact number", "float", "moment", "text"]

_FAMILIES: dict[str, Family] = {
    "bool": "boolean",
    **dict.fromkeys(("int2", "int4", "int8", "numeric"), "exact number"),
    **dict.fromkeys(("float4", "float8"), "float"),
    **dict.fromkeys(("date", "time", "timestamp", "timestamptz"), "moment"),
}

TOO_MANY_DIGITS = r"^-?\d{16}|[1-9](\.?\d){14,}\.?[1-9]"
"""A spreadsheet keeps 15 significant digits, and shows zeros for the rest."""

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_BETWEEN_DIGITS = rf"([\s.,:/%$€£¥()+\-etz]|[ap]m?|{_MONTH})"
_FORMULA_START = r"=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}"
FORMULA_INSIDE = rf'([;\t\r\n])([ "\xa0]*[{_FORMULA_START}])'
"""A spreadsheet that splits lines at semicolons or tabs starts a cell there, and a row at a line break in a value."""
NOT_TAKEN_AS_TEXT = "(?i)" + "|".join(
    (
        rf"^[\x00-\x20\xa0]*[{_FORMULA_START}'#]",  # A formula, an error, or the mark itself.
        r"^[\t\r\n]",
        r"^\s*(true|false)\s*$",
        rf"^([\s.,$€£¥(]|{_MONTH}[/\-]?)*\d(\d|{_BETWEEN_DIGITS})*$",  # A number, a date or a time.
    )
)


def matching(cells: pa.Array, pattern: str) -> buffers.Flags:
    return buffers.flags(pc.match_substring_regex(cells.view(pa.string()), pattern))


def family_of(duckdb_type: str) -> Family:
    return _FAMILIES.get(pg_type(parse_type(duckdb_type)).typname, "text")
