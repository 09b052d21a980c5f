import duckdb
import pytest

from policy.enforce.exposure import expose
from policy.enforce.identity import Identity
from policy.secure_views.compiler import Source
from policy.secure_views.rule_fits import KnownFits, RuleFits
from policy.sql.quoting import quote_identifier
from server.engine.duck.connection import Connection
from server.engine.duck.definitions_reader import read_definitions
from server.engine.sandbox.duckdb_config import EMPTY_CATALOG
from server.engine.share.catalog_builder import CatalogBuilder


class Database:
    def __init__(self, script):
        self.connection = Connection(duckdb.connect(config={"threads": 1}))
        self.connection.run(f"ATTACH ':memory:' AS {quote_identifier(EMPTY_CATALOG)}; ATTACH ':memory:' AS db; USE db")
        self.connection.set_identity(Identity("", None, ()))
        self.connection.run(script)
        self.source = Source("db", "db", read_definitions(self.connection, "db"))
        self.builder = CatalogBuilder(Connection(self.connection.raw))

    def exposure(self, policy):
        fits = RuleFits(self.source, lambda: self.builder, KnownFits())
        return expose(policy, self.source.definitions, self.source.search_path, fits)


@pytest.fixture(scope="module")
def database(request):
    """Gives a database in this process, made by the module's `SCRIPT`."""
    return Database(request.module.SCRIPT)
