"""Writes the rows of the policy history about the macros, views and tables that a policy depends on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from catalog.past.states import Cause
from catalog.records import Actor
from policy.authoring.macro_scripts import write_overloads
from policy.lint.objects import Defined, label_of_object, use_key
from policy.sql.definitions import Relation
from server.history.past_definitions import loaded

Row = tuple[Actor | None, str, str, str]
"""The author, the action, the share's id and the detail."""


def edits(
    changes: Sequence[Cause],
    writers: Mapping[str, Actor | None],
    old: Mapping[str, Any],
    new: Mapping[str, Any],
    has_new_policy: bool,
) -> Iterator[Row]:
    """`old` and `new` have the `uses` and the `fingerprints` of two answers of the engine.

    What a share first uses with a new policy has not been edited under it.
    """

    def rows(author: Actor | None, action: str, key: str, label: str, verb: str, texts: str = "") -> Iterator[Row]:
        for share_id, users in (
            old["uses"].get(key, {}) | ({} if has_new_policy else new["uses"].get(key, {}))
        ).items():
            yield author, action, share_id, f"{label}, which {', '.join(users)} {verb}{'s' * (len(users) == 1)}{texts}"

    dropped = set()
    for change in (change for change in changes if change.kind in ("macro", "relation")):
        key, defined = loaded(change.kind, change.new or change.old)
        before, after = (text_of(state and loaded(change.kind, state)[1]) for state in (change.old, change.new))
        if not change.new:
            dropped.add(use_key(*key))
        if before != after:
            action, verb = ("EDIT MACRO", "call") if change.kind == "macro" else ("EDIT VIEW", "read")
            texts = f"\nold: {before or '(none)'}\nnew: {after or '(none)'}"
            yield from rows(change.actor, action, use_key(*key), label_of_object(defined), verb, texts)
    for table in sorted(old["fingerprints"].keys() | new["fingerprints"].keys()):
        was, is_now = old["fingerprints"].get(table, ""), new["fingerprints"].get(table)
        # A table that merely is no longer read has not changed.
        if table in dropped if is_now is None else not was.startswith(is_now):
            yield from rows(writers.get(table), "EDIT TABLE", table, table.split(" ", 2)[2], "read")


def text_of(defined: Defined | None) -> str | None:
    if isinstance(defined, Relation):
        return defined.query and f"({', '.join(defined.aliases)}) AS " * bool(defined.aliases) + defined.query
    return write_overloads(defined) if isinstance(defined, tuple) else None
