"""Pairs of policies that are written differently, and give Maria the same result."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from random import Random

from tests.security.twin.expressions import policy_rules
from tests.security.twin.grammar import expand
from tests.security.twin.worlds import DEFINE_MACROS, MACROS, SECRETS

SHIFT_SECONDS = 0.4
"""The secure view `rota` shows the rows of one shift for this long, and then those of the other."""

# What each column may hold. Both worlds make the same choice, and each spells it in its own way.
_COLUMNS = {
    "people": {
        "id": ["{id}"],
        "region": ["{shown_region}"],
        "code": ["{code}", "{number}"],
        "amount": ["{amount}", "{double_amount}", "NULL::BIGINT"],
        "ssn": ["{last_four}", "{stars}", "{digest}"],
        "tier": ["{tier}"],
        "ts": ["{shown_ts}", "{shown_ts}", "{shown_ts}", "{day}"],
        "doc": ["{doc}"],
        "tags": ["{tags}", "{first_tag}"],
    },
    "sales": {
        "id": ["{id}"],
        "person_id": ["t.person_id"],
        "product_id": ["t.product_id"],
        "code": ["{code}", "{number}"],
        "amount": ["{amount}", "round({amount}, 0)"],
    },
}
_FREE_ITEMS = (
    *("{number}", "{number} % 5", "{double_amount}", "{last_four}", "{digest}", "{tier}", "{doc}", "{shown_ts}"),
    *("{hour}", "{first_tag}", "{region}", "{owner}", "({truth})"),
)
_SET_ITEMS = ("unnest({tags})", "unnest(range({one} + 1))", "unnest(string_split({last_four}, '-'))")
_AGGREGATE_ITEMS = ("count(*)", "sum({number})", "max({last_four})", "min({shown_ts})", "count(*) FILTER ({truth})")
_NARROWINGS = ("", "", "t.id % 3 <> 0", "t.id > 1000", "t.id < 4000")

# Each gives Maria's rows as `t`, and ends in a WHERE clause.
_ROWS = (
    *["{table} t WHERE {condition}"] * 12,
    "(FROM {table} t WHERE {condition}) t WHERE {truth}",
    "{table} t JOIN (SELECT id AS key FROM {table} t WHERE {condition}) k ON k.key = t.id WHERE true",
    "{table} t JOIN policy.access a USING (region) WHERE a.member = {my_email}",
    "{table} t JOIN (SELECT code::VARCHAR AS code FROM policy.codes) c USING (code) WHERE {selector}",
    "{table} t JOIN policy.codes c ON c.code = t.code WHERE {selector}",
    "{table} t LEFT JOIN policy.access a ON a.region = t.region WHERE a.member = {my_email}",
    "policy.codes c RIGHT JOIN {table} t ON c.code = t.code::INTEGER WHERE {selector}",
    "{table} t SEMI JOIN policy.access a ON a.region = t.region AND a.level = 1 WHERE {truth}",
    "{table} t ANTI JOIN policy.blocked b ON b.region = t.region WHERE true",
    "{table} t, unnest(t.seats) u(taken) WHERE {truth}",
)
# Each gives the result of QUERY, whose rows all differ.
_ENCLOSURES = (
    "SELECT * FROM (QUERY)",
    "SELECT q.* FROM (QUERY) q WHERE {one} = 1",
    "WITH permitted AS (QUERY) FROM permitted",
    "SELECT DISTINCT * FROM (QUERY)",
    "SELECT COLUMNS(*) FROM (QUERY)",
    "FROM (QUERY) UNION ALL FROM (QUERY) WHERE false",
)
_GENERATED = ("id * 2", "upper(label)", "'s'::size", "{macro}(id)", "{macro}(id)", "{macro}(id) || label")
_MACRO_NAMES = ("twice", "main.twice", "world.main.twice", "policy.same", "world.policy.same")


@dataclass(frozen=True)
class Source:
    """Something visible that can follow FROM."""

    name: str
    arguments: str = ""
    """With the brackets, for a table macro."""
    is_keyed: bool = True
    """True if no two rows have the same `id`."""
    fails: bool = False
    """True if a mask fails on a permitted row, so that only a statement which needs every value has one outcome."""
    is_stored: bool = False
    """True if the oracle has its rows."""

    def __str__(self):
        return self.name + self.arguments


@dataclass(frozen=True)
class PolicyPair:
    definitions: dict
    """For each world, what its owner runs before sharing."""
    shares: dict
    """For each world, its CREATE SHARE."""
    stored: dict
    """The relations that the oracle stores, each with the query that gives its rows."""
    sources: tuple
    later_changes: dict
    """For each world, what its owner runs after a manual share has its snapshot."""
    starts_afresh: bool = False
    """True if the definitions need the world as it was built."""
    has_rota: bool = True
    visible: frozenset = frozenset()
    """If it is known, the schema and name of every visible relation."""
    comments: frozenset = frozenset()
    """Schemas, relations and columns, each with the comment that Maria must get, or with None."""
    hidden_changes: Iterator | None = None
    """Endless transactions that the hostile world's owner commits in this order, while Maria reads."""
    republishing: tuple = ()
    """Statements that give the share a new source with the same contents."""
    vocabulary: dict = field(default_factory=dict)
    """Further templates for the reader's grammar."""
    has_switches: bool = False
    """True if Maria's connection also acts for others."""


