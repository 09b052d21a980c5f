"""Which statements are loads, and what an engine is told of one."""

import re
from dataclasses import dataclass

from catalog.errors import Notice, StatementError
from policy.statements.copying import CopyFromStdin, CopyTable, read_copy_options
from policy.statements.options import Options
from policy.statements.reader import Reader
from policy.statements.sql import Sql
from server.ipc.load_options import NAMES, LoadOptions, read_load_options

_OTHER_FORMAT = re.compile(r"\.(parquet|json|jsonl|ndjson)(\.gz|\.zst)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Load:
    table: CopyTable
    options: LoadOptions
    file: str | None
    """A name or a pattern. None for the client's data."""


@dataclass(frozen=True)
class Loaded:
    row_count: int
    notices: tuple[Notice, ...]


def find_load(statement: object) -> Load | None:
    if isinstance(statement, CopyFromStdin):
        return Load(statement.table, read_load_options(statement.options, "text"), None)
    if isinstance(statement, Sql) and not statement.is_query:
        try:
            found = _copy_from_file(Reader(statement.statement))
        except StatementError:  # DuckDB's grammar is wider, and has its own errors.
            return None
        if found and _is_ours(found[1], found[2]):
            table, file, options = found
            return Load(table, read_load_options({n: v for n, v in options.items() if n != "auto_detect"}, "csv"), file)
    return None


def _copy_from_file(reader: Reader) -> tuple[CopyTable, str, Options] | None:
    if not reader.accept("COPY"):
        return None
    name = reader.qualified_name("a table name", max_parts=3)
    columns = reader.bracketed_list(lambda: reader.name("a column name")) if reader.at("(") else ()
    reader.expect("FROM")
    file = ".".join(reader.qualified_name("a file", max_parts=3)) if reader.at_name() else reader.string("a file")
    return CopyTable(name, columns), file, read_copy_options(reader, {})


def _is_ours(file: str, options: Options) -> bool:
    """Other formats are DuckDB's to read, and so is a CSV with an option that only it has, such as IGNORE_ERRORS."""
    is_csv = options["format"] == "csv" if "format" in options else not _OTHER_FORMAT.search(file)
    characters = [options[name] for name in ("delimiter", "delim", "sep", "quote", "escape") if name in options]
    return (
        is_csv
        and options.keys() <= NAMES | {"auto_detect"}
        and all(isinstance(text, str) and (len(text.encode()) == 1 or text == "\\t") for text in characters)
        and not any(isinstance(options.get(name), tuple) for name in ("null", "nullstr"))
    )
