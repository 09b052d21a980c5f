"""Validates an owner's policies, and inspects their shares."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.enforce.patterns import IncludePattern
from policy.lint.check import check_share
from policy.lint.survey import Survey
from policy.secure_views.compiler import Source, compile_secure_view
from policy.sql.definitions import Key, key_of
from policy.sql.quoting import fold
from server.engine.duck.connection import Connection
from server.engine.share.catalog_builder import CatalogBuilder
from server.engine.share.catalogs import ShareCatalogs
from server.engine.share.share_catalog import ShareCatalog
from server.engine.sources.registry import Sources
from server.ipc.requests import CheckPolicy, Inspect


class PolicyChecks:
    def __init__(self, sources: Sources, catalogs: ShareCatalogs, connect: Callable[[], Connection]) -> None:
        self._sources, self._catalogs, self._connect = sources, catalogs, connect

    def check(self, request: CheckPolicy) -> tuple[SecureView, ...]:
        """It has a connection of its own, so that no reader waits for it."""
        source = self._sources.live(request.database_id).source
        IncludePattern(request.include_pattern).validate(source.definitions)
        with closing(self._connect()) as connection, closing(CatalogBuilder(connection)) as builder:
            return tuple(_checked_view(view, source, builder) for view in request.secure_views)

    def inspect(self, request: Inspect) -> object:
        catalog = self._catalogs.get(request.key, lambda: request.policy)
        broken = dict(_broken(catalog, request.policy))
        with closing(self._connect()) as parser:
            survey = Survey(request.share_name, request.policy, catalog.source, catalog.visible, parser, broken)
            return list(survey.exposure()) if request.roles is None else check_share(survey, request.roles)


def _broken(catalog: ShareCatalog, policy: Policy) -> Iterator[tuple[Key, str]]:
    for key, relation in catalog.visible.relations_by_key.items():
        view = policy.secure_views_by_key.get(key)
        if relation.kind == "view" or (view and not catalog.compiled_views.is_known_to_compile(view, catalog.source)):
            try:
                catalog.build_relation(relation, for_owner=True)
            except StatementError as error:
                if error.sqlstate in (SqlState.QUERY_CANCELED, SqlState.OUT_OF_MEMORY):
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
