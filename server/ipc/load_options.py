"""A load and its options: PostgreSQL's for `COPY … FROM STDIN`, and more for a file."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Literal

from catalog.errors import SqlState, StatementError
from policy.statements.copying import CopyTable
from policy.statements.options import Options, OptionValue
from server.pgtypes.copy_out import CopyFormat

Columns = tuple[str, ...] | Literal["*"]

# At this size the fixed cost of an INSERT vanishes, and the offsets of a block of empty fields stay near 200 MB.
BLOCK_BYTES = 4 * 1024 * 1024

_SYNONYMS = MappingProxyType(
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
_CLIENT_NAMES = frozenset({*_SYNONYMS, *_AS_IN_COPY_TO, *_CSV_ONLY, *_NOT_BINARY, "encoding", "freeze"})
FILE_NAMES = _CLIENT_NAMES | {"comment", "date_order", "null_padding", "sheet", "skip_first", "skip_last", "trim"}
_NEW_TABLE_NAMES = FILE_NAMES - {"force_not_null", "force_null", "allow_quoted_nulls"} | {"all_varchar", "type"}

FORMATS_BY_ENDING = MappingProxyType(
    {
        **dict.fromkeys(("csv", "tsv", "txt"), "csv"),
        **dict.fromkeys(("jsonl", "ndjson"), "jsonl"),
        **dict.fromkeys(("xlsx", "xlsm"), "xlsx"),
        "json": "json",
        "parquet": "parquet",
    }
)
_ENDINGS = re.compile(rf"(?is)(.+?)(?:\.({'|'.join(FORMATS_BY_ENDING)}))?(\.(?:gz|zst|bz2|xz|zip))?")
# Text in double quotes is the user's own.
_NAMED_OPTION = re.compile(
    rf"""(?:"[^"]*")|(?:(?<=ive )|(?<=or )|(?<=and )|(?<=right )|^)(?P<name>{"|".join(_NEW_TABLE_NAMES).upper()})\b"""
    r"(?: E?'(?P<text>(?:[^']|'')*)'| (?P<bare>\d+|true|false))?"
)
# The type goes into SQL, so it is one word, with at most a size and the mark of a list.
_TYPED_COLUMN = re.compile(r"(?s)(.+)=\s*([A-Za-z]\w*(?: ?\(\d+(?:, ?\d+)?\))?(?:\[\])?)")


@dataclass(frozen=True)
class LoadOptions:
    """None stands for an option that was not given, so the loader finds it out, or finds the data ambiguous."""

    format: str | None = None
    delimiter: str | None = None
    nulls: tuple[str, ...] = ("",)
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None
    header: bool | Literal["match"] | None = None
    skip: int | None = None
    skip_first: int | None = None
    skip_last: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    force_not_null: Columns = ()
    force_null: Columns = ()
    empty_rows: str | None = None
    null_padding: bool = False
    trim: bool | None = None
    date_order: str | None = None
    dateformat: str | None = None
    timestampformat: str | None = None
    decimal_separator: str | None = None
    thousands: str | None = None
    types: tuple[tuple[str, str], ...] = ()
    """Pairs of a column's name and its type."""
    all_varchar: bool = False


@dataclass(frozen=True)
class NewTable:
    or_replace: bool = False
    is_temporary: bool = False
    preview_rows: int | None = None
    """If given, the whole file is read, and only this many rows are stored."""


@dataclass(frozen=True)
class Load:
    table: CopyTable
    options: LoadOptions
    file: str | None
    """A file's name, a pattern for COPY, or None if the client sends the data."""
    new_table: NewTable | None = None


def split_file_name(name: str) -> tuple[str, str | None, bool]:
    """Returns the name without its endings, the format that they stand for, and whether they say it is compressed."""
    match = _ENDINGS.fullmatch(name)
    return (match[1], FORMATS_BY_ENDING.get((match[2] or "").lower()), bool(match[3])) if match else (name, None, False)


def respell_options(text: str, spell: Callable[[str, str | None], str]) -> str:
    """Replaces each option that a hint or an error names. `spell` gets its name in `FileOptions`, and any value."""

    def respell(match: re.Match[str]) -> str:
        if not match["name"]:
            return match[0]
        name, value = match["name"].lower(), match["bare"] or match["text"]
        if name == "empty_rows":
            return spell("keep_empty_rows", "true")
        return spell({"delimiter": "delim", "null": "nullstr"}.get(name, name), value and value.replace("''", "'"))

    return _NAMED_OPTION.sub(respell, text)


def read_client_options(written: Options) -> LoadOptions:
    options = _known(written, _CLIENT_NAMES)
    shared = CopyFormat.from_options({name: options[name] for name in _AS_IN_COPY_TO if name in options})
    if shared.format == "json" or shared.format == "parquet":
        message = f'COPY format "{shared.format}" is available only with TO STDOUT, or with a file'
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message, "CREATE TABLE … FROM STDIN reads it too.")
    for name, value in options.items():
        if name in _CSV_ONLY and shared.format != "csv":
            message = f"COPY {name.replace('_', ' ')} available only in CSV mode"
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
        if name in _NOT_BINARY and shared.format == "binary" and value is not False:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, f"cannot specify {name.upper()} in BINARY mode")
    return replace(_read(options), format=shared.format, nulls=(shared.null,))


