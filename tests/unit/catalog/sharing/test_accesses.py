"""Compares each way of searching the access history with a plain filter of the same rows, in both kinds of catalog."""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from alembic import command
from sqlalchemy import MetaData, Table, func, insert, select

from catalog import schema
from catalog.sharing.access_search import OUTCOMES, AccessFilter
from catalog.sharing.accesses import Access, quarter_of
from catalog.store import migrations
from catalog.store.store import Store, _backend_for
from server.history.pruning import prune_in_steps

START = datetime(2026, 3, 1, tzinfo=UTC)
USERS, TABLES = ["ana", "Bo", "cy", "rare"], ["main.a", "main.b", "main.rare"]
COLUMNS = [f"{table}.{name}" for table in TABLES for name in "uvwxyz"]


def access(minute=0, **values):
    usual = {"owner_id": "o", "share_id": "s", "share_name": "sales", "user_name": "ana", "query_text": "q"}
    return Access(ts=START + timedelta(minutes=minute), client_address="", policy_version=1, **usual | values)


def sample(count=600):
    """Some of the rows have the same time, and a few values are rare."""
    draw = random.Random(1)

    def one():
        [table] = draw.choices(TABLES, [60, 30, 1])
        read = sorted(draw.sample([name for name in COLUMNS if name.startswith(table)], 3))
        return access(
            draw.randrange(count * 2),
            share_id=draw.choices(["s", "other"], [9, 1])[0],
            user_name=draw.choices(USERS, [60, 30, 10, 1])[0],
            outcome=draw.choices(OUTCOMES, [80, 10, 5, 1])[0],
            relations=[table],
            clear_columns=read[:2],
            masked_columns=read[2:] * (draw.random() < 0.3),
            is_catalog_query=draw.random() < 0.3,
        )

    return [one() for _ in range(count)]


def passes(row, wanted):
    read = {"clear": row.clear_columns, "masked": row.masked_columns, None: [*row.clear_columns, *row.masked_columns]}
    return (
        row.share_id == wanted.share_id
        and wanted.user in (None, row.user_name)
        and wanted.table in (None, *row.relations)
        and wanted.column in (None, *read[wanted.exposure])
        and wanted.outcome in (None, row.outcome)
        and (wanted.catalog_queries or not row.is_catalog_query)
        and (wanted.start or row.ts) <= row.ts < (wanted.end or datetime.max.replace(tzinfo=UTC))
    )


def all_pages(catalog, wanted, limit):
    rows, end = catalog.access_search.page(wanted, limit)
    assert len({row.ts for row in rows}) <= limit
    assert end is None or len(rows) >= limit
    return [*rows, *(all_pages(catalog, replace(wanted, end=end), limit) if end else ())]


