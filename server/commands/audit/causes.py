"""Says in words what changed between two past states."""

from collections.abc import Iterator, Mapping
from typing import Any

from catalog.past.states import Cause
from catalog.past.subjects import POLICIES
from policy.authoring.share_scripts import policy_clauses
from policy.lint.objects import label_of_object
from server.history.past_definitions import OBJECT_KINDS, loaded
from server.history.policy_edits import text_of


def describe(cause: Cause, role_names: Mapping[str, str]) -> Iterator[str]:
    kind, old, new = cause.kind, cause.old, cause.new
    verb = "changed" if old and new else "made" if new else "dropped"
    if kind == "grant":
        yield f"READ was granted to {new['name']}." if new else f"READ was revoked from {old['name']}."
    elif kind in ("user", "role", "share"):
        facts = [_facts(state, role_names) for state in (old, new) if state]
        edits = [f"{name} {was} → {facts[-1][name]}" for name, was in facts[0].items() if was != facts[-1][name]]
        yield f"The {kind} {(new or old)['name']} was {verb}{': ' * bool(edits)}{'; '.join(edits)}."
    elif kind == "policy" and old and new:
        before, after = (policy_clauses(POLICIES.validate_python(state)) for state in (old, new))
        yield from (f"The policy lost {clause}" for clause in before if clause not in after)
        yield from (f"The policy gained {clause}" for clause in after if clause not in before)
    elif kind == "source" and old and new:
        yield from ["The database was replaced."] * (old["database_file"] != new["database_file"])
        yield from ["The share's data was published anew."] * (old["snapshot_file"] != new["snapshot_file"])
    elif kind in OBJECT_KINDS:
        objects = [loaded(kind, state)[1] for state in (old, new) if state]
        texts = f": {text_of(objects[0])} → {text_of(objects[1])}" if kind == "macro" and old and new else "."
        yield f"The {getattr(objects[-1], 'kind', kind)} {label_of_object(objects[-1])} was {verb}{texts}"


def _facts(state: Mapping[str, Any], role_names: Mapping[str, str]) -> dict[str, object]:
    facts = {name.removesuffix("_name"): value for name, value in state.items() if name not in ("role_ids", "owner_id")}
    return facts | {"roles": sorted(role_names[each] for each in state.get("role_ids", ()) if each in role_names)}
