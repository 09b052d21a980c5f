"""Validates an owner's policies, inspects their shares, and watches for changes that break their secure views."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.enforce.patterns import IncludePattern
from policy.lint.check import check_share
from policy.lint.expansion import Expansion
from policy.lint.survey import Survey, label_of
from policy.secure_views.compiler import Source, compile_secure_view
from policy.sql.definitions import Key, Macro, Relation, key_of
from policy.sql.quoting import fold
from server.engine.duck.connection import Connection
from server.engine.share.catalog_builder import CatalogBuilder
from server.engine.share.catalogs import ShareCatalogs
from server.engine.share.share_catalog import ShareCatalog
from server.engine.sources.registry import Sources
from server.ipc.replies import Change
from server.ipc.requests import CheckPolicy, Inspect, Watch


@dataclass(frozen=True)
class _Health:
    """What a secure view depended on when it was last examined, and why it failed, if it did."""

    relations: frozenset[Relation]
    macros: frozenset[tuple[Macro, ...]]
    macro_count: int
    fault: str | None


class PolicyChecks:
    def __init__(self, sources: Sources, catalogs: ShareCatalogs, connect: Callable[[], Connection]) -> None:
        self._sources, self._catalogs, self._connect = sources, catalogs, connect
        self._health: dict[tuple[str, SecureView], _Health] = {}

    def check(self, request: CheckPolicy) -> tuple[SecureView, ...]:
        with self._sources.lock:
            source = self._sources.live(request.database_id).source
            IncludePattern(request.include_pattern).validate(source.definitions)
            with closing(CatalogBuilder(self._sources)) as builder:
                return tuple(_checked_view(view, source, builder) for view in request.secure_views)

    def inspect(self, request: Inspect) -> object:
        catalog = self._catalogs.get(request.key, lambda: request.policy)
        broken = dict(_broken(catalog, request.policy))
        with closing(self._connect()) as parser:
            survey = Survey(request.share_name, request.policy, catalog.source, catalog.visible, parser, broken)
            return list(survey.exposure()) if request.roles is None else check_share(survey, request.roles)

    def watch(self, request: Watch) -> list[Change]:
        with self._sources.lock:
            known, self._health, changes = self._health, {}, []
            for share_id, (database_id, views) in request.shares.items():
                source = self._sources.live(database_id).source
                for view in views:
                    before = known.get((share_id, view))
                    is_same = before is not None and before.fault is None and _still_holds(before, source)
                    after = before if before and is_same else _examine(view, source, self._sources)
                    self._health[share_id, view] = after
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


def _examine(view: SecureView, source: Source, sources: Sources) -> _Health:
    with closing(CatalogBuilder(sources)) as builder:
        expansion, fault = Expansion(builder, source), None
        try:
            try:
                expansion.body(view)  # This comes first, so the macros are known even if compiling fails.
            finally:
                compile_secure_view(view, source, builder)
        except StatementError as error:
            fault = error.message
    return _Health(frozenset(expansion.relations), frozenset(expansion.macros), len(source.definitions.macros), fault)


def _still_holds(health: _Health, source: Source) -> bool:
    """Whether a view's dependencies are unchanged. A new macro counts, since it may take a built-in's name."""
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


def _checked_view(view: SecureView, source: Source, builder: CatalogBuilder) -> SecureView:
    """Validates a view, and returns it as it is stored: with its columns, and spelled as the source spells it."""
    label, database = f'"{view.schema}.{view.name}"', source.database_name
    existing = source.definitions.relations_by_key.get(key_of(view.schema, view.name))
    schema = source.definitions.schemas_by_name.get(fold(view.schema))
    if view.replaces and existing is None:
        missing = f'no table or view of that name exists in "{database}"'
        message = f"Secure view {label} is declared with REPLACES, but {missing}"
        raise StatementError(SqlState.UNDEFINED_TABLE, message, "Check the name, or leave out REPLACES.")
    if existing and not view.replaces:
        message = f'{label} already exists in "{database}"; add REPLACES to state that the secure view shadows it'
        raise StatementError(SqlState.DUPLICATE_TABLE, message)
    if schema is None:
        message = f'Secure view {label} needs the schema "{view.schema}", which does not exist in "{database}"'
        raise StatementError(SqlState.INVALID_SCHEMA_NAME, message)
    columns = compile_secure_view(view, source, builder).saved_columns
    return replace(view, schema=schema.name, name=existing.name if existing else view.name, columns=columns)
