"""The record of past states follows every change to the catalog."""

import random
from contextlib import suppress

import pytest

from catalog.errors import StatementError
from catalog.past.subjects import every_subject, present_state
from catalog.records import Policy, Rule, new_id, now
from catalog.schema import past_states


def change(catalog, pick):
    user, role = pick(catalog.users.all()), pick(catalog.roles.all())
    database, share = pick(catalog.databases.all() or [None]), pick(catalog.shares.all() or [None])
    name, holder = f"n{new_id()[:8]}", pick([user, pick(catalog.roles.all())])
    changes = [
        lambda: catalog.users.create(name, guest=pick([True, False])),
        lambda: catalog.users.set_email(user, f"{name}@example.com"),
        lambda: catalog.users.set_disabled(user.id, not user.disabled),
        lambda: catalog.users.set_attributes(user.id, {"a": name}),
        lambda: user.name != "first" and catalog.users.drop(user),
        lambda: catalog.roles.create(name),
        lambda: catalog.roles.drop(role),
        lambda: catalog.roles.grant(role, holder),
        lambda: catalog.roles.revoke(pick(catalog.roles.granted_to(holder) or [role]), holder),
        lambda: catalog.databases.create(user.id, name, name),
    ]
    changes += [
        lambda: catalog.shares.create(database, name),
        lambda: catalog.shares.create(database, name, access="ORGANIZATION"),
        lambda: catalog.databases.set_file(database.id, name),
        lambda: catalog.databases.move(database.id, user.id),
        lambda: catalog.databases.drop(database.id),
    ] * bool(database)
    changes += [
        lambda: catalog.shares.set_policy(share.id, Policy(rules=(Rule(name, "HIDE", ("c",)),))),
        lambda: catalog.shares.set_options(share.id, "UNRESTRICTED", "HIDDEN", "MANUAL", name),
        lambda: catalog.grants.add(share.id, holder),
        lambda: catalog.grants.add(share.id, user),
        lambda: [catalog.grants.remove(share.id, each) for each in catalog.users.all()],
        lambda: catalog.shares.drop(share.id),
    ] * bool(share)
    pick(changes)()


@pytest.mark.slow
def test_current_records_equal_the_catalog_after_each_change(store):
    pick = random.Random(0).choice
    with store.write() as catalog:
        catalog.users.create("first")
    for _ in range(200):
        with suppress(StatementError), store.write() as catalog:
            change(catalog, pick)
        with store.read() as catalog:
            rows = catalog.connection.execute(past_states.select().where(past_states.c.valid_to.is_(None)))
            recorded = {(row.scope, row.kind, row.key): row.state for row in rows}
            present = {each: present_state(catalog.connection, each) for each in every_subject(catalog.connection)}
        living = {key for _, kind, key in present if kind in ("user", "role", "share")}
        for state in recorded.values():  # What names a dropped account or share counts for nothing.
            state |= {"role_ids": [each for each in state["role_ids"] if each in living]} if "role_ids" in state else {}
        assert {s: state for s, state in recorded.items() if s[1] != "grant" or {s[0], s[2]} <= living} == present


def test_pruning_keeps_what_later_times_need_and_nothing_of_a_dropped_share(store):
    with store.write() as catalog:
        database = catalog.databases.create(catalog.users.create("ann").id, "d", "file")
        kept, dropped = (catalog.shares.create(database, name) for name in ("kept", "dropped"))
        catalog.grants.add(dropped.id, catalog.users.find("ann"))
    with store.write() as catalog:
        catalog.shares.drop(dropped.id)
    with store.write() as catalog:
        catalog.past.delete_before(moment := now())
        assert [(each.subject.key, each.valid_from) for each in catalog.past.of_shares()] == [(kept.id, moment)]
        assert [len(catalog.past.during(share.id, moment, moment)) for share in (kept, dropped)] == [2, 0]
