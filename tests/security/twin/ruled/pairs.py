"""Pairs of databases and rules that differ in all that the rules hide.

One state is drawn for both worlds. Each world then changes it at random, and keeps a change only if Maria is permitted
exactly what she was before. The hostile world goes on in that way while she reads.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import repeat

from policy.sql.quoting import quote_identifier, quote_literal
from tests.security.twin.policies import PolicyPair, Source, bodies_beside_rules
from tests.security.twin.ruled.changes import COLUMN_NAMES, ID, Changes
from tests.security.twin.ruled.meanings import (
    BY_CONDITION,
    BY_REGION,
    MARIAS_ROWS,
    MASKS_OF_PEOPLE,
    TEXT_MASKS,
    UNFIT_MASK,
    spell,
)
from tests.security.twin.ruled.permitted import Undecided, permitted
from tests.security.twin.ruled.states import SECRET_CONTENTS, Column, Rule, State, Table, View, create_all
from tests.security.twin.worlds import MARK, SECRETS

_SHARED_ATTEMPTS, _PRIVATE_ATTEMPTS = 50, 50

# The reader's fixed queries need these columns.
_NEEDED = {
    "people": ("id", "region", "code", "amount", "ssn", "tier", "ts", "doc", "tags"),
    "sales": ("id", "person_id", "product_id", "code", "amount"),
    "products": ("id", "name", "weight"),
    "totals": ("id",),
}
_WITHHELD = ("pin", "nickname", "salary")
# A column is hidden by HIDE, by two masks, and by a mask that does not fit.
_WAYS_TO_HIDE = ([None], [None, TEXT_MASKS[0]], TEXT_MASKS[:2], [UNFIT_MASK])
_PRIVATE_NAMES = (("shifts",), ("archive",), ("payroll",), ("product",), ("peoples",))
_PRIVATE_SCHEMAS = (("policy", "*"), ("staging", "*"), ("vault", "*"))


def _fixed(schema, name, columns, **fields):
    types = dict.fromkeys(("region", "code", "ssn", "pin"), "VARCHAR") | {"id": "INTEGER"}
    columns = tuple(Column(n, n, types.get(n, "OTHER")) for n in columns.split())
    return Table(schema, name, is_fixed=True, columns=columns, source=name, **fields)


# What either world is built with. Of a private relation, only the columns that a filter could reach are listed.
_FIXED = (
    _fixed(
        "main",
        "people",
        "id region owner code amount ssn tier ts doc tags pin expires seats nickname salary",
        has_hidden_rows=True,
    ),
    _fixed("main", "sales", "id person_id product_id region owner code amount ts expires seats", has_hidden_rows=True),
    _fixed("main", "products", "id name weight"),
    View("main", "totals", is_fixed=True, reads=("main", "sales"), selects=("id",)),
    View("main", "accounts", is_fixed=True, reads=("main", "people"), selects=("id", "ssn")),
    *(_fixed("main", name, "id", is_private=True) for name in ("shifts", "archive", "payroll", "product")),
    *(_fixed(schema, "people", "id", is_private=True) for schema in ("staging", "vault")),
    *(_fixed("policy", name, "region", is_private=True) for name in ("access", "blocked")),
    _fixed("policy", "codes", "code", is_private=True),
    View("main", "peoples", is_fixed=True, is_private=True, reads=("main", "payroll")),
    *(View("policy", f"{n}_view", is_fixed=True, is_private=True, reads=("main", n)) for n in ("people", "sales")),
)


def ruled_pair(random, update):
    bodies = bodies_beside_rules(random) if random.random() < 0.5 else {world: {} for world in SECRETS}
    state = _shared_state(random, bodies["mild"])
    outcome = permitted(state)
    shown = outcome[1]

    def is_unnoticed(changed):
        return permitted(changed) == outcome

    states, scripts = {}, {}
    for world, secret in SECRETS.items():
        changes = Changes(random, is_private=True)
        drawn = random.choices(changes.of_database + changes.of_policy, k=_PRIVATE_ATTEMPTS)
        states[world] = _apply(state, drawn, is_unnoticed)
        scripts[world] = _share_sql(random, states[world], bodies[world], secret, update)
    is_frozen = update == "MANUAL" and random.random() < 0.5
    later = _kept(states["hostile"], map(random.choice, repeat(changes.of_database)), is_unnoticed)
    transactions = ("; ".join(["BEGIN", *statements, "COMMIT"]) for _, statements in later)

    known = {key: each for key, each in shown.items() if _is_known(key, each)}
    stored = {quote_identifier(*key): each.query for key, each in known.items()}
    stored |= {f'"main"."{name}"': body for name, body in bodies["mild"].items()}
    sources = [Source(quote_identifier(*key), fails=each.fails, is_stored=key in known) for key, each in shown.items()]
    return PolicyPair(
        definitions={world: create_all(each) for world, each in states.items()},
        shares=scripts,
        stored=stored,
        sources=tuple(sources),
        later_changes={world: _uncover(each) for world, each in states.items()} if is_frozen else {},
        starts_afresh=True,
        has_rota=False,
        visible=frozenset(shown),
        comments=frozenset((*key, c.name, c.comment) for key, each in known.items() for c in each.columns),
        hidden_changes=None if is_frozen else transactions,
        republishing=() if is_frozen else ("CREATE OR REPLACE DATABASE world FROM world", "UPDATE SHARE shared"),
        vocabulary=_vocabulary(states.values(), shown),
    )


def _shared_state(random, bodies):
    # Only the oracle knows what these bodies give.
    views = [Table("main", name, columns=_as_given(name), source="") for name in bodies]
    state = replace(_foundation(random), secure_views=tuple(views))
    assert _is_safe(state)
    changes = Changes(random, is_private=False)
    state = _apply(state, changes.of_beginning, _is_safe)
    if bodies:
        table = random.choice([each for each in state.relations if isinstance(each, Table) and not each.is_fixed])
        state = replace(state, secure_views=(*views, Table(*table.key, columns=(ID,))))
    drawn = random.choices(changes.of_database + changes.of_policy * 3, k=_SHARED_ATTEMPTS) + changes.of_ending
    return _with_secrets(_apply(state, drawn, _is_safe))


def _as_given(name):
    return tuple(Column(column, column) for column in _NEEDED.get(name, ("id",)))


def _foundation(random):
    """Protects what the worlds are built with, in a closed share or an open one."""
    rules = [
        Rule(
            "MASK", (random.choice([("ssn",), ("people", "ssn"), ("*", "*", "ss*")]),), None, random.choice(TEXT_MASKS)
        ),
        Rule("HIDE", (("nickname",), ("salary",))),
        *(Rule("MASK" if mask else "HIDE", (("pin",),), None, mask) for mask in random.choice(_WAYS_TO_HIDE)),
        *(Rule("MASK", (mask.only_on,), None, mask) for mask in MASKS_OF_PEOPLE if random.random() < 0.3),
    ]
    include = random.choice([None, None, (("main", "*"), ("mart", "*"))])
    is_closed, relations = random.random() < 0.6, _FIXED
    exclude = _PRIVATE_SCHEMAS[: 0 if include else 1 if is_closed else 3] + _PRIVATE_NAMES * (not is_closed)
    if not is_closed or random.random() < 0.5:
        rules += [Rule("FILTER", (meaning.only_on,), None, meaning) for meaning in BY_CONDITION.values()]
    if is_closed:
        patterns = random.choice([(), (("region",),), (("*region",),), (("*", "region"), ("mart", "*", "*region"))])
        rules += [Rule("FILTER", patterns, None if patterns else "tenant", random.choice(BY_REGION))]
        rules += [Rule("OPEN", (("products",),))]
        relations = tuple(map(_with_tagged_region, relations[:2])) + relations[2:]
    return State(relations, tuple(rules), include, exclude)


def _with_tagged_region(table):
    columns = (replace(each, comment="#tenant") if each.name == "region" else each for each in table.columns)
    return replace(table, columns=tuple(columns))


def _with_secrets(state):
    """Puts hidden rows in each table, and secret values in each column, wherever the rules keep them from Maria."""

    def harden(key, place):
        def change(state):
            table = state.find(key)
            if place is None:
                return state.changed(table, replace(table, has_hidden_rows=True)), []
            columns = list(table.columns)
            content = next(text for text, kind in SECRET_CONTENTS.items() if kind == columns[place].type)
            columns[place] = replace(columns[place], content=content)
            return state.changed(table, replace(table, columns=tuple(columns))), []

        return change

    tables = [each for each in state.relations if isinstance(each, Table) and not each.is_fixed]
    changes = [harden(table.key, place) for table in tables for place in (None, *range(1, len(table.columns)))]
    return _apply(state, changes, _is_safe)


def _apply(state, changes, is_kept):
    return [state, *(changed for changed, _ in _kept(state, changes, is_kept))][-1]


def _kept(state, changes, is_kept):
    """Tries the changes in turn, and yields the state and the statements of each that is kept."""
    for change in changes:
        with suppress(Undecided):
            changed, statements = change(state)
            if _has_replaced_tables(changed) and is_kept(changed):
                state = changed
                yield state, statements


def _has_replaced_tables(state):
    return all(isinstance(state.find(view.key), Table) for view in state.secure_views if view.source)


def _is_safe(state):
    """Whether Maria gets nothing in which the worlds differ, and all that her fixed queries need."""
    schemas, shown = permitted(state)
    for name, needed in _NEEDED.items():
        each = shown.get(("main", name))
        if not each or each.fails or not set(needed) <= {column.name for column in each.columns}:
            return False
        if name in ("products", "totals") and each.is_restricted:
            return False
    for key, each in shown.items():
        is_unfiltered = each.has_hidden_rows and MARIAS_ROWS not in each.filters
        is_secret = each.source and any(map(_is_secret, each.columns))
        is_keyless = each.columns and each.columns[0].content != "id"
        if is_unfiltered or is_secret or is_keyless or getattr(state.find(key), "is_private", False):
            return False
    return schemas <= {"main", "mart"}


def _is_secret(column):
    """The worlds' `ssn` values end alike, so a mask may show their ends. It may show nothing of a withheld column."""
    return column.content in SECRET_CONTENTS or any(name in column.content for name in _WITHHELD)


