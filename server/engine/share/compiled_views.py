"""Keeps one share's compiled secure views from one version of its share catalog to the next."""

from dataclasses import dataclass, replace

from catalog.records import SecureView
from policy.enforce.exposure import Policy
from policy.secure_views.compiler import CompiledView, Source, compile_secure_view
from policy.secure_views.lookups import Lookups
from server.engine.share.catalog_builder import CatalogBuilder


@dataclass(frozen=True)
class _Kept:
    source_names: tuple[str, str]
    lookups: Lookups
    statements: tuple[str, ...]
    """These make the barriers and the macros that the compiled text names."""
    compiled: CompiledView


class CompiledViews:
    def __init__(self) -> None:
        self._kept: dict[SecureView, _Kept] = {}

    def keep_only(self, policy: Policy) -> None:
        self._kept = {view: self._kept[view] for view in policy.secure_views if view in self._kept}

    def is_known_to_compile(self, view: SecureView, source: Source) -> bool:
        kept = self._kept.get(view)
        is_same_source = kept is not None and kept.source_names == (source.catalog, source.database_name)
        return kept is not None and is_same_source and kept.lookups.hold_in(source.definitions)

    def make(self, view: SecureView, source: Source, builder: CatalogBuilder, source_rows: int | None) -> CompiledView:
        """Makes the view's objects in `builder`. It compiles the body only if something that it depends on is new."""
        if source_rows is None and self.is_known_to_compile(view, source):
            kept = self._kept[view]
            builder.replay(kept.statements)
            if builder.columns(kept.compiled.sql) == kept.compiled.columns:
                return kept.compiled
        self._kept.pop(view, None)
        lookups = Lookups(source.definitions)
        with builder.recording() as statements:
            compiled = compile_secure_view(view, replace(source, definitions=lookups.definitions), builder, source_rows)
        lookups.close()
        if source_rows is None:
            self._kept[view] = _Kept((source.catalog, source.database_name), lookups, tuple(statements), compiled)
        return compiled
