"""Statements on the temporary objects that a session holds itself. The SQL inside them is left as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from catalog.errors import SqlState, StatementError
from policy.sql.definitions import DEFAULT_SCHEMA, Constraint
from policy.sql.quoting import fold
from policy.sql.tokenizer import StatementText, tokens_of, top_level, with_each_value
from policy.statements.sql import starts_query
from policy.statements.token_reader import TokenReader

Path = tuple[str, ...]
Kind = Literal["table", "view", "macro"]
OnCommit = Literal["PRESERVE ROWS", "DELETE ROWS", "DROP"]

TEMPORARY_SCHEMA = "pg_temp"
_QUALIFIERS = ((), ("temp",), ("temp", DEFAULT_SCHEMA), (TEMPORARY_SCHEMA,))
_KINDS: dict[str | None, Kind] = {"TABLE": "table", "VIEW": "view", "MACRO": "macro", "FUNCTION": "macro"}
_TEMPORARY = tuple(f"{scope}{word}" for scope in ("", "LOCAL ", "GLOBAL ") for word in ("TEMPORARY", "TEMP"))
_NOT_IN_A_COLUMN = ("AS", "CHECK", "COLLATE", "FOREIGN", "GENERATED", "LIKE", "REFERENCES")
_AFTER_A_DEFAULT = ("NOT NULL", "PRIMARY KEY", "UNIQUE", "CONSTRAINT", *_NOT_IN_A_COLUMN)
_AFTER_A_TYPE = ("NULL", "DEFAULT", *_AFTER_A_DEFAULT)
# This is the default limit on a query's tokens, in which each value counts.
_MAX_VALUES_TOKENS = 250_000


@dataclass(frozen=True)
class DeclaredColumn:
    name: str
    type: str | None
    nullable: bool = True
    default: str | None = None


@dataclass(frozen=True)
class Create:
    kind: Kind
    name: str
    columns: tuple[DeclaredColumn, ...] = ()
    """A table's or a view's columns, or a macro's parameters. They have types only if there is no `body`."""
    body: StatementText | None = None
    or_replace: bool = False
    if_not_exists: bool = False
    on_commit: OnCommit = "PRESERVE ROWS"
    with_data: bool = True
    is_scalar: bool = False
    keys: tuple[Constraint, ...] = ()
    """A key that the statement does not name has an empty name."""


@dataclass(frozen=True)
class Insert:
    table: Path
    columns: tuple[str, ...]
    source: StatementText | Sequence[Sequence[str]]
    """A query, or the text of each value of each row."""


@dataclass(frozen=True)
class Delete:
    table: Path
    alias: str
    condition: str | None


@dataclass(frozen=True)
class Update:
    table: Path
    alias: str
    condition: str | None
    columns: tuple[str, ...]
    values: tuple[str, ...]


@dataclass(frozen=True)
class Truncate:
    table: Path


@dataclass(frozen=True)
class Tune:
    """ANALYZE or CREATE INDEX, which can change no answer."""

    command: str
    table: Path
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Drop:
    kind: Kind
    names: tuple[Path, ...]
    if_exists: bool


TemporaryStatement = Create | Insert | Update | Delete | Truncate | Tune | Drop


def temporary_key(path: Sequence[str]) -> str | None:
    """Returns the folded name of the temporary object that a path can mean, if it can mean one."""
    *qualifier, name = map(fold, path)
    return name if tuple(qualifier) in _QUALIFIERS else None


def parse_temporary(text: StatementText, is_held: Callable[[Path], bool], folds: bool) -> TemporaryStatement | None:
    """Returns None for a write to a table that is not held. If `folds`, an unquoted name is put in lower case."""
    parser = _Parser(text, is_held, folds)
    statement = parser.statement()
    if statement:
        parser.finish()
    return statement


def into_temporary(text: StatementText) -> int | None:
    """Returns the index of the INTO in `SELECT … INTO TEMP`."""
    reader = TokenReader(text)
    for index, _ in top_level(text.tokens) if "into" in text.text.lower() else ():
        if reader.keyword(index) == "INTO" and any(reader.at(*each.split(), ahead=index + 1) for each in _TEMPORARY):
            return index
    return None