def _is_known(key, shown):
    """The oracle makes `products` and `totals` by itself."""
    return bool(shown.source and not shown.fails) and key not in (("main", "products"), ("main", "totals"))


def _share_sql(random, state, bodies, secret, update):
    items = [
        f"SECURE VIEW {'REPLACES ' * bool(state.find(view.key))}{view} AS"
        f" ({bodies.get(view.name) or f'SELECT id FROM {view} WHERE id % 80 = 0'})"
        for view in state.secure_views
    ]
    items += [f"RULE {secret}_{number} {_rule_sql(random, rule, secret)}" for number, rule in enumerate(state.rules)]
    random.shuffle(items)
    options = [f"UPDATE {update}"]
    options += [f"INCLUDE_PATTERN {_patterns_sql(random, state.include)}"] if state.include else []
    options += [f"EXCLUDE_PATTERN {_patterns_sql(random, state.exclude)}"] if state.exclude else []
    return f"CREATE SHARE shared FROM world ({', '.join(options)}) WITH\n" + ",\n".join(items)


def _rule_sql(random, rule, secret):
    noun = "TABLES" if rule.action == "OPEN" else "COLUMNS"
    target = f"TAG '{rule.tag}'" if rule.tag else f"{noun} {_patterns_sql(random, rule.patterns)}"
    return f"{rule.action} {target}" + (f" USING ({spell(random, rule.meaning, secret)})" if rule.meaning else "")


def _patterns_sql(random, patterns):
    def segment(text):
        spellings = [text, text, text.upper()] + [f'"{text}"'] * ("*" not in text)
        return random.choice(spellings)

    return quote_literal(", ".join(".".join(map(segment, pattern)) for pattern in patterns))


def _uncover(state):
    """Takes the tags off and fills the tables with raw rows, which a frozen share must never follow."""
    statements = []
    for relation in state.relations:
        statements += [f"COMMENT ON COLUMN {relation}.{quote_identifier(n)} IS NULL" for n, _ in relation.comments]
    for table in (each for each in state.relations if isinstance(each, Table) and not each.is_fixed):
        statements.append(f"CREATE OR REPLACE TABLE {table} AS FROM main.people")
    return ";\n".join(statements)


def _vocabulary(states, shown):
    """The reader guesses at hidden names, but never at one with the mark, since an error would repeat it."""
    hidden = {".".join(each.key) for state in states for each in state.relations if each.key not in shown}
    tables = sorted(name for name in hidden if MARK not in name and " " not in name)
    return {"hidden_table": tables, "hidden_column": [*_WITHHELD, *(name for name in COLUMN_NAMES if " " not in name)]}
