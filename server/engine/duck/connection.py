"""One DuckDB connection, which takes and returns our types and raises our errors.

Only the Python client's `_seam` module can bind without running and stream without a copy. That module is private,
which is one more reason why DuckDB's version is pinned. No other file uses it.
"""

import json
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import duckdb
import pyarrow as pa
from duckdb import _seam

from catalog.errors import SqlState, StatementError
from policy.enforce.identity import Identity, role_test
from policy.sql.definitions import Column
from policy.sql.duckdb_trees import GENERATED_PREFIX, Node
from policy.sql.quoting import quote_identifier, quote_literal
from server.engine.duck import errors
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG, SERVER_TIME_ZONE
from server.pgtypes.zones import duckdb_zone_name

Values = Mapping[str, object]

TEMP = "temp"
"""The DuckDB catalog that holds a connection's temporary objects."""

# A rollback undoes temporary objects, but not these settings.
_SETTINGS = ("search path", "time zone")
# These errors say nothing about the statement that met them.
PASSING_ERRORS = (
    SqlState.QUERY_CANCELED,
    SqlState.OUT_OF_MEMORY,
    SqlState.INTERNAL_ERROR,
    SqlState.IO_ERROR,
    SqlState.DISK_FULL,
)
# An interrupt that was meant for the statement before can stop the first attempt.
_ROLLBACK_ATTEMPTS = 3
# These bound the kept parses at 8 million characters.
_MAX_PARSED, _MAX_PARSED_CHARS = 256, 16 * 1024
_INCOMING = f"{GENERATED_PREFIX}incoming"

# A batch is large enough to hide the encoder's fixed cost, and small enough that wide rows take only a few MB.
BATCH_ROWS = 16 * 1024


@dataclass(frozen=True)
class Signature:
    """What binding tells about a statement, without running it."""

    columns: tuple[Column, ...] | None
    """None if the statement returns no rows, or if its columns depend on a parameter or on data."""
    parameter_types: Mapping[str, str | None]
    returns_rows: bool
    writes: bool


@dataclass(frozen=True)
class Stream:
    """The result of a statement that has started: its rows, or else how many rows it changed."""

    columns: tuple[Column, ...] | None
    batches: Generator[pa.RecordBatch, None, None]
    """Closing it frees the connection."""
    changed_rows: int | None = None