class _Parser(TokenReader):
    def __init__(self, text: StatementText, is_held: Callable[[Path], bool], folds: bool) -> None:
        super().__init__(text)
        self._is_held, self._new_name = is_held, self.folded_name if folds else self.name
        self._keys: list[Constraint] = []

    def statement(self) -> TemporaryStatement | None:
        if starts_query(self):
            return self._select_into()
        if self.accept("CREATE"):
            return self._index_statement() if self.accept("INDEX") else self._create()
        if self.accept("DROP"):
            return self._drop()
        command = self.accept_any("INSERT INTO", "DELETE FROM", "TRUNCATE TABLE", "TRUNCATE", "ANALYZE", "UPDATE")
        if not (command and self.at_name() and self._is_held(table := self._path())):
            return None
        self._refuse_clauses()
        if command == "INSERT INTO":
            return self._insert(table)
        if command == "DELETE FROM":
            return Delete(table, self._alias(table), self._condition())
        if command == "UPDATE":
            alias = self._alias(table)
            self.expect("SET")
            columns, values = zip(*self.comma_list(self._assignment), strict=True)
            return Update(table, alias, self._condition(), columns, values)
        return Tune(command, table, self._column_names()) if command == "ANALYZE" else Truncate(table)

    def _alias(self, table: Path) -> str:
        has_alias = self.accept("AS") or (self.at_name() and self.keyword() not in ("WHERE", "USING", "SET"))
        return self.name("an alias") if has_alias else table[-1]

    def _condition(self) -> str | None:
        if self.at("USING") or self.at("FROM"):
            raise self._unsupported(str(self.keyword()), "Use a subquery, as in WHERE EXISTS (…).")
        return self.until("a condition").text if self.accept("WHERE") else None

    def _assignment(self) -> tuple[str, str]:
        name = self.name("a column name")
        self.expect("=")
        return name, self._before("a value", "WHERE", "FROM")

    def _before(self, what: str, *phrases: str) -> str:
        """Reads at least one token, up to a comma, a closing bracket or one of the phrases outside brackets."""
        start, whole = self._index, self.until(what, ",", ")")
        for index, _ in top_level(whole.tokens):
            self._index = start + index
            is_comparison = self.at("DISTINCT", "FROM", ahead=-1)
            if index and not is_comparison and any(self.at(*phrase.split()) for phrase in phrases):
                break
        else:
            self._index = start + len(whole.tokens)
        return self._statement.part(start, self._index).text

    def _create(self) -> Create | None:
        or_replace = self.accept("OR", "REPLACE")
        if not self.accept_any(*_TEMPORARY) or self.keyword() not in _KINDS:
            return None
        kind = _KINDS[self.choose("TABLE", "VIEW", "MACRO", "FUNCTION")]
        if_not_exists, name = self.if_not_exists(or_replace), self._object_name()
        has_list = not self.accept("(", ")") and self.at("(")
        columns = tuple(filter(None, self.bracketed_list(lambda: self._column(kind)))) if has_list else ()
        on_commit: OnCommit = "PRESERVE ROWS"
        if kind == "table" and self.accept("ON", "COMMIT"):
            on_commit = self.choose("PRESERVE ROWS", "DELETE ROWS", "DROP")
        if kind == "table" and columns and all(column.type for column in columns):
            return Create(kind, name, columns, None, or_replace, if_not_exists, on_commit, keys=tuple(self._keys))
        if self._keys or any(column != DeclaredColumn(column.name, None) for column in columns):
            raise self.error("either each column has a type, or none has and AS follows")
        self.expect("AS")
        is_scalar = kind == "macro" and not self.accept("TABLE")
        if not (is_scalar or starts_query(self)):
            raise self.expected("a query")
        start, body, with_data = self._index, self.until("a query"), True
        for ending in (("WITH", "DATA"), ("WITH", "NO", "DATA")) if kind == "table" else ():
            if len(body.tokens) > len(ending) and self.at(*ending, ahead=-len(ending)):
                body, with_data = self._statement.part(start, self._index - len(ending)), "NO" not in ending
        return Create(kind, name, columns, body, or_replace, if_not_exists, on_commit, with_data, is_scalar)

    def _column(self, kind: Kind) -> DeclaredColumn | None:
        """Returns None for a key of the table, as in `UNIQUE (a, b)`."""
        if kind == "table" and self._key(None):
            return None
        column = DeclaredColumn(self._new_name("a name"), None)
        if kind != "table" and not (self.at(",") or self.at(")")):
            raise self._unsupported("a type or a default here")
        if not any(self.at(*phrase.split()) for phrase in (",", ")", *_AFTER_A_TYPE)):
            column = replace(column, type=self._before("a type", *_AFTER_A_TYPE))
        while True:
            if self.accept("NOT", "NULL"):
                column = replace(column, nullable=False)
            elif self.accept("DEFAULT"):
                column = replace(column, default=self._before("a default", *_AFTER_A_DEFAULT))
            elif not (self.accept("NULL") or self._key(column.name)):
                return column

    def _key(self, column: str | None) -> bool:
        """Notes the key that comes next, if one does."""
        name = self._new_name("a name") if self.accept("CONSTRAINT") else ""
        if self.keyword() in _NOT_IN_A_COLUMN:
            hint = "A column can have a name, a type, NOT NULL, a default and a key."
            raise self._unsupported(str(self.keyword()), hint)
        if not (name or self.at("PRIMARY", "KEY") or self.at("UNIQUE")):
            return False
        kind: Literal["PRIMARY KEY", "UNIQUE"] = self.choose("PRIMARY KEY", "UNIQUE")
        columns = (column,) if column else self.bracketed_list(lambda: self.name("a column name"))
        self._keys.append(Constraint(name, kind, columns))
        return True

    def _select_into(self) -> Create | None:
        if (into := into_temporary(self._statement)) is None:
            return None
        self._index = into + 1
        self.accept_any(*_TEMPORARY)
        self.accept_before_name("TABLE")
        name, text = self._object_name(), self._statement.text
        start, end = self._tokens[into].start, self._tokens[self._index - 1].end
        self._index = len(self._tokens)
        return Create("table", name, body=tokens_of(text[:start] + " " * (end - start) + text[end:]))

    def _insert(self, table: Path) -> Insert:
        columns = () if self.at("(") and starts_query(self, 1) else self._column_names()
        if self.accept("DEFAULT", "VALUES"):
            return Insert(table, columns, ((),))
        if not starts_query(self):
            raise self.expected("VALUES or a query")
        start = self._index
        source = self.until("a query")
        reader = TokenReader(with_each_value(self._statement, _MAX_VALUES_TOKENS))
        reader._index = start
        if reader.accept("VALUES"):
            rows = reader.comma_list(lambda: reader.bracketed_list(lambda: reader.until("a value", ",", ")").text))
            if reader.at_end():
                return Insert(table, columns, rows)
        return Insert(table, columns, source)

    def _index_statement(self) -> Tune | None:
        on = next((ahead for ahead in range(5) if self.at("ON", ahead=ahead)), None)
        if on is None or not self.at_name(on + 1):
            return None
        self._index += on + 1
        return Tune("CREATE INDEX", table, self._column_names()) if self._is_held(table := self._path()) else None

    def _drop(self) -> Drop | None:
        if self.keyword() not in _KINDS:
            return None
        kind = _KINDS[self.choose("TABLE", "VIEW", "MACRO", "FUNCTION")]
        if kind == "macro":
            self.accept_before_name("TABLE")
        if_exists = self.accept("IF", "EXISTS")
        try:
            names = self.comma_list(self._path)
        except StatementError:
            return None
        self.accept_any("CASCADE", "RESTRICT")
        return Drop(kind, names, if_exists) if self.at_end() else None

    def _refuse_clauses(self) -> None:
        for index, _ in top_level(self._tokens):
            for words in (("RETURNING",), ("ON", "CONFLICT")):
                if index >= self._index and self.at(*words, ahead=index - self._index):
                    self._index = index
                    raise self._unsupported(" ".join(words))

    def _column_names(self) -> tuple[str, ...]:
        return self.bracketed_list(lambda: self.name("a column name")) if self.at("(") else ()

    def _path(self) -> Path:
        return self.qualified_name("a name", max_parts=3)

    def _object_name(self) -> str:
        if temporary_key(self._path()) is None:
            message = "cannot create a temporary object in a schema that is not temporary"
            raise self.error(message, SqlState.INVALID_OBJECT_DEFINITION, back=1)
        self._index -= 1
        return self._new_name("a name")

    def _unsupported(self, what: str, hint: str | None = None) -> StatementError:
        return self.error(f"a reader's temporary object cannot take {what}", SqlState.FEATURE_NOT_SUPPORTED, hint)
