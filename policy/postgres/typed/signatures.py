"""Reads the tables in `functions/`, and chooses among a name's signatures as PostgreSQL does.

A line of a table is `name(types) -> type`, and then one of:

    nothing           DuckDB's function or operator of that name is equal to PostgreSQL's
    = template        it is translated. `$1` is the first argument, and `sum{$1}` an aggregate with the call's clauses
    = @builder        it is translated by a function in Python
    = refused         it is refused

`f or g` and `a|b` give a line for each, as does a group such as INT. `T` is any one type, and `any` is any type at all.
`?` is a type that only DuckDB's binder knows. A signature with one is used only when no other fits. `same` is the type
of the first argument, and `int4*` one that DuckDB holds in another type. The template of a `setof` gives a list.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import product

from policy.postgres.typed.types import OPAQUE, PREFERRED, UNKNOWN, Type, widens

_GROUPS: Mapping[str, tuple[str, ...]] = {
    "INT": ("int2", "int4", "int8"),
    "FLOAT": ("float4", "float8"),
    "STAMP": ("timestamp", "timestamptz"),
}
_LINE = re.compile(r"(.+?)\(([^()]*)\) -> (\S+|setof \S+)(?: = (.+))?")
_CATEGORIES = (("int2", "int4", "int8", "numeric", "float4", "float8"), ("date", "time", "timetz", *_GROUPS["STAMP"]))


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[str, ...]
    result: str
    body: str | None
    is_variadic: bool

    def parameters_for(self, count: int) -> tuple[str, ...] | None:
        extra = count - len(self.parameters)
        if extra == 0 or (self.is_variadic and extra >= -1):
            return (self.parameters + self.parameters[-1:] * extra)[:count]
        return None


def named_type(name: str) -> Type:
    return Type(name.removesuffix("[]"), int(name.endswith("[]")))


def _read(text: str) -> Iterator[Signature]:
    for line in re.sub(r"\n +", " ", text).splitlines():
        if not line or line.startswith("# "):
            continue
        groups = [group for group in _GROUPS if re.search(rf"\b{group}\b", line.partition(" -> ")[0])]
        match = _LINE.fullmatch(line)
        assert match, line
        for chosen in product(*(_GROUPS[group] for group in groups)):
            names, parameters, result, body = match.groups()
            for group, name in zip(groups, chosen, strict=True):
                parameters, result = parameters.replace(group, name), result.replace(group, name)
            choices = [each.removesuffix("...").split("|") for each in parameters.split(", ") if each]
            for name, types in product(names.split(" or "), product(*choices)):
                yield Signature(name, types, result, body, parameters.endswith("..."))


def _by_name() -> Mapping[str, list[Signature]]:
    found: dict[str, list[Signature]] = {}
    for file in sorted((resources.files(__package__) / "functions").iterdir(), key=lambda entry: entry.name):
        for signature in _read(file.read_text(encoding="utf-8")):
            if signature not in found.setdefault(signature.name, []):
                found[signature.name].append(signature)
    return found


SIGNATURES = _by_name()


def choose(name: str, types: Sequence[Type], is_operator: bool) -> tuple[Signature, tuple[str, ...]] | None:
    """Returns the signature with its parameters for so many arguments, or None if PostgreSQL would have none."""
    shaped = ((each, each.parameters_for(len(types))) for each in SIGNATURES.get(name, ()))
    fitting = [(each, wanted) for each, wanted in shaped if wanted is not None and all(map(_fits, types, wanted))]
    fallback = next((pair for pair in fitting if "?" in pair[1]), None)
    candidates = [pair for pair in fitting if "?" not in pair[1]]
    if OPAQUE in types:
        # An opaque number could be of any type, so it fits no signature that goes by one.
        wanted = {name for _, names in candidates for kind, name in zip(types, names, strict=True) if kind == OPAQUE}
        is_sure = len(candidates) == 1 and wanted <= {"text", "text[]", "json", "bytea", "any", "T", "T[]"}
        return fallback or (candidates[0] if is_sure else None)
    known = {each.name + "[]" * bool(each.dimensions) for each in types if each != UNKNOWN}
    if is_operator and len(known) == 1 and UNKNOWN in types:  # A literal first tries the other operand's type.
        candidates = [pair for pair in candidates if set(pair[1]) == known] or candidates
    for score in (_is_exact, _is_preferred, _suits_literal):
        scores = [sum(map(score, types, wanted)) for _, wanted in candidates]
        candidates = [pair for pair, each in zip(candidates, scores, strict=True) if each == max(scores)]
    if len(candidates) > 1 and len(known) == 1:
        candidates = [pair for pair in candidates if all(_fits(named_type(*known), each) for each in pair[1])]
    return candidates[0] if len(candidates) == 1 else fallback


def _fits(given: Type, wanted: str) -> bool:
    if given in (UNKNOWN, OPAQUE) or wanted in ("?", "any"):
        return True
    if wanted.startswith("T"):
        return wanted.endswith("[]") == bool(given.dimensions)
    return widens(given, named_type(wanted))


def _is_exact(given: Type, wanted: str) -> bool:
    return wanted == given.name + "[]" * bool(given.dimensions)


def _is_preferred(given: Type, wanted: str) -> bool:
    is_same_kind = wanted == "text" or any(given.name in row and wanted in row for row in _CATEGORIES)
    return given != UNKNOWN and (_is_exact(given, wanted) or (wanted in PREFERRED and is_same_kind))


def _suits_literal(given: Type, wanted: str) -> int:
    return 0 if given != UNKNOWN else 3 if wanted == "text" else 1 if wanted in PREFERRED else 0
