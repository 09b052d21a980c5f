"""Works out which of the source's columns a statement reads, and which of them its reader gets in the clear.

It takes two steps, so that each can be kept. `named` follows a statement through views, macros and generated columns,
down to the columns of tables and secure views, and is the same for every reader. `shown` follows those through the
policy, for one identity. What cannot be followed counts as clear in full.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from catalog.errors import StatementError
from policy.enforce.exposure import Exposure
from policy.enforce.identity import Identity
from policy.enforce.rules import Ruling
from policy.lint.expansion import Expansion, source_tables
from policy.lint.identity_tests import IdentityTests
from policy.lint.lineage import UNKNOWN, Lineage, own_columns, tables_of, trace
from policy.lint.mentions import Mentions, is_mentioned
from policy.lint.role_folding import with_answers
from policy.lint.scopes import Output, SourceColumn, Table, loose
from policy.secure_views.body_rules import BrokenRuleError
from policy.secure_views.compiler import Source
from policy.secure_views.failing_constants import Evaluator
from policy.secure_views.output_names import name_outermost_items
from policy.secure_views.rule_bodies import ROW, write_body
from policy.sql.definitions import Column, Key, Macro, Relation, key_of
from policy.sql.duckdb_trees import GENERATED_PREFIX, Node, is_a, kind, map_children, path_of, select_all, table
from policy.sql.quoting import fold

Named = frozenset[SourceColumn]
"""Columns of the tables and secure views that a user can name."""

# In a tree that is only analyzed, this is the catalog of the relations as the user sees them.
_SEEN = f"{GENERATED_PREFIX}seen"
# No column has an empty name, so this one stands for all of a relation's.
_ALL = ""
_CANNOT_FOLLOW = (StatementError, BrokenRuleError, RecursionError)


@dataclass(frozen=True)
class Shown:
    """Source columns, as `schema.table.column`. One that is clear anywhere in a statement is not also masked."""

    clear: tuple[str, ...] = ()
    masked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Share:
    exposure: Exposure
    rulings: Mapping[Key, Ruling]
    """Those of the exposure, with each view's as the share catalog found it."""
    columns_of: Callable[[Relation], Sequence[Column]]
    """Gives the columns of a secure view or a ruled relation that a statement has used."""


@dataclass(frozen=True)
class _Body:
    """A secure view or a ruled relation, with the tests of the identity that are in it."""

    tree: Node
    tests: frozenset[str]
    lineages: dict[frozenset[tuple[str, bool]], Lineage] = field(default_factory=dict)
    """Its lineage for each set of answers that readers have had."""


class _AsSeen(Expansion):
    """Pastes macros in, and leaves relations as names, since each has a lineage that is kept."""

    def relation(self, relation: Relation) -> Node:
        return table(self.parser, _SEEN, relation.schema, relation.name)


