"""Answers an owner's questions about their shares."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.lint.check import check_share
from policy.lint.expansion import Expansion
from policy.lint.survey import Survey, label_of
from policy.secure_views.compiler import Source, compile_secure_view
from policy.sql.definitions import Key, Macro, key_of
from server.engine.duck.connection import Connection
from server.engine.engine import Engine, Health
from server.engine.share.catalog_builder import CatalogBuilder
from server.engine.share.share_catalog import ShareCatalog
from server.ipc.requests import ShareKey


@dataclass(frozen=True)
class Inspect:
    """Gives findings if `roles` are given, and else the rows of SHOW EXPOSURE. It reads what consumers read."""

    share_name: str
    key: ShareKey
    policy: Policy
    roles: frozenset[str] | None


@dataclass(frozen=True)
class Watch:
    """Gives the Changes that the live databases have made to these secure views since the last Watch."""

    shares: Mapping[str, tuple[str, tuple[SecureView, ...]]]
    """By each share's id: its database's id, and its secure views."""


@dataclass(frozen=True)
class Change:
    share_id: str
    view: str
    new_fault: str | None
    edited_macros: tuple[str, ...]


def inspect(request: Inspect, engine: Engine) -> object:
    catalog = engine.share_catalog(request.key, lambda: request.policy)
    broken = dict(_broken(catalog, request.policy))
    with closing(Connection(engine.instance)) as parser:
        survey = Survey(request.share_name, request.policy, catalog.source, catalog.visible, parser, broken)
        return list(survey.exposure()) if request.roles is None else check_share(survey, request.roles)


def watch(request: Watch, engine: Engine) -> list[Change]:
    with engine.sources.lock:
        known, engine.health = engine.health, {}
        changes = []
        for share_id, (database_id, views) in request.shares.items():
            source = engine.sources.live(database_id).source
            for view in views:
                before = known.get((share_id, view))
                is_same = before is not None and before.fault is None and _still_holds(before, source)
                after = engine.health[share_id, view] = before if before and is_same else _examine(view, source, engine)
                if before and after is not before:
                    edited = tuple(label_of(m[0]) for m in before.macros if _now(m, source) != _texts(m))
                    fault = after.fault if before.fault is None else None
                    changes += [Change(share_id, label_of(view), fault, edited)] if fault or edited else []
        return changes


def _broken(catalog: ShareCatalog, policy: Policy) -> Iterator[tuple[Key, str]]:
    for key, relation in catalog.visible.relations_by_key.items():
        if relation.kind == "view" or key in policy.secure_views_by_key:
            try:
                catalog.build_relation(relation, for_owner=True)
            except StatementError as error:
                if error.sqlstate == SqlState.QUERY_CANCELED:
                    raise
                yield key, error.detail or error.message


def _examine(view: SecureView, source: Source, engine: Engine) -> Health:
    with closing(CatalogBuilder(engine.sources)) as builder:
        expansion, fault = Expansion(builder, source), None
        try:
            try:
                expansion.body(view)  # First, so that the macros are known even if it does not compile.
            finally:
                compile_secure_view(view, source, builder)
        except StatementError as error:
            fault = error.message
    return Health(frozenset(expansion.relations), frozenset(expansion.macros), len(source.definitions.macros), fault)


def _still_holds(health: Health, source: Source) -> bool:
    """A new macro counts as a change, since it may take the name of a built-in that the view calls."""
    relations = source.definitions.relations_by_key
    return (
        health.macro_count == len(source.definitions.macros)
        and all(relations.get(key_of(r.schema, r.name)) == r for r in health.relations)
        and all(_now(overloads, source) == _texts(overloads) for overloads in health.macros)
    )


def _now(overloads: tuple[Macro, ...], source: Source) -> list[object]:
    return _texts(source.definitions.macros_by_key.get(key_of(overloads[0].schema, overloads[0].name), ()))


def _texts(overloads: tuple[Macro, ...]) -> list[object]:
    return [(macro.parameters, macro.definition) for macro in overloads if macro.kind == "scalar"]
