"""The system tables on an embedded DuckDB, for tests that need no server."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import duckdb

from policy.postgres.surroundings import Surroundings
from policy.rewrite.analyze import read_references
from policy.rewrite.rewriter import Substitute, rewrite
from policy.sql.definitions import (
    Column,
    Constraint,
    Definitions,
    Index,
    Macro,
    MacroParameter,
    Relation,
    Schema,
    Sequence,
    UserType,
)
from policy.sql.quoting import fold, quote_literal
from server.engine.pg_catalog.installer import SystemTableCache, SystemTables, find_function, find_relation
from server.engine.pg_catalog.visible import VisibleDatabase
from server.ipc.values import Activity
from tests.support.harness import CASES

SEALED = dict.fromkeys(
    (
        "enable_external_access",
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "python_enable_replacements",
    ),
    False,
)

SHOP = Definitions(
    schemas=(Schema("main"), Schema("sales")),
    relations=(
        Relation(
            "main",
            "customers",
            "table",
            (
                Column("id", "INTEGER", nullable=False),
                Column("Full Name", "VARCHAR", nullable=False, comment="As printed"),
                Column("tags", "VARCHAR[]"),
                Column("seen", "TIMESTAMP WITH TIME ZONE"),
            ),
            (Constraint("customers_pkey", "PRIMARY KEY", ("id",)), Constraint("named", "UNIQUE", ("Full Name",))),
            comment="Who buys",
        ),
        Relation(
            "main",
            "orders",
            "table",
            (
                Column("day", "DATE", nullable=False),
                Column("id", "BIGINT", nullable=False),
                Column("customer", "INTEGER"),
                Column("total", "DECIMAL(10,2)"),
                Column("items", "INTEGER", default="1"),
            ),
            (
                Constraint("orders_pkey", "PRIMARY KEY", ("id", "day")),
                Constraint("placed_by", "FOREIGN KEY", ("customer",), None, "customers", ("id",)),
                Constraint("positive", "CHECK", ("items",), "(items > 0)"),
            ),
            (Index("by_total", False, ("total", "customer")),),
        ),
        Relation("sales", "ones", "view", (Column("one", "INTEGER"),), query="SELECT 1 AS one", sql="CREATE VIEW …"),
    ),
    macros=(Macro("main", "doubled", "scalar", (MacroParameter("x", "INTEGER"),), "(x * 2)"),),
    sequences=(Sequence("sales", "tickets", 1, 2**63 - 1, 1, False),),
    types=(UserType("main", "mood", "ENUM('low', 'high')", ("low", "high")),),
)

# This makes the same objects in PostgreSQL.
SHOP_DDL = f"""
    CREATE SCHEMA main; DROP SCHEMA public; SET search_path = main;
    {(CASES / "browsed_tables.sql").read_text()}
    ALTER TABLE customers RENAME CONSTRAINT customers_id_pkey TO customers_pkey;
    ALTER TABLE customers ADD CONSTRAINT named UNIQUE ("Full Name");
    ALTER TABLE orders RENAME CONSTRAINT orders_id_day_pkey TO orders_pkey;
    ALTER TABLE orders RENAME CONSTRAINT orders_items_check TO positive;
    ALTER TABLE orders RENAME CONSTRAINT orders_customer_id_fkey TO placed_by;
    CREATE FUNCTION doubled(x integer) RETURNS integer LANGUAGE sql AS 'SELECT x * 2';
    CREATE SEQUENCE sales.tickets;
    CREATE TYPE mood AS ENUM ('low', 'high');
"""


@dataclass
class FixedSessionView:
    visible: dict = field(default_factory=lambda: {VisibleDatabase("shop", "ana", True, 1, True): SHOP})
    user_name: str = "bo"
    process_id: int = 42
    current_database: str = "shop"
    search_path: tuple = ("main",)
    settings: dict = field(default_factory=lambda: {"search_path": "main", "TimeZone": "UTC", "server_version": "15.4"})
    known_roles: tuple = (("bo", True), ("explorer", False))
    listings: dict = field(default_factory=dict)
    definitions_read: int = 0

    def databases(self):
        return list(self.visible)

    def definitions(self, database):
        self.definitions_read += 1
        return self.visible[database]

    def connectable_databases(self):
        return [(database.name, database.owner) for database in self.visible]

    def roles(self):
        return self.known_roles

    def activity(self):
        started = datetime(2026, 1, 1, tzinfo=UTC)
        return [Activity(self.process_id, self.user_name, "::1", started, "active", started, self.current_database)]

    def start_time(self):
        return 1_767_225_600.0

    def listing(self, name):
        return self.listings.get(name, [])


@dataclass
class SystemResolver:
    """Installs each system table and function that a statement names, and leaves every other name to DuckDB."""

    system: SystemTables
    session_view: FixedSessionView
    is_gated = False

    def table(self, name):
        schema, table = _split(name.path)
        if generated := self._installed(find_relation(schema, table)):
            visible = (self.session_view.current_database, schema or "pg_catalog", table)
            return Substitute(("temp", "main", generated), visible)
        return None

    def function(self, path, is_table):
        return self._installed(find_function(*_split(path), is_table))

    def type(self, path):
        return None

    def _installed(self, generated):
        if generated:
            self.system.install(generated, self.session_view)
        return generated


def _split(path):
    *schema, name = map(fold, path)
    return ".".join(schema) or None, name


class Embedded:
    def __init__(self, session_view=None, cache=None, connection=None):
        self.session_view = session_view or FixedSessionView()
        self.connection = connection or duckdb.connect(config={"threads": 1, **SEALED})
        self.connection.execute("SET TimeZone = 'UTC'")
        self.connection.execute(f'CREATE TEMP MACRO "current_user"() AS {quote_literal(self.session_view.user_name)}')
        self.system = SystemTables(self.connection, cache or SystemTableCache())

    def rows(self, sql, parameters=None, postgres=False):
        return self.connection.execute(self.rewritten(sql, postgres), parameters).fetchall()

    def column(self, sql, **options):
        return [row[0] for row in self.rows(sql, **options)]

    def rewritten(self, sql, postgres):
        references = read_references(sql, postgres, 100_000, Surroundings())
        assert references.problem is None
        return rewrite(references, SystemResolver(self.system, self.session_view)).sql
