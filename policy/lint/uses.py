"""Finds what a secure view or a rule depends on to decide who sees what."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from catalog.records import Policy, SecureView
from policy.authoring.macro_scripts import used_by
from policy.lint.expansion import Expansion
from policy.lint.lineage import tables_of, trace
from policy.secure_views.compiler import Source
from policy.sql.definitions import DEFAULT_SCHEMA, Key, Relation, key_of, label_of
from policy.sql.duckdb_trees import Parser, kind, path_of, walk


@dataclass(frozen=True)
class Used:
    macros: frozenset[Key] = frozenset()
    views: frozenset[Key] = frozenset()
    deciding_tables: frozenset[Key] = frozenset()
    """The tables that it reads, less the one that it replaces or that alone it shows, if it reads that just once."""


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
    outputs = trace(tree, tables_of(source.definitions)).outputs if body.columns else ()
    shown = {table for each in outputs for table, _ in each.raw} or {t for each in outputs for t, _ in each.sources}
    shown = shown & {key_of(body.schema, body.name)} or shown
    paths = (path_of(node) for node in walk(tree) if kind(node) == "BASE_TABLE")
    counts = Counter(key_of(*path[1:]) for path in paths if len(path) == 3)
    plain = {table for table in shown if len(shown) == counts[table] == 1}
    kinds = {key_of(relation.schema, relation.name): relation.kind for relation in expansion.relations}
    return Used(
        frozenset(key_of(macro.schema, macro.name) for macro, *_ in expansion.macros),
        frozenset(key for key in kinds if kinds[key] == "view"),
        frozenset(key for key in kinds if kinds[key] == "table") - plain,
    )


def named_in(body: SecureView, source: Source) -> Used:
    """Goes by names alone, for a body that is broken. Its macros and views will count again once it is mended."""
    used = used_by([Policy(secure_views=(body,))], source.definitions)
    macros = (each[0] for each in used if not isinstance(each, Relation))
    views = (each for each in used if isinstance(each, Relation) and each.kind == "view")
    return Used(*(frozenset(key_of(each.schema, each.name) for each in found) for found in (macros, views)))
