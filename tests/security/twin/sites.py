"""One world on a server of its own, or on a primary with a replica."""

from contextlib import ExitStack, contextmanager

from tests.security.twin.wire import Line
from tests.security.twin.worlds import ATTRIBUTES, file_of
from tests.support.cluster import Cluster
from tests.support.harness import Server, password_of


class Site(ExitStack):
    def __init__(self, world, path):
        """`path` is "direct", or "slices" to turn the direct path off."""
        super().__init__()
        self.world, self.path = world, path

    def start(self, folder, postgres):
        """Given the URL of a PostgreSQL server for the catalog, Maria reads from a replica."""
        folder.mkdir()
        settings = {"direct_path": self.path == "direct"}
        if postgres:
            settings["primary_address"] = "the-primary:5433"  # A hint names it, and the real ports differ.
            cluster = self.enter_context(Cluster(folder, postgres, **settings)).start(1)
            self._primary, self.readers_server = cluster.primary, cluster.replicas[0]
        else:
            self._primary = self.readers_server = Server(folder, **settings).start()
            self.callback(self._primary.stop)
            self._primary.add_cast()
        admin = self._primary.connect("admin")
        admin.execute("CREATE ROLE sales_eu; GRANT ROLE sales_eu TO USER maria")
        for name, value in ATTRIBUTES.items():
            admin.execute(f"ALTER USER maria SET ATTRIBUTE {name} = '{value}'")
        (self._primary.files("olivia") / "world.duckdb").write_bytes(file_of(self.world))
        self.owner = self._primary.connect("olivia")
        self.owner.execute("CREATE DATABASE world FROM 'world.duckdb'; USE world")
        self.reader = self._preview = None

    def share(self, pair):
        for line in (self.reader, self._preview):
            if line:
                line.connection.close()
        # After each commit that changes a definition, the server compiles the database's shares again.
        self.owner.execute("DROP SHARE IF EXISTS shared; DROP SHARE IF EXISTS linked")
        if pair.starts_afresh:
            self.owner.execute("CREATE OR REPLACE DATABASE world FROM 'world.duckdb'")
        self.owner.execute(f"BEGIN; {pair.definitions[self.world]}; COMMIT")
        self._url = self.owner.value(pair.shares[self.world])
        self.owner.execute("GRANT READ ON SHARE shared TO maria")
        if pair.later_changes:
            self.owner.execute(f"BEGIN; {pair.later_changes[self.world]}; COMMIT")
        self._preview = None
        self.reader = self._auditor() if pair.has_switches else Line(self.readers_server.connect("maria", "shared"))

    def preview(self):
        """Returns the owner's connection that reads the share as Maria."""
        if not self._preview:
            self._preview = Line(self._primary.connect("olivia"))
            self._preview.connection.execute(f"ATTACH '{self._url}' AS shared (AS USER maria); USE shared")
        return self._preview

    @contextmanager
    def as_builder(self):
        """Yields a connection of Maria's to the share, while she is a builder with the database `mine`."""
        with self._primary.connect("admin") as admin:
            admin.execute("GRANT ROLE builder TO USER maria")
            with self._primary.connect("maria", "shared") as maria:
                maria.execute("CREATE DATABASE mine")
                yield Line(maria)
                maria.execute("DROP DATABASE mine")
            admin.execute("REVOKE ROLE builder FROM USER maria")

    def _auditor(self):
        """Returns a connection that acts for Maria, of a login that may see more than she does."""
        with self._primary.connect("admin") as admin:
            admin.execute(f"""
                CREATE USER IF NOT EXISTS audra PASSWORD '{password_of("audra")}';
                CREATE ROLE IF NOT EXISTS auditors; GRANT ROLE auditors TO audra;
                GRANT IMPERSONATE ON USER maria, ROLE auditors TO audra; GRANT SET ON ATTRIBUTE region TO audra""")
        self.owner.execute("GRANT READ ON SHARE shared TO ROLE auditors")
        url = self.owner.value("CREATE SHARE linked FROM world (ACCESS UNRESTRICTED)")
        return Line(self.readers_server.connect("audra", "shared", options="-c role=maria"), url)
