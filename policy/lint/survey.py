"""Surveys a share: what each of its relations reads, and what it reveals."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from catalog.caching import cached_property
from catalog.errors import StatementError
from catalog.records import Rule, SecureView
from policy.enforce.exposure import Exposure
from policy.enforce.rules import Ruling
from policy.lint.expansion import Expansion, source_tables
from policy.lint.lineage import Lineage, tables_of, trace
from policy.lint.mentions import Mentions
from policy.lint.scopes import SourceColumn
from policy.secure_views.body_rules import BrokenRuleError
from policy.secure_views.compiler import Source
from policy.secure_views.rule_bodies import write_body
from policy.secure_views.rule_fits import TrialMaker
from policy.sql.definitions import Column, Definitions, Key, Macro, Relation, key_of, label_of
from policy.sql.duckdb_trees import Node, select_all
from policy.sql.quoting import fold


@dataclass(frozen=True)
class Body:
    """A secure view that is not broken, or one rule on one column, analyzed.

    `tree` has the views and macros that it uses pasted in.
    """

    key: Key
    label: str
    view: SecureView
    tree: Node
    lineage: Lineage
    tables: frozenset[Key]
    macros: frozenset[tuple[Macro, ...]]
    is_rule: bool = False

    @property
    def title(self) -> str:
        return f"{'rule' if self.is_rule else 'secure view'} {self.label}"

    @property
    def subject(self) -> str:
        return self.title if self.is_rule else self.label

    @cached_property
    def raw(self) -> frozenset[SourceColumn]:
        return frozenset().union(*(output.raw for output in self.lineage.outputs))

    @cached_property
    def masked(self) -> frozenset[SourceColumn]:
        """Returns the source columns whose names appear in the result, but whose values do not."""
        names = {fold(output.name) for output in self.lineage.outputs}
        derived = frozenset().union(*(output.derived for output in self.lineage.outputs))
        namesakes = {(table, name) for table in self.lineage.main_tables for name in names}
        return frozenset(c for c in (derived | namesakes) - self.raw if c[1] in names)


@dataclass(frozen=True)
class Survey:
    share_name: str
    exposure: Exposure
    rulings: Mapping[Key, Ruling]
    """Those of the exposure, with each view's as the share catalog found it."""
    source: Source
    maker: TrialMaker
    broken: Mapping[Key, str]  # Each visible relation that cannot be read, with the cause.
    only_tables: frozenset[Key] | None = None
    """If given, `everything_shown` leaves out the other tables, unless their masks may show something of these."""

    @property
    def visible(self) -> Definitions:
        return self.exposure.visible

    @cached_property
    def bodies(self) -> tuple[Body, ...]:
        views = self.exposure.secure_views
        return tuple(self._body(views[k], k, label_of(views[k])) for k in sorted(views) if k not in self.broken)

    @cached_property
    def rule_bodies(self) -> tuple[Body, ...]:
        """Returns each rule as it applies to one column of each type, which stands for all the others."""
        samples: dict[tuple[Rule, str], tuple[Relation, Column]] = {}
        for ruling in (ruling for key, ruling in self.rulings.items() if key not in self.broken):
            masks = ((ruling.masks[c.name], c) for c in ruling.relation.columns if c.name in ruling.masks)
            for rule, column in (*ruling.filters, *masks):
                samples.setdefault((rule, column.type), (ruling.relation, column))
        return tuple(filter(None, (self.rule_body(rule, *place) for (rule, _), place in samples.items())))

    def rule_body(self, rule: Rule, relation: Relation, column: Column) -> Body | None:
        filters, masks = (((rule, column),), {}) if rule.action == "FILTER" else ((), {column.name: rule})
        with suppress(BrokenRuleError, StatementError):
            view = write_body(self.maker, Ruling(relation, filters, masks, {}, (column,)))
            return replace(self._body(view, key_of(relation.schema, relation.name), rule.name), is_rule=True)
        return None

    @cached_property
    def everything_shown(self) -> tuple[Body, ...]:
        """Returns each of the share's relations that can be read, with the tables under it as the share shows them."""
        found, needs_all = list(self.bodies), self.only_tables is None or self._masks_read(self.only_tables)
        for key, relation in self.visible.relations_by_key.items():
            if key not in self.exposure.secure_views and key not in self.broken and (needs_all or not self.skips(key)):
                expansion = Expansion(self.maker, self.source, self.exposure, self.rulings)
                try:
                    tree = expansion.ruled(key) or select_all(self.maker, expansion.relation(relation))
                except StatementError:
                    continue  # It is too deep to follow, and shows nothing that the relations under it do not.
                label, view = label_of(relation), SecureView(relation.schema, relation.name, "", True, ())
                lineage = trace(tree, tables_of(self.source.definitions))
                found.append(Body(key, label, view, tree, lineage, frozenset(), frozenset()))
        return tuple(found)

    def _masks_read(self, tables: frozenset[Key]) -> bool:
        mentions = Mentions(self.source.definitions)
        return any(mentions.is_read_by_a_mask(table, [self.exposure.policy]) for table in tables)

    def skips(self, key: Key) -> bool:
        is_other = self.only_tables is not None and key not in self.only_tables
        return is_other and self.source.definitions.relations_by_key[key].kind == "table"

    def is_raw(self, key: Key) -> bool:
        return self.exposure.is_raw(key)

    def columns_of(self, key: Key) -> frozenset[SourceColumn]:
        return frozenset((key, fold(column.name)) for column in self.source.definitions.relations_by_key[key].columns)

    def with_tree(self, body: Body, tree: Node) -> Body:
        return replace(body, tree=tree, lineage=self._lineage(body.view, tree))

    def audited(self, body: Body, tree: Node) -> Body:
        """Like `with_tree`, but a value counts as raw wherever it may come through."""
        lineage = trace(tree, source_tables(self.maker, self.source), "audit")
        return replace(body, tree=tree, lineage=self._shared(body.view, lineage))

    def _body(self, view: SecureView, key: Key, label: str) -> Body:
        expansion = Expansion(self.maker, self.source)
        tree = expansion.body(view)
        tables = frozenset(key_of(r.schema, r.name) for r in expansion.relations if r.kind == "table")
        lineage = self._lineage(view, tree)
        return Body(key, label, view, tree, lineage, tables, frozenset(expansion.macros))

    def _lineage(self, view: SecureView, tree: Node) -> Lineage:
        return self._shared(view, trace(tree, tables_of(self.source.definitions)))

    def _shared(self, view: SecureView, lineage: Lineage) -> Lineage:
        # A `*` finds columns that were added since the view was saved, and that it does not share.
        unshared = {name for table in lineage.main_tables if view.columns for _, name in self.columns_of(table)}
        unshared -= set(map(fold, view.columns))
        shared = (each for each in lineage.outputs if each.presence == "loose" or fold(each.name) not in unshared)
        return replace(lineage, outputs=tuple(shared))
