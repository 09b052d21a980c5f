"""Validates an owner's policies, and inspects their shares, on connections for which no reader waits."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache

from catalog.errors import SqlState, StatementError
from catalog.records import Policy, SecureView, new_id
from policy.authoring import outlines
from policy.enforce.exposure import Exposure
from policy.enforce.patterns import IncludePattern
from policy.lint import changes
from policy.lint.check import check_share, in_order
from policy.lint.exposure_rows import ExposedColumn, exposure_rows
from policy.lint.finding import Finding
from policy.lint.survey import Survey
from policy.lint.tested_roles import tested_roles
from policy.secure_views.compiler import Source, compile_secure_view
from policy.secure_views.rule_fits import check_rule
from policy.sql.definitions import Key, key_of
from policy.sql.quoting import fold
from server.engine.duck.connection import PASSING_ERRORS, Connection
from server.engine.share.catalog_builder import CatalogBuilder
from server.engine.share.catalogs import ShareCatalogs
from server.engine.share.compiled_views import CompiledViews
from server.engine.share.share_catalog import ShareCatalog, source_of
from server.engine.sources.registry import Sources, VersionedSource
from server.ipc.requests import (
    CheckPolicy,
    ComparePolicies,
    FindExposure,
    FindTestedRoles,
    Inspect,
    MatchRules,
    OutlinePolicy,
)


class PolicyChecks:
    def __init__(self, sources: Sources, catalogs: ShareCatalogs, connect: Callable[[], Connection]) -> None:
        self._sources, self._catalogs, self._connect = sources, catalogs, connect

    def check(self, request: CheckPolicy) -> tuple[SecureView, ...]:
        return self.check_on(self._sources.live(request.database_id).source, request.added)

    def check_on(self, source: Source, added: Policy) -> tuple[SecureView, ...]:
        IncludePattern(added.include_pattern).validate(source.definitions)
        with self.scratch_builder() as builder:
            for rule in (rule for rule in added.rules if rule.expression is not None):
                check_rule(rule, source, builder())
            return tuple(_checked_view(view, source, builder()) for view in added.secure_views)

    def compare(self, request: ComparePolicies) -> tuple[frozenset[Key], list[Finding]]:
        source = self._sources.live(request.database_id).source
        new = self.expose(request.after, source)
        findings = changes.after_new_policy(self.expose(request.before, source), new) if request.before else []
        return changes.open_tables(new), in_order(findings)

    def inspect(self, request: Inspect) -> list[Finding]:
        with self.surveying(request.share_name, self._catalogs.get(request.key, lambda: request.policy)) as survey:
            # The share catalog may have been made before the share's first review was recorded.
            current = replace(survey, exposure=replace(survey.exposure, policy=request.policy))
            return check_share(current, request.roles, request.uncovered)

    def find_exposure(self, request: FindExposure) -> list[list[ExposedColumn]]:
        with self.surveying("", self._catalogs.get(request.key, lambda: request.policy)) as survey:
            asked = replace(survey, only_tables=request.tables)
            return [list(exposure_rows(asked, roles)) for roles in request.role_sets]

    def find_tested_roles(self, request: FindTestedRoles) -> list[str]:
        source = source_of(self._sources, request.key).source
        shown = self.expose(request.policy, source).visible
        return tested_roles(request.roles, request.policy, source.definitions, shown)

    def outline(self, request: OutlinePolicy) -> list[outlines.Outline]:
        return list(outlines.outline(self.expose(request.policy, source_of(self._sources, request.key).source)))

    def match_rules(self, request: MatchRules) -> list[list[outlines.RuleMatch]]:
        source = self._sources.live(request.database_id).source
        with self.scratch_builder() as builder:
            fits = self._catalogs.exposures.fits(source, builder)
            return [list(outlines.match_rule(rule, source.definitions, fits)) for rule in request.rules]

    def expose(self, policy: Policy, source: Source) -> Exposure:
        """The source need not be live."""
        with self.scratch_builder() as builder:
            return self._catalogs.exposures.of(policy, source, builder)

    @contextmanager
    def surveying(self, share_name: str, catalog: ShareCatalog) -> Iterator[Survey]:
        broken = dict(_broken(catalog))
        with self.scratch_builder() as builder:
            yield Survey(share_name, catalog.exposure, dict(catalog.rulings), catalog.source, builder(), broken)

    @contextmanager
    def surveying_apart(self, share_name: str, policy: Policy, source: Source) -> Iterator[Survey]:
        """Surveys a share catalog of its own, since the source need not be one that readers have."""
        sources, exposures = self._sources, self._catalogs.exposures
        versioned = VersionedSource(source, new_id(), sources.epoch)
        with sources.lock:
            catalog = ShareCatalog(None, policy, versioned, sources, lambda _: True, CompiledViews(), exposures)
        try:
            with self.surveying(share_name, catalog) as survey:
                yield survey
        finally:
            with sources.lock:
                catalog.close()

    @contextmanager
    def scratch_builder(self) -> Iterator[Callable[[], CatalogBuilder]]:
        """Yields a function that gives a catalog to try SQL in, which is made at the first call."""
        with ExitStack() as stack:
            connection = cache(lambda: stack.enter_context(closing(self._connect())))
            yield cache(lambda: stack.enter_context(closing(CatalogBuilder(connection()))))


def _broken(catalog: ShareCatalog) -> Iterator[tuple[Key, str]]:
    for key, relation in catalog.visible.relations_by_key.items():
        if view := catalog.exposure.secure_views.get(key):
            may_fail = not catalog.compiled_views.is_known_to_compile(key, view, catalog.source)
        else:
            may_fail = catalog.source.definitions.relations_by_key[key].kind == "view"
        if may_fail:
            try:
                catalog.build_relation(relation, for_owner=True)
            except StatementError as error:
                if error.sqlstate in PASSING_ERRORS:
                    raise
                yield key, error.detail or error.message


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
