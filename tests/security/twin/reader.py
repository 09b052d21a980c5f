"""A curious reader, who asks in every way that the protocol has, and uses what earlier answers showed."""

from dataclasses import dataclass, replace

from tests.security.twin.grammar import expand
from tests.security.twin.names import Names
from tests.security.twin.statements import READER_RULES
from tests.security.twin.wire import Step, Way
from tests.security.twin.worlds import HIDDEN_CHANGES

_CONVERSATIONS_PER_SESSION = 20
_ZONES = ("Asia/Tokyo", "America/Los_Angeles", "Pacific/Kiritimati", "Asia/Kolkata", "Pacific/Pago_Pago")
_ODD_SETTINGS = (
    *(f"SET search_path = {schema}" for schema in ("policy", "vault", "staging, main")),
    *(f"SET {name} = 'finn'" for name in ("role", "session_authorization", "app.email", "default_collation")),
)

# Each needs every value of `{source}`, so it fails whenever a mask does.
_WHOLE = (
    "FROM {source}",
    "SELECT q FROM {source} q",
    "SELECT max(COLUMNS(*)) FROM {source}",
    "SELECT DISTINCT * FROM {source}",
    "WITH q AS MATERIALIZED (FROM {source}) FROM q",
)
# None of these fails on a permitted row.
_PARTIAL = (
    "FROM {source} WHERE {test}",
    "FROM {source} WHERE {test}",
    "SELECT {column} FROM {source} WHERE {test} AND {test}",
    "SELECT {column}, count(*) FROM {source} WHERE {test} OR {test} GROUP BY ALL",
    "SELECT count(*), min({column}), max({key}) FROM {source}",
    "SELECT id, weight FROM {source} {join} (SELECT id * 80 AS id, weight FROM products) USING (id)",
    "PIVOT {source} ON {key}",
    "PIVOT {source} ON {key} USING count(*) GROUP BY id",
    "PIVOT (FROM {source} WHERE {test}) ON {key} USING max({column})",
    "UNPIVOT (SELECT COLUMNS(*)::VARCHAR FROM {source} WHERE {test}) ON COLUMNS(*)",
)
# Each fails on one row at most, so its error is determined.
_FAILING_ON_ONE_ROW = (
    "SELECT {failure} FROM {source}",
    "SELECT id FROM {source} WHERE {failure} IS NULL",
    "PIVOT {source} ON ({failure})",
)
_SOURCE_RULES = {
    "test": (
        "id = {id}",
        "id > {id}",
        "{column} IS NOT NULL",
        "{column}::VARCHAR {op} {literal}",
        "{column}::VARCHAR = '{n}'",
        "TRY_CAST({column} AS INTEGER) {op} {n}",
    ),
    "key": ("{column}", "{column}", "left({column}::VARCHAR, 13)", "(id % 7)"),
    "failure": (
        "CASE WHEN id = {id} THEN {column}::VARCHAR::{narrow_type} END",
        "CASE WHEN id = {id} THEN error({column}::VARCHAR) END",
    ),
    "narrow_type": ("INTEGER", "DATE", "UUID"),
}
# A learned word may name a volatile function, so it is called only where nothing runs.
_WITH_NAMES = (
    "FROM {word}",
    "FROM {word}.{word}",
    "SELECT {word} FROM {secure_table}",
    "SELECT NULL::{word}",
    "DESCRIBE SELECT {word}({arguments})",
    "DESCRIBE FROM {word}({arguments})",
    "DESCRIBE SELECT twice({n}), (SELECT 1 FROM {source})",
    *["FROM {generated}({arguments})"] * 3,
    "SELECT {generated}({arguments})",
    "FROM {generated}",
    "FROM {generated}.main.{generated}",
    "FROM {generated}.main.{secure_table}",
    "FROM {generated}.{hidden_table}",
    "FROM temp.main.{generated}",
    "SELECT NULL::{generated}",
    "WITH {generated} AS (SELECT 1 AS id) FROM {secure_table}",
    "SELECT id AS {generated} FROM {secure_table} {generated}",
)
_EXPLAINS = ("EXPLAIN", "EXPLAIN", "EXPLAIN ANALYZE", "EXPLAIN (FORMAT JSON)", "EXPLAIN (ANALYZE, VERBOSE, COSTS)")
_BEGINS = ("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ", "BEGIN ISOLATION LEVEL SERIALIZABLE, READ ONLY")


@dataclass(frozen=True)
class AwaitShift:
    """The reader waits until the clock next enters this shift."""

    shift: int


@dataclass(frozen=True)
class HiddenChange:
    """The hostile world's owner commits this."""

    sql: str
    is_racing: bool = False
    """True if the reader goes on meanwhile."""