class _Rows:
    """DuckDB keeps what was registered until the transaction ends. So it is given this, which can then be emptied."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __arrow_c_schema__(self) -> object:
        return self.table.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


class Connection:
    _parsed: ClassVar[dict[str, str]] = {}
    """DuckDB's JSON for recent texts, since a policy parses the same ones many times.

    The text alone is the key, because the sandbox locks each setting that changes a parse, such as `integer_division`.
    """

    def __init__(self, instance: duckdb.DuckDBPyConnection) -> None:
        self.raw = instance.cursor()
        self.in_transaction = self.is_read_only = False
        self.is_aborted = False
        """A statement failed in the open transaction, so DuckDB refuses all others until it ends."""
        self.is_invalidated = False
        """DuckDB met an internal error, and refuses all work from now on."""
        self.is_lost = False
        """Its state could not be found out, so it has been closed and must not be used again."""
        self._passing_error: StatementError | None = None
        self._applied: dict[str, object] = {"time zone": SERVER_TIME_ZONE}
        self._applied_at_begin = self._applied
        self.run("SET errors_as_json = true; SET enable_progress_bar = false")

    def run(self, sql: str, values: Values | None = None) -> list[tuple[Any, ...]]:
        """Runs SQL that the server wrote, and returns all its rows."""
        with self.errors(sql):
            return self.raw.execute(sql, values).fetchall()

    def value(self, sql: str) -> object:
        return self.run(sql)[0][0]

    def run_for_each(self, sql: str, rows: Sequence[Sequence[object]]) -> int:
        """Prepares a write once, runs it for each row of values, and returns how many rows it changed in all."""
        with self.errors(sql):
            return int(self.raw.executemany(sql, rows).rowcount)

    def bind(self, sql: str, values: Values | None = None) -> Signature:
        was_aborted = self.is_aborted
        try:
            with self.errors(sql):
                bound = _seam.bind(self.raw, sql, values=dict(values) if values else None)
        except StatementError as error:
            self.is_aborted = was_aborted  # Unlike running, binding leaves a transaction as it was.
            raise self._with_position(error, sql) from None
        returns_rows = bound.return_type == "query_result"
        columns = tuple(Column(name, str(kind)) for name, kind in zip(bound.names, bound.types, strict=True))
        is_known = returns_rows and all(column.type != "UNKNOWN" for column in columns)
        parameters = {
            name: None if str(kind) in ("UNKNOWN", '"NULL"') else str(kind) for name, kind in bound.parameters
        }
        return Signature(columns if is_known else None, parameters, returns_rows, bound.writes)

    def stream(self, sql: str, values: Values | None = None) -> Stream:
        with self.errors(sql):
            result = _seam.submit(self.raw, sql, dict(values) if values else None, "stream", BATCH_ROWS)
            columns = tuple(Column(entry[0], str(entry[1])) for entry in result.description or ())
            return_type, reader = result.return_type, result.arrow_reader()
            if return_type != "query_result":
                counts = [batch.column(0)[0].as_py() for batch in reader if batch.num_rows]
                return Stream(None, no_batches(), counts[0] if counts and return_type == "changed_rows" else None)
        batches = self._batches(reader, sql)
        next(batches)  # From here on, closing the generator closes the reader.
        return Stream(columns, batches)

    def parse(self, sql: str) -> Node:
        """The tree is the caller's to change."""
        if (text := self._parsed.get(sql)) is None:
            text = self._serialized("json_serialize_sql", sql)
            if len(self._parsed) >= _MAX_PARSED:
                self._parsed.clear()
            if max(len(text), len(sql)) <= _MAX_PARSED_CHARS and not text.startswith('{"error":true'):
                self._parsed[sql] = text
        tree = _tree_of(text, sql)
        if len(tree["statements"]) != 1:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "exactly one query is expected here")
        query: Node = tree["statements"][0]["node"]
        return query

    def render(self, query: Node) -> str:
        tree = json.dumps({"error": False, "statements": [{"node": query, "named_param_map": []}]})
        return str(self.run("SELECT system.main.json_deserialize_sql($tree)", {"tree": tree})[0][0])

    def plan(self, sql: str) -> Node:
        return _tree_of(self._serialized("json_serialize_plan", sql), sql)

    def profile(self, sql: str, values: Values | None) -> Node | None:
        """Runs a query, drops its rows, and returns the top operator with the rows and the time of each.

        DuckDB has no profile of a query that it answers from statistics alone.
        """
        [(_, text)] = self.run(f"EXPLAIN (ANALYZE, FORMAT json) {sql}", dict(values) if values else None)
        operator: Node | None = json.loads(text).get("operator", [None])[0]
        while operator and operator["type"] in ("RESULT_COLLECTOR", "EXPLAIN_ANALYZE"):
            operator = operator["children"][0]
        return operator

    def collations(self, sql: str) -> list[str | None]:
        """Returns the collation of each column of a plain SELECT. DuckDB leaves collations out of a type's text."""
        node = self.plan(sql)["plans"][0]
        while node["type"] != "LOGICAL_PROJECTION":
            node = node["children"][0]
        return [(item["return_type"].get("type_info") or {}).get("collation") or None for item in node["expressions"]]

    def check_syntax(self, sql: str) -> None:
        with self.errors(sql):
            self.raw.extract_statements(sql)

    def insert(self, target: str, batch: pa.RecordBatch) -> None:
        """Inserts the batch into `target`, which is SQL for a table, with or without a list of columns."""
        numbered = batch.rename_columns([f"c{index}" for index in range(batch.num_columns)])
        with self.registered(pa.Table.from_batches([numbered])) as relation:
            self.run(f"INSERT INTO {target} FROM {relation}")

    @contextmanager
    def registered(self, table: pa.Table) -> Iterator[str]:
        """Yields SQL for a relation with the table's rows."""
        rows = _Rows(table)
        with self.errors():
            self.raw.register(_INCOMING, rows)
        try:
            yield quote_identifier(TEMP, "main", _INCOMING)
        finally:
            rows.table = pa.Table.from_batches([], table.schema)
            with suppress(duckdb.Error):  # This fails in an aborted transaction, whose rollback removes the view.
                self.raw.unregister(_INCOMING)

    def begin(self, read_only: bool) -> None:
        self._begin_or_end("BEGIN READ ONLY" if read_only else "BEGIN")
        self.in_transaction, self.is_read_only, self._applied_at_begin = True, read_only, dict(self._applied)

    def commit(self) -> None:
        """The transaction is over afterwards. An error alone does not show that it was not committed."""
        applied = self._applied
        self._end()
        self._begin_or_end("COMMIT")
        self._applied = applied

    def rollback(self) -> None:
        """Never raises. At worst the connection is lost, which ends its transaction too."""
        if self.in_transaction:
            self._end()
            with suppress(StatementError):
                self._begin_or_end("ROLLBACK")

    def use(self, catalog: str) -> None:
        self.apply("search path", catalog, f"USE {quote_identifier(catalog, 'main')}")

    def detach(self, catalog: str) -> None:
        """Detaches a DuckDB catalog. Transactions that have touched it keep it until they end."""
        self.use(EMPTY_CATALOG)
        self.run(f"DETACH DATABASE IF EXISTS {quote_identifier(catalog)}")

    def set_time_zone(self, name: str) -> None:
        self.apply("time zone", name, f"SET SESSION TimeZone = {quote_literal(duckdb_zone_name(name))}")

    def set_identity(self, identity: Identity, needs_attributes: bool = True) -> None:
        """Defines the identity functions as temporary macros, which fold to constants and come before built-ins.

        A pool changes the attributes alone, and often. If they are not needed, the earlier ones give way to a macro
        that no call can bind to, and that stays through later changes.
        """
        if not self.has_applied("attributes", identity.attributes):
            if needs_attributes:
                cases = "".join("WHEN {} THEN {} ".format(*map(quote_literal, pair)) for pair in identity.attributes)
                body = f"CASE lower(wanted) {cases}WHEN NULL THEN CAST(NULL AS VARCHAR) END"
                self.apply("attributes", identity.attributes, define_macros({"current_attribute(wanted)": body}))
            else:
                self.apply("attributes", "trap", define_macros({"current_attribute(wanted, unsupported)": "NULL"}))
        if self.has_applied("identity", rest := (identity.name, identity.email, identity.roles)):
            return
        name = quote_literal(identity.name)
        roles = f"CAST([{', '.join(map(quote_literal, identity.roles))}] AS VARCHAR[])"
        macros = {
            '"current_user"()': name,
            '"session_user"()': name,
            '"user"()': name,
            "current_email()": f"CAST({quote_literal(identity.email)} AS VARCHAR)",
            "session_roles()": roles,
            "is_role_in_session(wanted)": role_test(roles, "wanted"),
        }
        self.apply("identity", rest, define_macros(macros))

    def apply(self, setting: str, value: object, sql: str) -> None:
        """Runs `sql` to give a setting or a temporary object its `value`, unless it has that value already."""
        if not self.has_applied(setting, value):
            self._applied.pop(setting, None)
            self.run(sql)
            self._applied[setting] = value

    def has_applied(self, setting: str, value: object) -> bool:
        return self._applied.get(setting) == value

    def close(self) -> None:
        self.raw.close()

    @contextmanager
    def errors(self, sql: str = "") -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError, pa.ArrowException) as error:  # Arrow's reader wraps DuckDB's errors in its own.
            if self.is_lost:
                message = "the engine's connection for this statement was lost"
                raise StatementError(SqlState.SYSTEM_ERROR, message, "Run the statement again.") from None
            explained = errors.from_duckdb(error, sql)
            self.is_invalidated |= explained.sqlstate == SqlState.INTERNAL_ERROR or "FATAL Error" in str(error)[:12]
            self.is_aborted = self.in_transaction
            if explained.sqlstate in PASSING_ERRORS:
                self._passing_error = replace(explained)
            raise explained from None

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Surrounds work whose result is kept. It raises any error that may not recur, even one that was caught."""
        earlier = self._passing_error
        try:
            yield
        except StatementError:
            if self._passing_error is earlier:
                raise
        if self._passing_error and self._passing_error is not earlier:
            raise replace(self._passing_error, position=None)

    def _begin_or_end(self, sql: str) -> None:
        """Such a statement can fail before or after it takes effect. Then this gets back to having no transaction."""
        try:
            with self.errors():
                self.raw.execute(sql)
        except BaseException:
            self._applied = {}
            if not any(self._try_rollback() for _ in range(_ROLLBACK_ATTEMPTS)):
                self.is_lost = True
                self.close()
            raise

    def _try_rollback(self) -> bool:
        try:
            self.raw.execute("ROLLBACK")
        except (duckdb.Error, MemoryError) as error:
            return "no transaction is active" in str(error)
        return True

    def _end(self) -> None:
        self.in_transaction = self.is_read_only = self.is_aborted = False
        objects = {name: value for name, value in self._applied_at_begin.items() if name not in _SETTINGS}
        self._applied = objects | {name: value for name, value in self._applied.items() if name in _SETTINGS}

    def _with_position(self, error: StatementError, sql: str) -> StatementError:
        """Adds the position that the client's `bind` drops. Planning meets the same error, and keeps the position."""
        if error.sqlstate.startswith("42") and error.position is None:
            try:
                self.plan(sql)
            except StatementError as again:
                error.position = again.position if again.message == error.message else None
        return error

    def _batches(self, reader: pa.RecordBatchReader, sql: str) -> Generator[pa.RecordBatch, None, None]:
        with self.errors(sql), reader:
            yield None
            yield from reader

    def _serialized(self, function: str, sql: str) -> str:
        return str(self.run(f"SELECT system.main.{function}(CAST($sql AS VARCHAR))", {"sql": sql})[0][0])


def _tree_of(text: str, sql: str) -> Node:
    tree: Node = json.loads(text)
    if tree["error"]:
        error_type = {"not implemented": "Not implemented"}.get(tree["error_type"], tree["error_type"].title())
        message = tree["error_message"].replace("can be serialized to json!", "can be run here")
        raise errors.from_fields(error_type, message, tree.get("position"), sql)
    return tree


def no_batches() -> Generator[pa.RecordBatch, None, None]:
    yield from ()


def only_columns(columns: Sequence[Column], present: Collection[str]) -> str:
    """Returns a select list in which columns that are not `present` fail if read, but stay for "Did you mean"."""
    missing = "system.main.error('internal error: a column was not fetched') AS "
    return ", ".join(missing * (column.name not in present) + quote_identifier(column.name) for column in columns)


def define_macros(macros: Mapping[str, str]) -> str:
    return "; ".join(f"CREATE OR REPLACE TEMP MACRO {signature} AS {body}" for signature, body in macros.items())
