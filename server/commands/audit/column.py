"""Who could see one column during a period, and who changed that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from catalog.records import Actor, now
from policy.enforce.identity import Identity
from policy.sql.definitions import Key
from policy.sql.quoting import fold
from server.commands.audit.causes import describe
from server.commands.audit.readers import before_records, exposures
from server.commands.audit.replay import Replay, Showing
from server.commands.audit.shares import AuditedShare
from server.commands.caller import Caller


@dataclass(frozen=True)
class Sight:
    exposure: Literal["visible", "masked"]
    rows_filtered: bool


@dataclass(frozen=True)
class Span:
    """A stretch of the period for which a user could see the column in one way."""

    user_name: str
    sight: Sight
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Effect:
    """What some users could see before a change and after it. With no value, they could see nothing."""

    before: Sight | None
    after: Sight | None
    user_names: list[str]


@dataclass(frozen=True)
class ColumnChange:
    """One change to who could see the column. It has no `actor` if the server found it only afterwards."""

    ts: datetime
    actor: Actor | None
    details: list[str]
    effects: list[Effect]


@dataclass(frozen=True)
class ColumnPast:
    """Who could see a column (`spans`), and what changed that (`changes`, newest first).

    From `start` to `end` is the part of the period that is on record and not in the future.
    """

    start: datetime
    end: datetime
    spans: list[Span]
    changes: list[ColumnChange]


def column_past(
    caller: Caller, share: AuditedShare, table: Key, column: str, start: datetime, end: datetime
) -> ColumnPast:
    if end <= share.records_begin:
        raise before_records(share)
    caller.sources.record(share.owner_id)
    start, end = max(start, share.records_begin), min(end, now())
    if start >= end:
        return ColumnPast(start, start, [], [])
    with caller.store.read() as catalog:
        replay = Replay(catalog, share.id, start, end, table)
    sights = _sights(caller, replay, table, fold(column))
    spans, changes, since = list[Span](), list[ColumnChange](), dict[str, tuple[str, Sight, datetime]]()
    for step, seen in zip(replay.steps(), sights, strict=True):
        effects = defaultdict[tuple[Sight | None, Sight | None], list[str]](list)
        for user_id, identity in step.readers.items():
            name, before, began = since.get(user_id, (identity.name if identity else "", None, start))
            if (after := seen.get(identity) if identity else None) != before:
                effects[before, after].append(name)
                spans += [Span(name, before, began, step.moment)] if before else []
                since.pop(user_id, None)
                since |= {user_id: (name, after, step.moment)} if after else {}
        listed = [Effect(*change, sorted(names)) for change, names in effects.items()]
        if listed and step.causes:
            # One statement can change other users too, of whom this share's owner is told nothing.
            names = {name for effect in listed for name in effect.user_names}
            causes = (each for each in step.causes if each.kind != "user" or (each.new or each.old)["name"] in names)
            details = sorted(line for cause in causes for line in describe(cause, replay.role_names))
            actor = next((cause.actor for cause in step.causes if cause.actor), None)
            changes.append(ColumnChange(step.moment, actor, details, listed))
        elif listed and step.moment == share.records_begin:
            detail = "The share was made." if share.made_by else "The records begin."
            changes.append(ColumnChange(step.moment, share.made_by, [detail], listed))
    spans += (Span(name, sight, began, end) for name, sight, began in since.values())
    return ColumnPast(start, end, sorted(spans, key=lambda span: (fold(span.user_name), span.start)), changes[::-1])


def _sights(caller: Caller, replay: Replay, table: Key, column: str) -> Sequence[dict[Identity, Sight]]:
    """Returns, for each step, what its readers see. The engine is asked once for each distinct showing."""
    asked = defaultdict[Showing | None, tuple[set[Identity], dict[Identity, Sight]]](lambda: (set(), {}))
    by_step = []
    for step in replay.steps():
        caller.dispatcher.timer.check()
        identities, sights = asked[step.showing]
        identities.update(filter(None, step.readers.values()))
        by_step.append(sights)
    for showing, (identities, sights) in asked.items():
        for identity, rows in exposures(caller, showing, identities, table).items() if showing else ():
            for row in rows:
                if fold(row.column_name) == column and row.exposure != "hidden":
                    sights[identity] = Sight(row.exposure, bool(row.rows_filtered))
    return by_step