class ColumnReads:
    """Serves one version of a source's definitions, as a share shows them, or as their owner sees them."""

    def __init__(self, evaluator: Evaluator, source: Source, share: Share | None = None) -> None:
        self._evaluator, self._source, self._share = evaluator, source, share
        self._seen = share.exposure.visible if share else source.definitions
        self._tests = IdentityTests(evaluator, source.definitions)
        self._lineages: dict[tuple[Key, bool], Lineage] = {}
        self._bodies: dict[Key, _Body] = {}

    def named(
        self,
        query: Node,
        relation_at: Callable[[Node], Relation | None],
        macros_at: Callable[[Node, bool], tuple[Macro, ...]] | None,
    ) -> Named | None:
        """Returns None if the query cannot be followed. It changes the tree.

        `macros_at` gives the overloads that a call means, if any. It is also told whether the call is in a FROM.
        """

        def pasted(node: Node, is_table: bool = False) -> Node:
            call = node["function"] if kind(node) == "TABLE_FUNCTION" else None
            map_children(node, lambda child: pasted(child, child is call))
            if not (macros_at and is_a(node, "FUNCTION", "WINDOW") and (overloads := macros_at(node, is_table))):
                return node
            return self._as_seen().call(overloads, node) | {"alias": node["alias"]}

        def lineage_at(node: Node) -> Lineage:
            if path_of(node)[0] == _SEEN:
                return self._lineage_at(node)
            return self._lineage(key_of(found.schema, found.name)) if (found := relation_at(node)) else UNKNOWN

        try:
            return trace(pasted(query) if macros_at else query, lineage_at, "statement").reads
        except _CANNOT_FOLLOW:
            return None

    def mentioned(self, text: str) -> Named:
        """Returns all the columns of each relation that a text may name, also through views and macros."""
        words = Mentions(self._source.definitions).reached_from(text)
        found = (key for key, relation in self._seen.relations_by_key.items() if is_mentioned(relation.name, words))
        return frozenset((key, _ALL) for key in found if self._is_restricted(key) or self._is_table(key))

    def shown(self, named: Named, identity: Identity) -> Shown:
        clear, masked = self._through_policy(named, identity)
        clear_labels = self._labels(clear)
        return Shown(tuple(sorted(clear_labels)), tuple(sorted(self._labels(masked) - clear_labels)))

    def everything(self) -> Shown:
        tables = filter(self._is_table, self._source.definitions.relations_by_key)
        return Shown(tuple(sorted(self._labels((key, _ALL) for key in tables))))

    def _lineage(self, key: Key, is_before_rules: bool = False) -> Lineage:
        if (key, is_before_rules) not in self._lineages:
            try:
                self._lineages[key, is_before_rules] = UNKNOWN  # A view that leads back to itself finds this.
                found = self._traced(key, is_before_rules)
            except _CANNOT_FOLLOW:
                everything = self.mentioned(key[1])
                found = Lineage((loose([Output("", everything)]),), tested=everything)
            finally:
                del self._lineages[key, is_before_rules]
            self._lineages[key, is_before_rules] = found
        return self._lineages[key, is_before_rules]

    def _traced(self, key: Key, is_before_rules: bool) -> Lineage:
        if self._share and self._is_restricted(key) and not is_before_rules:
            own = own_columns(key, self._share.columns_of(self._seen.relations_by_key[key]))
            return replace(own, tested=self._lineage(key, True).tested) if self._is_ruled_view(key) else own
        if self._is_table(key):
            return self._as_seen().columns(key, self._lineage_at)
        view = self._as_seen().view(self._source.definitions.relations_by_key[key])
        return trace(select_all(self._evaluator, view), self._lineage_at, "audit")

    def _lineage_at(self, node: Node) -> Lineage:
        catalog, *name = path_of(node)
        return self._lineage(key_of(*name)) if catalog == _SEEN else tables_of(self._source.definitions)(node)

    def _through_policy(self, named: Named, identity: Identity) -> tuple[set[SourceColumn], set[SourceColumn]]:
        """Returns the source columns that are clear, and those that are masked, some of which may be clear too."""
        clear, masked = {column for column in named if not self._is_restricted(column[0])}, set[SourceColumn]()
        for key in {key for key, _ in named if self._is_restricted(key)}:
            try:
                raw, others = self._through_body(key, [name for of, name in named if of == key], identity)
            except _CANNOT_FOLLOW:
                raw, others = self._all_under(key), set()
            if self._is_ruled_view(key):  # Its rules apply to what the view gives in the share.
                raw_under, masked_under = self._through_policy(self._under(key, raw), identity)
                others_under = self._through_policy(self._under(key, others), identity)
                raw = raw_under | {column for column in raw if column[0] != key}
                others = masked_under.union(*others_under, (column for column in others if column[0] != key))
            clear, masked = clear | raw, masked | others
        return clear, masked

    def _through_body(
        self, key: Key, names: Sequence[str], identity: Identity
    ) -> tuple[set[SourceColumn], set[SourceColumn]]:
        body = self._bodies.get(key) or self._bodies.setdefault(key, self._body(key))
        undecided = self._body_lineage(key, body, {})
        decided = self._body_lineage(key, body, self._tests.answers(body.tests, identity))
        raw = {column for output in self._outputs(key, decided, names) for column in output.raw}
        others = {column for output in self._outputs(key, undecided, names) for column in output.sources}
        # A mask need not use the value that it stands in for, but it keeps its name.
        for name in (fold(output.name) for output in undecided.outputs) if _ALL in names else names:
            outputs = self._outputs(key, undecided, [name])
            if all(own != name for output in outputs for _, own in output.sources):
                others.update((main_table, name) for main_table in undecided.main_tables if name != _ALL)
        return raw, others

    def _body(self, key: Key) -> _Body:
        assert self._share
        ruling = self._share.rulings.get(key)
        view = write_body(self._evaluator, ruling) if ruling else self._share.exposure.secure_views[key]
        name_outermost_items(parsed := self._evaluator.parse(view.sql))
        tree = Expansion(self._evaluator, self._source).query(parsed, view.schema)
        tests = self._tests.mark(tree)
        if self._is_ruled_view(key):
            tree["from_table"] = table(self._evaluator, _SEEN, *key) | {"alias": ROW}
        return _Body(tree, tests)

    def _body_lineage(self, key: Key, body: _Body, answers: Mapping[str, bool]) -> Lineage:
        def lineage_at(node: Node) -> Lineage:
            if self._share and path_of(node)[0] == _SEEN:
                return own_columns(key, self._share.rulings[key].relation.columns)
            return source_tables(self._evaluator, self._source)(node)

        if (known := frozenset(answers.items())) not in body.lineages:
            tree = with_answers(body.tree, answers) if answers else body.tree
            body.lineages[known] = trace(tree, lineage_at, "audit")
        return body.lineages[known]

    def _outputs(self, key: Key, lineage: Lineage, names: Sequence[str]) -> list[Output]:
        """An inner expression with no alias has its text for a name here, and a plain name in the share."""
        if _ALL in names:
            return list(lineage.outputs)
        outputs = Table("", lineage.outputs)
        found = [outputs.find(name) for name in names]
        unnamed = [] if all(is_sure for _, is_sure in found) else self._named_by_text(key, lineage)
        return [*unnamed, *(output for candidates, _ in found for output in candidates)]

    def _named_by_text(self, key: Key, lineage: Lineage) -> list[Output]:
        known = {fold(output.name) for output in self._lineage(key).outputs}
        return [each for each in lineage.outputs if fold(each.name) not in known and not each.name.isidentifier()]

    def _under(self, view: Key, columns: Iterable[SourceColumn]) -> Named:
        outputs = self._lineage(view, is_before_rules=True).outputs
        names = [name for key, name in columns if key == view]
        found = outputs if _ALL in names else [each for name in names for each in Table("", outputs).find(name)[0]]
        return frozenset(column for output in found for column in output.reads if column[0] != view)

    def _all_under(self, key: Key) -> set[SourceColumn]:
        assert self._share
        view, ruling = self._share.exposure.secure_views.get(key), self._share.rulings.get(key)
        texts = [view.sql if view else key[1], *(r.expression or "" for r in (ruling.masks.values() if ruling else ()))]
        source = self._source.definitions
        words = Mentions(source).reached_from(" ".join(texts))
        return {(of, _ALL) for of in source.relations_by_key if self._is_table(of) and is_mentioned(of[1], words)}

    def _labels(self, columns: Iterable[SourceColumn]) -> set[str]:
        names: dict[Key, set[str]] = {}
        for key, name in columns:
            names.setdefault(key, set()).add(name)
        return {
            sys.intern(f"{relation.schema}.{relation.name}.{column.name}")
            for key, wanted in names.items()
            for relation in [self._source.definitions.relations_by_key[key]]
            for column in relation.columns
            if _ALL in wanted or fold(column.name) in wanted
        }

    def _as_seen(self) -> _AsSeen:
        return _AsSeen(self._evaluator, self._source, self._share.exposure if self._share else None)

    def _is_restricted(self, key: Key) -> bool:
        return self._share is not None and (key in self._share.exposure.secure_views or key in self._share.rulings)

    def _is_ruled_view(self, key: Key) -> bool:
        return self._share is not None and key in self._share.rulings and not self._is_table(key)

    def _is_table(self, key: Key) -> bool:
        return self._source.definitions.relations_by_key[key].kind == "table"
