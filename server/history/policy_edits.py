"""Writes the rows of the policy history about the macros, views and tables that a policy depends on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from policy.authoring.macro_scripts import write_overloads
from policy.lint.objects import Defined, label_of_object, use_key
from policy.sql.definitions import Relation
from server.history.past_definitions import loaded


def edits(
    changes: Sequence[tuple[str, Any, Any]], old: Mapping[str, Any], new: Mapping[str, Any], has_new_policy: bool
) -> Iterator[tuple[str, str, str]]:
    """Yields each row's action, its share's id and its detail.

    `changes` has the kind, the old state and the new state of each macro and relation that changed. `old` and `new`
    have the `uses` and the `fingerprints` of two answers of the engine. What comes with a new policy is no edit.
    """

    def rows(action: str, key: str, label: str, verb: str, texts: str = "") -> Iterator[tuple[str, str, str]]:
        for share_id, users in (old["uses"].get(key, {}) | new["uses"].get(key, {})).items():
            yield action, share_id, f"{label}, which {', '.join(users)} {verb}{'s' * (len(users) == 1)}{texts}"

    dropped = set()
    for kind, old_state, new_state in changes:
        key, defined = loaded(kind, new_state or old_state)
        before, after = (text_of(state and loaded(kind, state)[1]) for state in (old_state, new_state))
        if not new_state:
            dropped.add(use_key(*key))
        if before != after and (old_state or not has_new_policy):
            action, verb = ("EDIT MACRO", "call") if kind == "macro" else ("EDIT VIEW", "read")
            texts = f"\nold: {before or '(none)'}\nnew: {after or '(none)'}"
            yield from rows(action, use_key(*key), label_of_object(defined), verb, texts)
    for table in sorted(old["fingerprints"].keys() | new["fingerprints"].keys()):
        was, is_now = old["fingerprints"].get(table), new["fingerprints"].get(table)
        if is_now is None:  # A table that merely is no longer read has not changed.
            has_changed = table in dropped
        else:
            has_changed = not (has_new_policy if was is None else was.startswith(is_now))
        if has_changed:
            yield from rows("EDIT TABLE", table, table.split(" ", 2)[2], "read")


def text_of(defined: Defined | None) -> str | None:
    if isinstance(defined, Relation):
        return defined.query and f"({', '.join(defined.aliases)}) AS " * bool(defined.aliases) + defined.query
    return write_overloads(defined) if isinstance(defined, tuple) else None