def check_searches(catalog, rows, rounds):
    draw = random.Random(2)
    for _ in range(rounds):
        options = {"user": [*USERS, "nobody"], "table": [*TABLES, "main.none"], "column": COLUMNS, "outcome": OUTCOMES}
        options |= {"exposure": ["clear", "masked"], "catalog_queries": [False]}
        options |= {"start": [row.ts for row in rows], "end": [row.ts for row in rows]}
        wanted = AccessFilter("s", **{key: draw.choice(each) for key, each in options.items() if draw.random() < 0.4})
        expected = sorted((row for row in rows if passes(row, wanted)), key=lambda row: (START - row.ts, row.id))
        found = all_pages(catalog, wanted, max(2, len(expected) // 4))
        assert [row.id for row in found] == [row.id for row in expected], wanted
    own = [row for row in rows if row.share_id == "s"]
    counted = Counter((quarter_of(row.ts), row.outcome == "ok") for row in own)
    quarters = sorted({start for start, _ in counted})
    assert catalog.access_search.counts(AccessFilter("s")) == [
        (q, counted[q, True], counted[q, False]) for q in quarters
    ]


def test_search_finds_what_a_plain_filter_does(catalog, monkeypatch):
    monkeypatch.setattr("catalog.sharing.access_search._FIRST_STEP", 16)
    rows = sample()
    catalog.accesses.record(rows[:300])
    catalog.accesses.record(rows[300:])
    check_searches(catalog, rows, 80)
    names = {("user", row.user_name) for row in rows if row.share_id == "s"}
    for kind, lists in (("table", "relations"), ("clear", "clear_columns"), ("masked", "masked_columns")):
        names |= {(kind, name) for row in rows if row.share_id == "s" for name in getattr(row, lists)}
    assert sorted(catalog.access_search.names("s")) == sorted(names)


def test_readers_of_a_column_are_counted_by_how_they_read_it(catalog):
    clear, masked = {"clear_columns": ["main.t.SSN"]}, {"masked_columns": ["main.t.SSN"]}
    rows = [access(1, **clear), access(2, relations=["main.t"], **clear), access(3, **masked), access(9, **clear)]
    rows += [access(4, user_name="bo", **masked), access(5, user_name="cy"), access(0, user_name="early", **clear)]
    catalog.accesses.record([*rows, access(4, share_id="other", **clear)])
    readers = catalog.access_search.readers("s", "main.t.ssn", rows[0].ts, rows[3].ts)
    assert [tuple(vars(reader).values()) for reader in readers] == [
        ("ana", 2, rows[1].ts, 1, rows[2].ts),
        ("bo", 0, None, 1, rows[4].ts),
    ]


def test_cursor_that_fails_later_is_found_and_counted_once(catalog):
    cursor = access(relations=["main.a"], row_count=2)
    catalog.accesses.record([cursor])
    cursor.row_count, cursor.outcome = 4, "error"
    catalog.accesses.record([cursor, access(1)])
    assert all_pages(catalog, AccessFilter("s", table="main.a", outcome="ok"), 9) == []
    assert [row.row_count for row in all_pages(catalog, AccessFilter("s", table="main.a", outcome="error"), 9)] == [4]
    assert catalog.access_search.counts(AccessFilter("s")) == [(START, 1, 1)]


def test_any_name_of_a_column_can_be_stored_and_found(catalog):
    name = "main.t.\0" + "".join(random.Random(3).choices("abcdefghijklmnopqrstuvwxyz", k=9000))
    catalog.accesses.record([access(clear_columns=[name])])
    assert [row.clear_columns for row in all_pages(catalog, AccessFilter("s", column=name), 9)] == [[name]]


def test_pruning_takes_short_steps_and_leaves_no_trace_of_old_rows(store, monkeypatch):
    monkeypatch.setattr("server.history.pruning._STEP_ROWS", 50)
    rows, kept_from = sample(), START + timedelta(minutes=607)
    with store.write() as catalog:
        catalog.accesses.record([access(user_name="gone", relations=["main.gone"]), access(share_id="dropped")])
        catalog.accesses.record(rows)
    assert len(list(prune_in_steps(store, kept_from))) > 8
    with store.read() as catalog:
        check_searches(catalog, [row for row in rows if row.ts >= kept_from], 10)
        assert not {("user", "gone"), ("table", "main.gone")} & set(catalog.access_search.names("s"))
        assert {share.id for share in catalog.history_shares.visible(None)} == {"s", "other"}
    list(prune_in_steps(store, START + timedelta(days=9)))
    with store.read() as catalog:
        for name, table in schema.metadata.tables.items():
            if name.startswith(("access_", "history_")):
                assert catalog.connection.scalar(select(func.count()).select_from(table)) == 0, name


def test_access_that_is_written_after_a_change_of_owner_goes_to_the_new_one(catalog):
    old, new = catalog.users.create("old"), catalog.users.create("new")
    catalog.accesses.record([access(owner_id=old.id)])
    catalog.history_shares.set_owner("s", new.id)
    catalog.accesses.record([access(1, owner_id=old.id)])
    catalog.users.drop(new)
    assert catalog.history_shares.visible(old.id) == []
    assert [(share.name, share.owner_name) for share in catalog.history_shares.visible(new.id)] == [("sales", "new")]


@pytest.mark.slow
def test_upgrade_keeps_old_rows_whole_and_findable(catalog_location):
    rows = [replace(row, clear_columns=(), masked_columns=(), is_catalog_query=False) for row in sample(200)]
    backend = _backend_for(catalog_location)
    with backend.writer.begin() as connection:
        config = migrations._config()
        config.attributes["connection"] = connection
        command.upgrade(config, "0008")
        old = Table("access_history", MetaData(), autoload_with=connection)
        connection.execute(insert(old), [{name: getattr(row, name) for name in old.c.keys()} for row in rows])  # noqa: SIM118
    backend.close()
    with Store(catalog_location) as store, store.write() as catalog:
        check_searches(catalog, rows, 20)
        [first], _ = catalog.access_search.page(AccessFilter("other"), 1)
        [source] = [row for row in rows if row.id == first.id]
        assert dict(first) == {name: getattr(source, name) for name in first} | {
            "roles": [],
            "clear_columns": None,
            "masked_columns": None,
        }
        assert {share.id for share in catalog.history_shares.visible("o")} == {"s", "other"}
