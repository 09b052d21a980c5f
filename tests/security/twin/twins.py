"""Sends the same statements to two servers and to embedded DuckDB, and compares all that comes back."""

from contextlib import ExitStack, contextmanager

import duckdb
from hypothesis import HealthCheck, Phase, given, seed, settings
from psycopg import pq

from server.pgtypes.encoder import ARROW_SETTINGS, CellEncoder
from tests.harness import Server
from tests.security.twin.policies import policy_pairs
from tests.security.twin.statements import conversations
from tests.security.twin.worlds import MARK, PATTERN, PERMITTED, VISIBLE, build_world

_QUIET = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
_CONVERSATIONS_PER_POLICY = 100


class Leak(AssertionError):
    """The two servers answered differently, or one showed a hidden value."""


class WrongAnswer(AssertionError):
    """The servers agreed with each other, and not with embedded DuckDB."""


@contextmanager
def start_twins(folder):
    with ExitStack() as stack:
        servers = []
        for name in ("mild", "hostile"):
            (folder / name).mkdir()
            server = Server(folder / name)
            servers.append(server.start())
            stack.callback(server.stop)
            server.add_cast().connect("admin").execute("CREATE ROLE sales_eu; GRANT ROLE sales_eu TO USER maria")
            server.connect("admin").execute("ALTER USER maria SET ATTRIBUTE region = 'EU'")
            row_groups = build_world(server.files("olivia") / "world.duckdb", is_hostile=name == "hostile")
            server.connect("olivia").execute("CREATE DATABASE world FROM 'world.duckdb'")
        assert row_groups > 3
        yield Twins(servers)


class Twins:
    def __init__(self, servers):
        self.statement_count = self.error_count = self.verified_count = 0
        self._servers = servers

    def run(self, statement_count, first_seed=0, conversations_per_policy=_CONVERSATIONS_PER_POLICY):
        for number in range(first_seed, first_seed + statement_count):
            for pair in _examples(policy_pairs(), number, 5)[1:]:  # The first is always the simplest.
                self._apply(pair)
                for conversation in _examples(conversations, f"{number} {pair}", conversations_per_policy):
                    self._converse(conversation, pair)
                if self.statement_count >= statement_count:
                    return

    def _apply(self, pair):
        self._consumers = []
        for server, bodies in zip(self._servers, (pair.mild, pair.hostile), strict=True):
            server.close_connections()
            views = ", ".join(
                f"SECURE VIEW {'REPLACES' * (t in pair.permitted)} {t} AS ({body})" for t, body in bodies.items()
            )
            server.connect("olivia").execute(f"""
                CREATE OR REPLACE SHARE shared FROM world (INCLUDE_PATTERN '{PATTERN}', UPDATE {pair.update})
                WITH {views}; GRANT READ ON SHARE shared TO maria""")
            self._consumers.append(server.connect("maria", "shared"))
        self._preview = server.connect("olivia")
        url = self._preview.rows("DESCRIBE SHARE shared")[0][1]
        self._preview.execute(f"ATTACH '{url}' AS shared (AS USER maria); USE shared")
        self._embedded = embedded = duckdb.connect(config=dict(ARROW_SETTINGS))
        embedded.execute("SET TimeZone = 'UTC'; CREATE TEMP MACRO current_email() AS 'maria@acme.com'")
        embedded.execute(f"ATTACH ':memory:' AS raw; USE raw; {PERMITTED.format(ssn='')} USE memory")
        embedded.execute("".join(f"CREATE TABLE {name} AS {sql};" for name, sql in pair.permitted.items()) + VISIBLE)

    def _converse(self, conversation, pair):
        for step in conversation:
            for consumer in self._consumers:  # Both servers work at once.
                _send(consumer.pgconn, step)
            expected = self._ask_embedded(step) if step.is_plain else None
            mild, hostile = (_observe(consumer, step) for consumer in self._consumers)
            story = f"\n{conversation}\n{step.sql}\n{pair}\nmild: {str(mild)[:1500]}\nhostile: {str(hostile)[:1500]}"
            if mild != hostile or MARK in str(hostile):
                raise Leak(story)
            assert "XX000" not in str(mild["errors"]), story
            if step.is_plain and expected != (None if mild["errors"] else mild["rows"]):
                raise WrongAnswer(f"{story}\nembedded: {str(expected)[:1500]}")
            if step.is_plain and len(conversation) == 2 and conversation[0].is_plain:
                _send(self._preview.pgconn, step)
                assert _observe(self._preview, step) == hostile, f"the owner's preview differs{story}"
            self.statement_count += 1
            self.error_count += bool(mild["errors"])
            self.verified_count += expected is not None
        if not all(step.sql.startswith(("SELECT", "WITH")) for step in conversation):
            for consumer in self._consumers:
                consumer.execute("ROLLBACK; DISCARD ALL")
                consumer.notices.clear()

    def _ask_embedded(self, step):
        """Its rows as the wire would write them, or None if it fails."""
        zone = self._consumers[0].info.parameter_status("TimeZone")
        try:
            result = self._embedded.execute(f"SET TimeZone = '{zone}'").sql(step.sql)
            encoder = CellEncoder([str(kind) for kind in result.types], [False] * len(result.types), zone)
            return _arranged([tuple(row) for batch in result.to_arrow_reader() for row in encoder.rows(batch)], step)
        except (duckdb.Error, OSError):
            return None


def _examples(strategy, seed_value, count):
    drawn = []
    settings(_QUIET, max_examples=count)(seed(seed_value)(given(strategy)(lambda example: drawn.append(example))))()
    return drawn


def _send(connection, step):
    if step.parameters is None:
        connection.send_query(step.sql.encode())
    else:
        connection.send_query_params(step.sql.encode(), [value and value.encode() for value in step.parameters])
    while connection.flush():
        pass


def _observe(consumer, step):
    connection, seen = consumer.pgconn, {"errors": [], "tags": [], "columns": [], "rows": []}
    while (result := connection.get_result()) is not None:
        while result.status == pq.ExecStatus.COPY_OUT and (data := connection.get_copy_data(0))[0] >= 0:
            seen["rows"].append(bytes(data[1]))
        if result.status == pq.ExecStatus.FATAL_ERROR:
            seen["errors"].append([result.error_field(field) for field in pq.DiagnosticField])
        fields = range(result.nfields if result.status == pq.ExecStatus.TUPLES_OK else 0)
        about = (result.fname, result.ftype, result.fmod, result.fsize, result.ftable, result.ftablecol)
        seen["tags"].append(result.command_status)
        seen["columns"] += [[read(field) for read in about] for field in fields]
        seen["rows"] += [tuple(result.get_value(row, field) for field in fields) for row in range(result.ntuples)]
    notices, consumer.notices[:] = list(consumer.notices), []
    return seen | {"rows": _arranged(seen["rows"], step), "notices": notices, "status": connection.transaction_status}


def _arranged(rows, step):
    return rows if step.is_ordered else sorted(rows, key=repr)