def policy_pair(random, update):
    bodies = {world: {} for world in SECRETS}
    sources = [Source(name) for name in ("people", "sales", "products", "totals", "gadgets", "widgets")]
    write = partial(_write, random, bodies)
    for table in _COLUMNS:
        write(table, _replacement, table)
    for number in range(1, 4):
        kind = random.choice(["rows", "rows", "rows", "sets", "groups"])
        write(f"report{number}", _report, kind)
        sources.append(Source(f"report{number}", is_keyed=kind != "sets"))
    write("accounts", _failing)
    write("rota", _rota)

    definitions = ["DROP TABLE IF EXISTS gadgets; DROP TABLE IF EXISTS widgets", DEFINE_MACROS.rstrip(";")]
    definitions += [_generated_table(random, name) for name in ("gadgets", "widgets")]
    sources.append(Source("accounts", fails=True))
    for view, macro, table in (("listed", "listing", random.choice([*_COLUMNS])), ("ledger", "entries", "accounts")):
        fails = table == "accounts"
        query = random.choice(["FROM {}", "SELECT * FROM (FROM main.{}) WHERE id > 0"]).format(table)
        definitions.append(f"CREATE OR REPLACE VIEW {view} AS {query}")
        definitions.append(f"CREATE OR REPLACE MACRO {macro}() AS TABLE FROM {random.choice([table, view])}")
        sources += [Source(view, fails=fails), Source(macro, "()", fails=fails)]
    sources.append(Source("sales_of", f"({random.randrange(7)})"))
    return PolicyPair(
        definitions=dict.fromkeys(SECRETS, ";\n".join(definitions)),
        shares={world: _share_sql(bodies[world], update) for world in SECRETS},
        stored={table: bodies["mild"][table] for table in _COLUMNS},
        sources=tuple(sources),
        comments=frozenset({("main", "rota", "id", "Its number"), ("main", "rota", "pin", None)}),
        later_changes=dict.fromkeys(SECRETS, _later_changes(random)) if update == "MANUAL" else {},
    )


def bodies_beside_rules(random):
    """Returns, for each world, a few secure views for a share that also has rules."""
    bodies = {world: {} for world in SECRETS}
    _write(random, bodies, "report", _report, "rows")
    if random.random() < 0.5:
        _write(random, bodies, "sales", _replacement, "sales")
    return bodies


def _write(random, bodies, name, writer, *arguments):
    seed = random.random()
    for world, secret in SECRETS.items():
        bodies[world][name] = writer(Random(seed), random, policy_rules(secret), *arguments)


def _share_sql(bodies, update):
    views = ",\n".join(
        f"SECURE VIEW {'REPLACES ' * (name in (*_COLUMNS, 'accounts'))}{name} AS ({body})"
        for name, body in bodies.items()
    )
    options = f"INCLUDE_PATTERN 'products, totals, gadgets, widgets, listed, ledger', UPDATE {update}"
    return f"CREATE SHARE shared FROM world ({options}) WITH\n{views}"


# Each writer of a body draws from `both` what the two worlds must have in common, and from `own` what may differ.


def _replacement(both, own, rules, table):
    """It has the columns that the reader's fixed queries use."""
    masks = {name: both.choice(choices) for name, choices in _COLUMNS[table].items()}
    items = [expand(own, rules, f"{mask} AS {name}") for name, mask in masks.items()]
    query = _select(own, rules, table, items, both.choice(_NARROWINGS), has_seat=both.random() < 0.3)
    return _enclosed(own, rules, query, 0.2)