def read_file_options(written: Options, makes_table: bool) -> LoadOptions:
    options = _known(written, _NEW_TABLE_NAMES if makes_table else FILE_NAMES)
    _text(options, "format", "csv|jsonl?|xlsx|parquet", "csv, json, jsonl, xlsx or parquet")
    result = _read(options)
    if result.quote and result.quote in (result.delimiter or ""):
        raise _invalid("DELIMITER and QUOTE must be different")
    return replace(result, nulls=tuple({"", *result.nulls})) if makes_table else result


def _known(written: Options, names: frozenset[str]) -> Options:
    options = {_SYNONYMS.get(name, name): value for name, value in written.items()}
    if len(options) < len(written):
        raise StatementError(SqlState.SYNTAX_ERROR, "conflicting or redundant options")
    for name in options:
        if name == "force_quote":
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "COPY force quote only available using COPY TO")
        if name not in names:
            raise StatementError(SqlState.SYNTAX_ERROR, f'option "{name}" not recognized')
    if options.get("delimiter") == "\\t":  # This is how DuckDB's users write a tab.
        options["delimiter"] = "\t"
    return options


def _read(options: Options) -> LoadOptions:
    quote = _text(options, "quote", r"[\x01-\x7f]?", "one character, or empty")
    order = _text(options, "date_order", "(?i)DMY|MDY|YMD", "'DMY', 'MDY' or 'YMD'")
    thousands = _text(options, "thousands", r"[^0-9A-Za-z+-]", "one character, such as ',' or '.'")
    point = _text(options, "decimal_separator", "[.,]", "'.' or ','")
    if thousands and thousands == point:
        raise _invalid("THOUSANDS and DECIMAL_SEPARATOR must be different")
    return LoadOptions(
        format=_text(options, "format", ".+", "a name"),
        delimiter=_text(options, "delimiter", r"[^\r\n]{1,4}", "one to four characters"),
        nulls=_texts(options, "null") or ("",),
        quote='"' if quote is None else quote,
        escape=_text(options, "escape", r"[\x01-\x7f]", "one character"),
        comment=_text(options, "comment", r"[^\r\n]?", "one character, or empty") or None,
        header="match" if str(options.get("header")).lower() == "match" else _flag(options, "header"),
        skip=_count(options, "skip", r"[0-9]{1,9}", "a number of lines"),
        skip_first=_count(options, "skip_first", r"[0-9]{1,2}", "a number of rows below 100"),
        skip_last=_count(options, "skip_last", r"[0-9]{1,2}", "a number of rows below 100"),
        encoding=codec_name(name) if (name := _text(options, "encoding", ".+", "a name") or "") else None,
        sheet=_text(options, "sheet", ".+", "a sheet's name"),
        force_not_null=_columns(options.get("force_not_null", ())),
        force_null="*" if _flag(options, "allow_quoted_nulls") else _columns(options.get("force_null", ())),
        empty_rows=_text(options, "empty_rows", "skip|keep", "'skip' or 'keep'"),
        null_padding=bool(_flag(options, "null_padding")),
        trim=_flag(options, "trim"),
        date_order=order and order.upper(),
        dateformat=_text(options, "dateformat", ".*%.*", "a format such as '%d/%m/%Y'"),
        timestampformat=_text(options, "timestampformat", ".*%.*", "a format such as '%d/%m/%Y %H:%M'"),
        decimal_separator=point or (thousands and ("," if thousands == "." else ".")),
        thousands=thousands,
        types=tuple(map(_typed_column, _texts(options, "type"))),
        all_varchar=bool(_flag(options, "all_varchar")),
    )


def codec_name(encoding: str) -> str:
    """Returns Python's name for a text encoding that is named as in Python, PostgreSQL or DuckDB."""
    name = re.sub(r"^win(?=\d)", "cp", re.sub("^unicode$", "utf8", encoding.lower()))
    try:
        "a".encode(name)  # This refuses the codecs that are not for text, such as zlib.
    except (LookupError, ValueError):
        raise _invalid(f'"{encoding}" is not a known encoding') from None
    found = codecs.lookup(name).name
    return "utf-16-le" if found == "utf-16" else found  # This is what Windows means by the name.


def _typed_column(text: str) -> tuple[str, str]:
    if not (match := _TYPED_COLUMN.fullmatch(text)):
        raise _invalid("TYPE must be a column and its type, such as 'zip=TEXT' or 'price=DECIMAL(9,2)'")
    return match[1].strip(), match[2]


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
    raise _invalid(f"{name.upper()} must be {wanted}")


def _texts(options: Options, name: str) -> tuple[str, ...]:
    value = options.get(name, ())
    if isinstance(value, bool):
        raise _invalid(f"{name.upper()} must be a string, or a list of strings")
    return (value,) if isinstance(value, str) else value


def _count(options: Options, name: str, pattern: str, wanted: str) -> int | None:
    return int(text) if (text := _text(options, name, pattern, wanted)) else None


def _columns(value: OptionValue) -> Columns:
    if isinstance(value, bool):
        raise _invalid("FORCE_NULL and FORCE_NOT_NULL take a list of columns")
    return "*" if value == "*" else (value,) if isinstance(value, str) else value


def _invalid(message: str) -> StatementError:
    return StatementError(SqlState.INVALID_PARAMETER_VALUE, message)
