"""Embedded DuckDB with only the permitted rows, which says whether an answer that both servers gave is right."""

import duckdb

from server.pgtypes.codec import Style
from server.pgtypes.encoder import ARROW_SETTINGS, CellEncoder
from tests.security.twin.wire import arranged
from tests.security.twin.worlds import ATTRIBUTES, MACROS, VISIBLE, define_permitted

_IDENTITY = {
    '"current_user"()': "'maria'",
    '"session_user"()': "'maria'",
    "current_email()": "'maria@acme.com'",
    "current_attribute(name)": f"(MAP {ATTRIBUTES})[name]",
    "session_roles()": "['explorer', 'sales_eu']",
    "is_role_in_session(roles)": "regexp_matches(roles::VARCHAR, 'explorer|sales_eu')",
}


class Oracle:
    def __init__(self):
        self._connection = connection = duckdb.connect(config={**ARROW_SETTINGS, "threads": 1})
        connection.execute("".join(f"CREATE TEMP MACRO {name} AS {body};" for name, body in _IDENTITY.items()))
        connection.execute("SET TimeZone = 'UTC'; ATTACH ':memory:' AS world; USE world")
        define_permitted(connection)

    def apply(self, queries):
        """Stores what each query gives under its name, beside the visible objects."""
        run = self._connection.execute
        run("SET TimeZone = 'UTC'; USE world; DETACH DATABASE IF EXISTS shared; ATTACH ':memory:' AS shared")
        run("CREATE SCHEMA shared.mart")
        for table, query in queries.items():
            run(f"CREATE TABLE shared.{table} AS {query}")
        run(f"USE shared; CREATE MACRO twice(x) AS {MACROS['main.twice(x)']}; {VISIBLE}")

    def rows(self, step, zone):
        """As the wire would write them, or None if the statement fails."""
        try:
            result = self._connection.execute(f"SET TimeZone = '{zone}'").sql(step.sql)
            encoder = CellEncoder([str(kind) for kind in result.types], [False] * len(result.types), Style(zone))
            return arranged([tuple(row) for batch in result.to_arrow_reader() for row in encoder.rows(batch)], step)
        except (duckdb.Error, OSError):
            return None

    def columns(self, source):
        return self._connection.sql(f"FROM {source}").columns

    def close(self):
        self._connection.close()