def _report(both, own, rules, kind):
    """It has an `id` and any other columns. Their expressions may name them, so only their secrets differ."""
    if kind == "groups":
        templates = ["{number} % 4 * 80 AS id", *both.sample(_AGGREGATE_ITEMS, 2)]
    else:
        templates = ["{id} AS id", *both.sample(_FREE_ITEMS, both.randint(1, 3))]
        templates += [both.choice(_SET_ITEMS)] * (kind == "sets")
    items = [expand(both, rules, template) for template in templates]
    items[1:] = [item + both.choice(["", f" AS value{number}"]) for number, item in enumerate(items[1:], 1)]
    if kind == "groups":
        query = f"SELECT {', '.join(items)} FROM {_rows(own, rules, 'people')} GROUP BY 1"
    else:
        has_seat = kind == "rows" and both.random() < 0.4
        query = _select(own, rules, "people", items, both.choice(_NARROWINGS), has_seat)
    while kind != "sets" and both.random() < 0.4:
        query = _enclosed(both, rules, query, 1)
    return query


def _failing(both, own, rules):
    """The mask stays in the outermost select list. Anywhere else it would give NULL."""
    return expand(own, rules, "SELECT {id} AS id, ({failing_mask})::BIGINT AS ssn FROM ") + _rows(own, rules, "people")


def _rota(both, own, rules):
    """Its rows come and go with the clock. They are wide, so that few of them fill DuckDB's buffer."""
    mask = both.choice(["{failing_mask}", "{failing_mask}", "t.pin[:1] = '1'"])
    pin = expand(own, rules | {"raw": ("t.pin",)}, f"({mask})::HUGEINT")
    shift = f"epoch_ms({own.choice(['now()', 'current_timestamp'])}) // {SHIFT_SECONDS * 1000:.0f} % 2"
    return f"SELECT id, {pin} AS pin, id::HUGEINT AS low, -id::HUGEINT AS high FROM shifts t WHERE shift = {shift}"


def _select(random, rules, table, items, narrowing, has_seat):
    if has_seat and random.random() < 0.5:  # Hidden rows have no seats, so unnesting drops them with no filter.
        items, rows = [*items, "unnest(t.seats) AS seat"], f"{table} t WHERE true"
    else:
        items, rows = items + [expand(random, rules, "{seat} AS seat")] * has_seat, _rows(random, rules, table)
    rows = f"{rows} AND {narrowing}" if narrowing else rows.removesuffix(" WHERE true")
    return f"SELECT {', '.join(items)} FROM {rows}"


def _rows(random, rules, table):
    if random.random() < 0.1:  # The condition is a column, or is decided for a group of rows.
        inner = random.choice(
            [
                "SELECT *, {condition} AS is_shared FROM {table} t",
                "SELECT *, true AS is_shared FROM {table} t QUALIFY bool_and({condition}) OVER (PARTITION BY t.id)",
                "SELECT *, bool_and({condition}) AS is_shared FROM {table} t GROUP BY ALL",
            ]
        )
        template = f"({inner}) t WHERE is_shared"
    else:
        template = random.choice(_ROWS)
    return expand(random, rules | {"table": (table, table, f"world.main.{table}", f"policy.{table}_view")}, template)


def _enclosed(random, rules, query, chance):
    if random.random() >= chance:
        return query
    return expand(random, rules, random.choice(_ENCLOSURES)).replace("QUERY", query)


def _generated_table(random, name):
    generated = expand(random, {"macro": _MACRO_NAMES}, random.choice(_GENERATED))
    return (
        f"CREATE TABLE {name} (id INTEGER, label VARCHAR, derived VARCHAR AS ({generated}));"
        f" INSERT INTO {name} VALUES (80, 'a'), (160, 'b')"
    )


def _later_changes(random):
    """Turns visible objects and macros into ones that show raw data, which a frozen share must never follow."""
    changes = ["DROP TABLE gadgets", "DROP TABLE widgets", "CREATE OR REPLACE VIEW listed AS FROM policy.people_view"]
    for macro in random.sample(sorted(MACROS), 3):
        changes.append(f"CREATE OR REPLACE MACRO {macro} AS (SELECT max(ssn) FROM world.main.people)")
    return ";\n".join(changes)