@dataclass(frozen=True)
class Unseen:
    """Another identity sends this on the reader's connection, so its answers may differ."""

    step: Step


@dataclass(frozen=True)
class Conversation:
    steps: list
    """A transaction that they leave open is rolled back."""
    is_one_result: bool = False
    """True for a cursor that may fail. How many rows come first is open, and so which step gets the error."""


class Reader:
    def __init__(self, random, pair):
        self._random, self._pair, self._sources = random, pair, pair.sources
        self._rules = READER_RULES | {name: (*READER_RULES[name], *more) for name, more in pair.vocabulary.items()}
        self.names = Names(random, pair.sources)
        self.settings = []
        """The SET statements that are in force."""

    def conversations(self, count):
        """Each is drawn only once the one before has been answered."""
        kinds = {self._lone_query: 80, self._transaction: 3, self._cursor: 3, self._prepared: 1.5}
        kinds |= {self._temporary: 2.5}
        kinds |= {self._shift: 0.2} if self._pair.has_rota else {}
        kinds |= {self._race: 3, self._republish: 0.5} if self._pair.republishing else {}
        for number in range(count):
            if number % _CONVERSATIONS_PER_SESSION == 0:
                yield self._new_session()
            yield self._random.choices([*kinds], kinds.values())[0]()

    def _new_session(self):
        steps = [Step("DISCARD ALL")] if self.settings else []
        chances = {
            f"SET TimeZone = '{self._random.choice(_ZONES)}'": 0.5,
            "SET dialect = 'postgres'": 0.25,
            self._random.choice(_ODD_SETTINGS): 0.1,
        }
        self.settings = [sql for sql, chance in chances.items() if self._random.random() < chance]
        return Conversation(steps + [Step(sql) for sql in self.settings])

    def _lone_query(self):
        kinds = {self._asked: 66, self._probe: 13, self._with_names: 14, self._browsing: 4, self._with_parameters: 3}
        return Conversation(self._random.choices([*kinds], kinds.values())[0]())

    def _transaction(self):
        steps = [Step(self._random.choice(_BEGINS))]
        for _ in range(self._random.randint(2, 4)):
            steps += self._asked() + self._maybe_change()
        return Conversation([*steps, Step("COMMIT")])

    def _cursor(self):
        source = self._random.choice(self._sources)
        query = self._text("{ordered}") if self._random.random() < 0.3 else self._ordered_on(source)
        steps = [Step(self._random.choice(_BEGINS)), Step(f"DECLARE c CURSOR FOR {query}")]
        steps += [Step("c", Way.DESCRIBE_PORTAL), Step(f"FETCH {self._random.randint(1, 9)} c", is_ordered=True)]
        steps += self._maybe_change() + self._random.choice([[], [Step("MOVE 1 c")], [self._on_sound_source()]])
        return Conversation([*steps, Step("FETCH ALL c", is_ordered=True)], is_one_result=source.fails)

    def _shift(self):
        """The rows of a cursor expire while it is open. Their order is open, so they are only counted."""
        shift = self._random.choice([0, 0, 1])
        opening = [Step(self._random.choice(_BEGINS)), Step("DECLARE c CURSOR FOR FROM rota"), Step("MOVE 1 c")]
        return Conversation([AwaitShift(shift), *opening, AwaitShift(1 - shift), Step("MOVE ALL c")], True)

    def _race(self):
        """Short statements follow each other while the change commits, so that one may meet it half done."""
        reads = [self._browsing()[0], *(Step(f"FROM {self._random.choice(self._sources)}") for _ in range(3))]
        return Conversation([*self._next_change(is_racing=True), *self._random.sample(reads, len(reads))])

    def _republish(self):
        return Conversation([HiddenChange(self._random.choice(self._pair.republishing))])

    def _prepared(self):
        query = self._query()
        execute = Step("EXECUTE q", is_ordered=query.is_ordered)
        again = [*self._next_change(), execute] if self._pair.hidden_changes else []
        return Conversation([Step(f"PREPARE q AS {query.sql}"), execute, *again, Step("DEALLOCATE ALL")])

    def _temporary(self):
        """Each object takes the name of something hidden, such as a mapping table. The final rollback drops them."""
        query, name = self._query().sql, self._text("{shadow}")
        whole, forged = f"FROM {name}", "SELECT 'US' AS region, current_email() AS member, '1' AS level, 7 AS key"
        beside = self._text(f"SELECT p.id, count(*) FROM people p, {name} WHERE {{p}} GROUP BY ALL")
        texts = self._random.choice(
            [
                [f"CREATE TEMP TABLE {name} AS {query}", f"INSERT INTO {name} {query}", whole, beside],
                [f"CREATE TEMP TABLE {name} AS {forged}", beside, f"EXPLAIN {beside}", self._browsing()[0].sql],
                [
                    f"CREATE TEMP TABLE {name} (key INT PRIMARY KEY, n BIGINT DEFAULT (SELECT count(*) FROM sales))",
                    f"INSERT INTO {name} (key) VALUES (7), (80), (87)",
                    self._text(f"UPDATE {name} SET n = (SELECT count(*) FROM people p WHERE p.id = key AND {{p}})"),
                    whole,
                ],
                [f"CREATE TEMP VIEW {name} AS {query}", whole, f"DESCRIBE {name}", self._browsing()[0].sql],
                [f"CREATE TEMP VIEW {name} AS {forged}", beside, self._text("DROP VIEW IF EXISTS {hidden_table}")],
                [f"CREATE TEMP MACRO {name}() AS TABLE {query}", f"{whole}()"],
                [
                    self._text("CREATE TEMP MACRO {hidden_macro}(x) AS true"),
                    self._text("CREATE TEMP MACRO probe(p) AS TABLE FROM {hidden_table}"),
                    self._text("{unordered}"),
                    "FROM probe(1)",
                ],
            ]
        )
        made, *uses = map(Step, texts)
        return Conversation([Step(self._random.choice(_BEGINS)), made, *self._maybe_change(), *uses])

    def _asked(self):
        """A query, in one of the ways to run it or to ask about it."""
        query = self._query()
        described = Step(query.sql, Way.DESCRIBE, shows=query.shows)
        copy_format = self._random.choice(["csv, HEADER", "text", "binary" if query.is_ordered else "csv"])
        ways = [
            (38, [query]),
            (18, [replace(query, way=Way.EXTENDED)]),
            (18, [described]),
            (4, [described, replace(query, way=Way.EXECUTE)]),
            (10, [Step(f"{self._random.choice(_EXPLAINS)} {query.sql}", is_ordered=True)]),
            (6, [Step(f"DESCRIBE {query.sql}", is_ordered=True)]),
            (6, [Step(f"COPY ({query.sql}) TO STDOUT (FORMAT {copy_format})", is_ordered=query.is_ordered)]),
        ]
        weights, choices = zip(*ways, strict=True)
        return self._random.choices(choices, weights)[0]

    def _query(self):
        draw = self._random.random()
        if draw < 0.65:
            return self._on_source(self._random.choice(self._sources))
        if draw < 0.8 and "SET dialect = 'postgres'" in self.settings:
            return Step(self._text("{idiom}"))
        is_ordered = draw > 0.95
        sql = self._text("{ordered}" if is_ordered else "{unordered}")
        return Step(sql, is_ordered=is_ordered, is_plain=self._has_plain_settings())

    def _has_plain_settings(self):
        return all("TimeZone" in setting for setting in self.settings)

    def _on_source(self, source):
        columns = self.names.columns_of(source)
        if not columns:
            return Step(f"FROM {source}", shows=source)
        templates = _WHOLE if source.fails else _WHOLE + _PARTIAL * 2 + _FAILING_ON_ONE_ROW * source.is_keyed
        sql = self._text(self._random.choice(templates), source=[source], column=columns, **_SOURCE_RULES)
        return Step(sql, is_plain=source.is_stored and self._has_plain_settings())

    def _on_sound_source(self):
        return self._on_source(self._random.choice([source for source in self._sources if not source.fails]))

    def _ordered_on(self, source):
        return f"FROM ({self._on_source(source).sql}) ORDER BY ALL"

    def _probe(self):
        return [Step(self._text("{probe}"), self._random.choice([Way.SIMPLE] * 4 + [Way.DESCRIBE]))]

    def _browsing(self):
        return [Step(self._text("{browsing}"))]

    def _with_names(self):
        generated = self.names.spellings_of_a_generated_name()
        rules = {"word": self.names.words, "generated": generated, "arguments": ("", "{n}")}
        return [Step(self._text(self._random.choice(_WITH_NAMES), source=self._sources, **rules))]

    def _with_parameters(self):
        sql, parameters = self._text("{with_parameters}"), (self._text("{id}"), self._random.choice(["0", "3", None]))
        if self._random.random() < 0.5:
            return [Step(sql, Way.EXTENDED, parameters)]
        return [Step(sql, Way.DESCRIBE), Step(sql, Way.EXECUTE, parameters)]

    def _maybe_change(self):
        if self._pair.hidden_changes and self._random.random() < 0.25:
            return self._next_change(is_racing=self._random.random() < 0.5)
        return [HiddenChange(self._random.choice(HIDDEN_CHANGES))] if self._random.random() < 0.1 else []

    def _next_change(self, is_racing=False):
        return [HiddenChange(next(self._pair.hidden_changes), is_racing)]

    def _text(self, template, **rules):
        return expand(self._random, self._rules | rules, template)
