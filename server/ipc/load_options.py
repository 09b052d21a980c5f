"""The options of `COPY … FROM`: PostgreSQL's, and those of DuckDB's that say how values are spelled."""

import codecs
import re
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

from catalog.errors import SqlState, StatementError
from policy.statements.copying import CopyTable
from policy.statements.options import Options, OptionValue
from server.pgtypes.copy_out import CopyFormat

Columns = tuple[str, ...] | Literal["*"]

# At this size the fixed cost of an INSERT vanishes, and the offsets of a block of empty fields stay near 200 MB.
BLOCK_BYTES = 4 * 1024 * 1024

SYNONYMS = MappingProxyType(
    {
        "delim": "delimiter",
        "sep": "delimiter",
        "separator": "delimiter",
        "nullstr": "null",
        "date_format": "dateformat",
        "timestamp_format": "timestampformat",
    }
)
_AS_IN_COPY_TO = ("format", "delimiter", "null", "quote", "escape")
_CSV_ONLY = ("force_not_null", "force_null", "allow_quoted_nulls", "empty_rows")
_NOT_BINARY = ("header", "skip", "dateformat", "timestampformat", "decimal_separator", "thousands")
NAMES = frozenset({*SYNONYMS, *_AS_IN_COPY_TO, *_CSV_ONLY, *_NOT_BINARY, "encoding", "freeze"})


@dataclass(frozen=True)
class LoadOptions:
    """None stands for an option that was not given, so the loader may find the data ambiguous."""

    format: Literal["text", "csv", "binary"] = "csv"
    delimiter: str | None = None
    null: str = ""
    quote: str = '"'
    escape: str = '"'
    header: bool | Literal["match"] | None = None
    skip: int = 0
    encoding: str | None = None
    force_not_null: Columns = ()
    force_null: Columns = ()
    empty_rows: str | None = None
    dateformat: str | None = None
    timestampformat: str | None = None
    decimal_separator: str | None = None
    thousands: str | None = None


@dataclass(frozen=True)
class Load:
    table: CopyTable
    options: LoadOptions
    file: str | None
    """A file's name or a pattern, or None if the client sends the data."""


def read_load_options(written: Options, default_format: str) -> LoadOptions:
    options = {SYNONYMS.get(name, name): value for name, value in written.items()}
    if len(options) < len(written):
        raise StatementError(SqlState.SYNTAX_ERROR, "conflicting or redundant options")
    for name in options:
        if name == "force_quote":
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "COPY force quote only available using COPY TO")
        if name not in NAMES:
            raise StatementError(SqlState.SYNTAX_ERROR, f'option "{name}" not recognized')
    if options.get("delimiter") == "\\t":  # This is how DuckDB's users write a tab.
        options["delimiter"] = "\t"
    shared = CopyFormat.from_options(
        {"format": default_format} | {n: options[n] for n in _AS_IN_COPY_TO if n in options}
    )
    for name, value in options.items():
        if name in _CSV_ONLY and shared.format != "csv":
            message = f"COPY {name.replace('_', ' ')} available only in CSV mode"
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
        if name in _NOT_BINARY and shared.format == "binary" and value is not False:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, f"cannot specify {name.upper()} in BINARY mode")
    result = LoadOptions(
        format=shared.format,
        delimiter=shared.delimiter if "delimiter" in options else None,
        null=shared.null,
        quote=shared.quote,
        escape=shared.escape,
        header="match" if str(options.get("header")).lower() == "match" else _flag(options, "header"),
        skip=int(_text(options, "skip", r"[0-9]{1,9}", "a number of lines") or 0),
        encoding=codec_name(name) if (name := _text(options, "encoding", ".+", "a name") or "") else None,
        force_not_null=_columns(options.get("force_not_null", ())),
        force_null="*" if _flag(options, "allow_quoted_nulls") else _columns(options.get("force_null", ())),
        empty_rows=_text(options, "empty_rows", "skip|keep", "'skip' or 'keep'"),
        dateformat=_text(options, "dateformat", ".*%.*", "a format such as '%d/%m/%Y'"),
        timestampformat=_text(options, "timestampformat", ".*%.*", "a format such as '%d/%m/%Y %H:%M'"),
        decimal_separator=_text(options, "decimal_separator", "[.,]", "'.' or ','"),
        thousands=_text(options, "thousands", r"[^0-9A-Za-z+-]", "one character, such as ',' or '.'"),
    )
    if result.thousands == (result.decimal_separator or "."):
        message = "THOUSANDS and DECIMAL_SEPARATOR must be different"
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message)
    return result


def codec_name(encoding: str) -> str:
    """Returns Python's name for an encoding that is named as in PostgreSQL or DuckDB."""
    name = re.sub(r"^win(?=\d)", "cp", encoding.lower()).replace("unicode", "utf8")
    try:
        found = codecs.lookup(name).name
    except (LookupError, ValueError):
        found = ""
    # Python's other codecs include ones that unzip, or evaluate escapes.
    if not re.match(r"utf-(8|16|32)|ascii|iso8859|cp\d|mac-|koi8|euc_|shift_jis|gb|big5", found):
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f'"{encoding}" is not a known encoding')
    return found


def _flag(options: Options, name: str) -> bool | None:
    if name not in options:
        return None
    word = str(options[name]).lower()
    if word not in ("true", "on", "1", "false", "off", "0"):
        raise StatementError(SqlState.SYNTAX_ERROR, f"{name} requires a Boolean value")
    return word in ("true", "on", "1")


def _text(options: Options, name: str, pattern: str, wanted: str) -> str | None:
    value = options.get(name)
    if value is None or (isinstance(value, str) and re.fullmatch(pattern, value)):
        return value
    raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f"{name.upper()} must be {wanted}")


def _columns(value: OptionValue) -> Columns:
    if isinstance(value, bool):
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, "FORCE_NULL and FORCE_NOT_NULL take a list of columns")
    return "*" if value == "*" else (value,) if isinstance(value, str) else value
