"""One in-memory catalog, and the making of views and macros in it."""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from catalog.errors import SqlState, StatementError
from policy.enforce import functions
from policy.enforce.identity import Identity
from policy.secure_views.body_rules import SESSION_KEYWORDS
from policy.sql.definitions import DEFAULT_SCHEMA, Column
from policy.sql.duckdb_trees import GENERATED_PREFIX, Node
from policy.sql.quoting import quote_identifier
from server.engine.duck.connection import Connection, define_macros


class CatalogBuilder:
    def __init__(self, connection: Connection, name: str | None = None) -> None:
        """Nothing else may use the connection during a call of any method."""
        self.catalog = f"{GENERATED_PREFIX}{name or uuid.uuid4().hex}"
        self._shared_connection = connection
        self._numbers, self._group = itertools.count(1), ""
        self._recorded: list[str] = []
        self._temporary_views: list[str] = []
        connection.detach(self.catalog)  # The previous catalog of this name may have failed to close.
        try:
            # DuckDB's listings skip a hidden catalog. A builder's transaction that had listed this one would
            # otherwise fail once the next version took its name.
            connection.run(f"ATTACH ':memory:' AS {quote_identifier(self.catalog)} (TYPE duckdb, HIDDEN true)")
            connection.run("; ".join(map(self._on_copied_lists, functions.READ_HIDDEN_ITEMS)))
            connection.set_identity(Identity("", None, ()))
            # With a parameter that no caller supplies, a use of the bare keyword fails to bind.
            traps = {f"{quote_identifier(keyword)}(unsupported)": "NULL" for keyword in SESSION_KEYWORDS}
            connection.apply("keywords", "traps", define_macros(traps))
        except BaseException:
            self.close()
            raise

    @contextmanager
    def recording(self) -> Iterator[list[str]]:
        """Gathers the statements that make objects. Their names are unique, so a later catalog can replay them."""
        self._group, self._recorded = f"{uuid.uuid4().hex}_", []
        try:
            with self._shared_connection.undisturbed():
                yield self._recorded
        finally:
            self._group, self._recorded = "", []

    def undisturbed(self) -> AbstractContextManager[None]:
        return self._shared_connection.undisturbed()

    def replay(self, statements: Sequence[str]) -> None:
        for statement in statements:
            self._connection().run(statement)

    def parse(self, sql: str) -> Node:
        return self._connection().parse(sql)

    def render(self, query: Node) -> str:
        return self._connection().render(query)

    def plan(self, sql: str) -> Node:
        return self._connection().plan(sql)

    def value(self, sql: str) -> object:
        return self._connection().value(sql)

    def columns(self, sql: str) -> tuple[Column, ...]:
        columns = self._connection().bind(sql).columns
        if columns is None:
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "its columns are not known until it runs")
        return columns

    def create_view(self, schema: str, name: str, sql: str, secure: bool = False) -> tuple[str, str, str]:
        path = (self.catalog, schema, name)
        if schema != DEFAULT_SCHEMA:
            self._connection().run(f"CREATE SCHEMA IF NOT EXISTS {quote_identifier(self.catalog, schema)}")
        self._create(f"CREATE OR REPLACE {'SECURE ' * secure}VIEW {quote_identifier(*path)} AS {sql}")
        return path

    def create_barrier(self, sql: str) -> tuple[str, str, str]:
        return self.create_view(DEFAULT_SCHEMA, self._new_name(), sql, secure=True)

    def create_macro(self, overloads: Sequence[str], name: str | None = None) -> str:
        name = name or self._new_name()
        path = quote_identifier(self.catalog, DEFAULT_SCHEMA, name)
        self._create(f"CREATE OR REPLACE MACRO {path} {', '.join(overloads)}")
        return name

    def create_placeholder(self, suffix: str, sql: str) -> str:
        """Makes a temporary view for other views to bind against. Each reader defines its own under the same name."""
        name = f"{self.catalog}{suffix}"
        self._connection().run(f"CREATE OR REPLACE TEMP VIEW {quote_identifier(name)} AS {sql}")
        self._temporary_views.append(name)
        return name

    def close(self) -> None:
        self._shared_connection.detach(self.catalog)
        for name in self._temporary_views:
            self._shared_connection.run(f"DROP VIEW IF EXISTS temp.main.{quote_identifier(name)}")

    def _create(self, statement: str) -> None:
        self._connection().run(statement)
        if self._group:
            self._recorded.append(statement)

    def _on_copied_lists(self, name: str) -> str:
        """Replaces a built-in wherever this catalog is the search path. A copy holds no other row's items."""
        call = f"system.main.{quote_identifier(name)}(list_transform(a, lambda x: x), list_transform(b, lambda x: x))"
        return f"CREATE MACRO {quote_identifier(self.catalog, DEFAULT_SCHEMA, name)}(a, b) AS {call}"

    def _new_name(self) -> str:
        return f"{GENERATED_PREFIX}private{self._group}{next(self._numbers)}"

    def _connection(self) -> Connection:
        self._shared_connection.use(self.catalog)
        return self._shared_connection
