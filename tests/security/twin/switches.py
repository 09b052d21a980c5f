"""Maria shares her connection with others, who may see what is hidden from her.

The login is an auditor's, and acts for Maria from its start. Before some of her conversations it switches to another
identity, which sends the same statements and leaves behind all that it can. Only Maria's answers are compared.
"""

from dataclasses import replace

from tests.security.twin.policies import Source, policy_pair
from tests.security.twin.reader import Conversation, Reader, Unseen
from tests.security.twin.wire import LINKED_URL, Step

# The generated bodies often spell Maria's values out. These always follow the identity, and the last needs slices.
_VIEWS = {
    "regional": "SELECT id, code, ts FROM people WHERE region = current_attribute('region')",
    "audited": "SELECT id, if(is_role_in_session('auditors'), ssn, '***') AS ssn FROM people"
    " WHERE owner = current_email() OR is_role_in_session('auditors')",
    "seated": "SELECT id, unnest([amount]) AS amount FROM people"
    " WHERE region = current_attribute('region') OR is_role_in_session('auditors')",
}

# Each has what follows SET, and the statement that goes back to Maria.
_OTHERS = (
    ("ROLE NONE", "RESET ROLE"),
    ("ROLE auditors", "SET ROLE maria"),
    ("duckshare.attribute.region = 'US'", "RESET duckshare.attribute.region"),
)


def switching_pair(random, update):
    pair = policy_pair(random, update)
    views = "".join(f",\nSECURE VIEW {name} AS ({body})" for name, body in _VIEWS.items())
    shares = {world: sql + views for world, sql in pair.shares.items()}
    return replace(pair, shares=shares, sources=(*pair.sources, *map(Source, _VIEWS)), has_switches=True)


class SwitchingReader(Reader):
    def conversations(self, count):
        for conversation in super().conversations(count):
            is_query = self._is_lone_query(conversation.steps)
            yield from self._after_another(conversation.steps) if is_query else [conversation]

    def _is_lone_query(self, steps):
        is_simple = 0 < len(steps) <= 2 and all(isinstance(step, Step) for step in steps)
        return is_simple and not steps[0].sql.startswith(("SET", "DISCARD")) and self._random.random() < 0.3

    def _after_another(self, steps):
        setting, way_back = self._random.choice(_OTHERS)
        begin, end = self._random.choice(
            [
                (f"SET {setting}", way_back),
                (f"BEGIN; SET LOCAL {setting}", "COMMIT"),
                (f"BEGIN; SET {setting}", "ROLLBACK"),
                (f"BEGIN; SAVEPOINT a; SET {setting}", "ROLLBACK TO a"),
            ]
        )
        left, probes = self._leftovers(may_attach=setting == "ROLE auditors")
        unseen = [Unseen(step) for step in (Step(begin), *left, *steps, Step(end))]
        # The first statement after a switch is the likeliest to meet what is left.
        yield Conversation([*unseen, *probes])
        yield Conversation(steps)

    def _leftovers(self, may_attach):
        """Returns what the other does, and how Maria then looks for it."""
        query = f"FROM {self._random.choice([*_VIEWS])} ORDER BY ALL"
        # Texts that differ are not answered from the cache, so they count towards a stored slice.
        repeats = [f"{query} LIMIT {self._random.randrange(1000, 9999)}" for _ in range(4)]
        listing = "SELECT database_name, table_name FROM duckdb_tables()"
        choices = [
            ([query], [query]),
            (repeats[:3], repeats[3:]),
            (["DEALLOCATE ALL", f"PREPARE kept AS {query}", "EXECUTE kept"], ["EXECUTE kept"]),
            ([f"DECLARE kept CURSOR WITH HOLD FOR {query}", "FETCH 1 kept"], ["FETCH ALL kept"]),
            ([f"CREATE OR REPLACE TEMP TABLE kept AS {query}"], ["FROM kept"]),
            *[([f"ATTACH '{LINKED_URL}'", listing], [listing, "FROM linked.people"])] * 2 * may_attach,
        ]
        return [[Step(sql) for sql in texts] for texts in self._random.choice(choices)]
