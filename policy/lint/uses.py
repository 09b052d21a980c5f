"""Finds what a secure view or a rule depends on to decide who sees what."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from catalog.records import Policy, SecureView
from policy.lint.expansion import Expansion
from policy.lint.lineage import tables_of, trace
from policy.secure_views.compiler import Source
from policy.sql.definitions import DEFAULT_SCHEMA, Key, key_of, label_of
from policy.sql.duckdb_trees import Parser, kind, path_of, walk


@dataclass(frozen=True)
class Used:
    macros: frozenset[Key] = frozenset()
    views: frozenset[Key] = frozenset()
    deciding_tables: frozenset[Key] = frozenset()
    """The tables that it reads, less those that it reads just once, as the rows that it shows."""


def bodies_of(policy: Policy) -> Iterator[SecureView]:
    """Yields the secure views, and each rule's expression as a body with no columns."""
    yield from policy.secure_views
    for rule in (rule for rule in policy.rules if rule.expression is not None):
        yield SecureView(DEFAULT_SCHEMA, rule.name, f"SELECT ({rule.expression}\n)", replaces=False, columns=())


def label_of_body(body: SecureView) -> str:
    return label_of(body) if body.columns else f"rule {body.name}"


def used_in(body: SecureView, source: Source, parser: Parser) -> Used:
    """Raises if a name in the body leads nowhere."""
    expansion = Expansion(parser, source)
    tree = expansion.body(body)
    lineage = trace(tree, tables_of(source.definitions))
    shown = {table for output in lineage.outputs for table, _ in output.sources} if body.columns else set()
    paths = (path_of(node) for node in walk(tree) if kind(node) == "BASE_TABLE")
    counts = Counter(key_of(*path[1:]) for path in paths if len(path) == 3)
    plain = {table for table in (shown & lineage.main_tables) or shown if counts[table] == 1}
    kinds = {key_of(relation.schema, relation.name): relation.kind for relation in expansion.relations}
    return Used(
        frozenset(key_of(macro.schema, macro.name) for macro, *_ in expansion.macros),
        frozenset(key for key in kinds if kinds[key] == "view"),
        frozenset(key for key in kinds if kinds[key] == "table") - plain,
    )
