"""The requests that keep the record of what shares show, and that read it back."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from catalog.records import Actor, Policy
from policy.enforce.identity import Identity
from policy.lint.exposure_rows import ExposedColumn
from policy.lint.objects import Defined, ObjectKey
from policy.sql.definitions import Definitions, Key
from server.ipc.requests import Callback, Request

Uses = Mapping[str, Mapping[str, list[str]]]
"""For each macro, view and deciding table under a policy: for each share's id, the secure views and rules that use it.

An object is written as `use_key` gives it.
"""


@dataclass(frozen=True)
class SourceQuestion:
    database_id: str
    database_name: str
    snapshot_file: str | None
    policies: frozenset[tuple[str, int]] = frozenset()
    """The id and the policy's version of each share of a live database."""
    known: str | None = None
    """The `token` of the last answer that was recorded."""
    since: datetime | None = None
    """When one of those shares last got another policy or file. A new value is answered even if nothing has changed."""


@dataclass(frozen=True)
class SourceAnswer:
    token: str
    file_name: str
    objects: Mapping[ObjectKey, Defined | None]
    is_whole: bool
    """Unless it is set, `objects` has only what changed since the known answer, with None for what is gone."""
    uses: Uses
    fingerprints: Mapping[str, str]
    """For each deciding table, a text that changes with its rows. A prefix of an earlier one means no change."""
    definers: Mapping[ObjectKey, Actor | None]
    writers: Mapping[str, Actor | None]
    """These say who changed each of the objects and each of the deciding tables, if a commit since then did."""


@dataclass(frozen=True)
class ReadSources(Request[list[SourceAnswer | None]]):
    """An answer is None if nothing has changed since the known one, or if the file cannot be read."""

    questions: tuple[SourceQuestion, ...]


@dataclass(frozen=True)
class NeedSharePolicy(Callback[Policy]):
    share_id: str
    policy_version: int


@dataclass(frozen=True)
class FindPastExposure(Request[list[list[ExposedColumn]]]):
    """Returns the rows of SHOW EXPOSURE for each identity. It needs no database, so any engine can answer."""

    policy: Policy
    database_name: str
    definitions: Definitions
    identities: tuple[Identity, ...]
    table: Key | None


@dataclass(frozen=True)
class ResolveTime(Request[int | None]):
    """Returns the microseconds since 1970 of an expression that `time_literal` wrote, or None if it is infinite."""

    expression: str
    time_zone: str
