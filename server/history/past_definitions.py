"""The JSON in which a database's past definitions are stored. It is a stored format, so a field may only be added."""

import hashlib
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from catalog.past.subjects import Subject
from policy.lint.objects import Defined, ObjectKey, use_key
from policy.sql.definitions import Macro, Relation, Schema, UserType, key_of
from policy.sql.quoting import fold

_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "schema": TypeAdapter(Schema),
    "relation": TypeAdapter(Relation),
    "type": TypeAdapter(UserType),
    "macro": TypeAdapter(tuple[Macro, ...]),
}
OBJECT_KINDS = tuple(_ADAPTERS)
FILE = "file"
"""The state of this kind names the file whose definitions the scope has."""


def subject_of(scope: str, key: ObjectKey) -> Subject:
    """A name can be longer than PostgreSQL's indexes allow, so the key is its hash."""
    return Subject(scope, key[0], hashlib.sha256(use_key(*key).encode()).hexdigest()[:32])


def dumped(kind: str, defined: Defined | None) -> Any:
    if isinstance(defined, Relation):  # These decide nothing of what a share shows.
        defined = replace(defined, constraints=(), indexes=())
    return None if defined is None else _ADAPTERS[kind].dump_python(defined, mode="json", exclude_defaults=True)


def loaded(kind: str, state: Any) -> tuple[ObjectKey, Defined]:
    defined: Defined = _ADAPTERS[kind].validate_python(state)
    if isinstance(defined, Schema):
        return (kind, fold(defined.name), ""), defined
    named = defined[0] if isinstance(defined, tuple) else defined
    return (kind, *key_of(named.schema, named.name)), defined
