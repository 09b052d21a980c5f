"""Finds the CSV files that a statement reads, with their options and the table that they are inserted into."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from catalog.errors import StatementError
from policy.rewrite.references import References
from policy.sql.quoting import fold, quote_literal
from policy.sql.tokenizer import StatementText, TokenKind, tokens_of, top_level
from policy.statements.copying import CopyTable
from policy.statements.token_reader import TokenReader
from server.ipc.load_options import SYNONYMS

_FUNCTIONS = ("read_csv", "read_csv_auto")
_CSV_FILE = re.compile(r"\.[ct]sv(\.gz|\.zst)?$", re.IGNORECASE)
_SYNONYMS = SYNONYMS | {"column_types": "types", "dtypes": "types", "column_names": "names"}


@dataclass(frozen=True)
class Target:
    """The table that an INSERT fills, and whether it matches columns by name."""

    table: CopyTable
    by_name: bool


@dataclass(frozen=True)
class CsvRead:
    files: str
    """The file name, pattern or list as SQL. The options' values are SQL too."""
    options: Mapping[str, str]
    target: Target | None
    """None unless the statement inserts the file's columns unchanged."""


def find_csv_reads(references: References) -> Iterator[CsvRead]:
    if "sv" not in fold(references.sql):
        return
    text = tokens_of(references.sql)
    target, source_start = _plain_insert(text)
    for index, token in enumerate(text.tokens[:-1]):
        is_name = token.kind in (TokenKind.WORD, TokenKind.QUOTED_NAME) and fold(token.value) in _FUNCTIONS
        if is_name and text.tokens[index + 1][:2] == (TokenKind.SYMBOL, "("):
            files, *named = _arguments(text.part(index + 1, len(text.tokens)))
            if files:
                options = dict(_option(argument) for argument in named if argument)
                yield CsvRead(files.text, options, target if token.start == source_start else None)
    for table in references.tables:
        if not table.is_written and _CSV_FILE.search(name := ".".join(table.path)):
            yield CsvRead(quote_literal(name), {}, target if table.span[0] == source_start else None)


def _arguments(call: StatementText) -> Iterator[StatementText | None]:
    """Yields each argument of a call, whose text starts at the opening bracket."""
    end = next(index for index, _ in top_level(call.tokens) if index)
    start = 1
    commas = [i + 1 for i, token in top_level(call.tokens[1:end]) if token[:2] == (TokenKind.SYMBOL, ",")]
    for stop in (*commas, end):
        yield call.part(start, stop) if stop > start else None
        start = stop + 1


def _option(argument: StatementText) -> tuple[str, str]:
    name = argument.tokens[0]
    value = re.sub(r"^\s*(:=|=>|=)", "", argument.text[name.end :]).strip()
    return _SYNONYMS.get(fold(name.value), fold(name.value)), value or "true"


def _plain_insert(text: StatementText) -> tuple[Target | None, int | None]:
    """Returns the target of `INSERT INTO t [SELECT *] FROM source`, and where the source starts."""
    reader = TokenReader(text)
    try:
        reader.expect("INSERT")
        reader.accept_any("OR REPLACE", "OR IGNORE")
        reader.expect("INTO")
        name = reader.qualified_name("a table name", max_parts=3)
        by_name = reader.accept_any("BY NAME", "BY POSITION") == "BY NAME"
        has_columns = reader.at("(") and reader.keyword(1) not in ("SELECT", "FROM")
        columns = reader.bracketed_list(lambda: reader.name("a column name")) if has_columns else ()
        reader.accept("(")
        reader.accept("SELECT", "*")
        reader.expect("FROM")
    except StatementError:
        return None, None
    source, rest = reader.peek(), [token for _, token in top_level(text.tokens)]
    is_reshaped = source and any(t.start > source.start and fold(t.value) in ("select", "join", ",") for t in rest)
    return (Target(CopyTable(name, columns), by_name), source.start) if source and not is_reshaped else (None, None)
