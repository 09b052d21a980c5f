"""Which of a database's definitions a share shows.

It is worked out from the policy and one version of the definitions, and readers reach nothing else. So a table or a
column is never readable before its rules apply.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from catalog.records import Policy, SecureView
from policy.enforce.patterns import IncludePattern
from policy.enforce.rules import Fits, Hidden, Rules, Ruling
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions, Key, Relation, Schema, key_of, label_of
from policy.sql.quoting import fold
from policy.sql.search_path import SearchPath


@dataclass(frozen=True)
class Exposure:
    policy: Policy
    source: Definitions
    include: IncludePattern
    rules: Rules
    visible: Definitions
    """What the share shows. Views and secure views have no columns until they are bound in the share."""
    secure_views: Mapping[Key, SecureView]
    rulings: Mapping[Key, Ruling]
    """The visible tables and views that rules restrict. Readers see each as they see a secure view."""
    hidden: Mapping[Key, Hidden]
    """The source's tables and views that the share does not show."""

    def is_raw(self, key: Key) -> bool:
        """Whether the share shows a table or a view as it is, with no secure view and no rule."""
        return key in self.visible.relations_by_key and key not in self.secure_views and key not in self.rulings


def expose(policy: Policy, source: Definitions, search_path: SearchPath, fits: Fits) -> Exposure:
    """A secure view holds its name whatever the source has there, so a raw table can never turn up in its place."""
    views = {key_of(view.schema, view.name): view for view in policy.secure_views}
    rules = Rules(policy.rules, source)
    include, exclude = IncludePattern(policy.include_pattern), IncludePattern(policy.exclude_pattern)
    rulings: dict[Key, Ruling] = {}
    hidden: dict[Key, Hidden] = {}
    for key, relation in source.relations_by_key.items():
        if key in views:
            continue
        outcome = (
            _left_out(relation, include, exclude) or _renamed(relation, views, rules) or rules.apply(relation, fits)
        )
        if isinstance(outcome, Hidden):
            hidden[key] = outcome
        elif relation.kind == "table" and not _is_reached(relation, outcome, rules):
            hidden[key] = Hidden("unreached_table", "no filter reaches it, and no OPEN rule names it", rules.closing)
        elif outcome:
            rulings[key] = outcome
    if rules.closing:
        shown = {key: r for key, r in source.relations_by_key.items() if key not in views and key not in hidden}
        hidden |= _views_without_rows(shown, rules, views, source, search_path, fits)
        rulings = {key: ruling for key, ruling in rulings.items() if key not in hidden}
    raw = {k: r for k, r in source.relations_by_key.items() if k not in views and k not in hidden and k not in rulings}
    relations = {key: _trimmed(relation, raw) for key, relation in raw.items()}
    relations |= {key: _as_table(ruling) for key, ruling in rulings.items()}
    relations |= {key: _in_place_of(view, source.relations_by_key.get(key)) for key, view in views.items()}
    # A schema shows its macros, which may hold a salt. In a closed share it needs a visible table, or its own pattern.
    empty = [name for name in source.schemas_by_name if include.names_whole_schema(name, exactly=bool(rules.closing))]
    visible = _with_schemas(source, relations, [name for name in empty if not exclude.covers_schema(name)])
    return Exposure(policy, source, include, rules, visible, views, rulings, hidden)


def _left_out(relation: Relation, include: IncludePattern, exclude: IncludePattern) -> Hidden | None:
    if exclude.includes(relation.schema, relation.name):
        return Hidden("pattern", "EXCLUDE_PATTERN matches it")
    if not include.includes(relation.schema, relation.name):
        return Hidden("pattern", "INCLUDE_PATTERN omits it")
    reason = "it reads a share with your access, which you cannot pass on; share a copy of its rows instead"
    return Hidden("view_over_share", reason) if relation.shares else None


def _renamed(relation: Relation, views: Mapping[Key, SecureView], rules: Rules) -> Hidden | None:
    """A table keeps its rows when it is renamed, so it must not lose what protected them under its old name."""
    for name in () if rules.opening(relation, exactly=True) else relation.former_names:
        if (lost := rules.lost_since(name, relation)) or key_of(relation.schema, name) in views:
            protector = f"rule {lost[0]} restricts" if lost else "a secure view replaces"
            return Hidden("renamed_table", f"it was renamed from {relation.schema}.{name}, which {protector}", lost)
    return None


def _is_reached(relation: Relation, ruling: Ruling | None, rules: Rules) -> bool:
    return bool(not rules.closing or (ruling and ruling.filters) or rules.opening(relation))


def _views_without_rows(
    shown: Mapping[Key, Relation],
    rules: Rules,
    secure_views: Collection[Key],
    source: Definitions,
    search_path: SearchPath,
    fits: Fits,
) -> Iterator[tuple[Key, Hidden]]:
    """Finds the views that a closed share hides: those over something hidden, and those whose rows no rule reaches."""
    readers: defaultdict[Key, list[Key]] = defaultdict(list)
    pending: list[tuple[Key, str]] = []
    for key, view in ((key, relation) for key, relation in shown.items() if relation.kind == "view"):
        in_schema, paths = replace(search_path, schemas=(view.schema,)), fits.tables_named(view)
        if not (paths or rules.opening(view)):  # A filter does not open it, since a rule only ever restricts a view.
            pending.append((key, "it reads no table, and no OPEN rule names it"))
        for path in paths:
            named = in_schema.find(source.relations_by_key, path)
            named_key = key_of(named.schema, named.name) if named else None
            if named_key and (named_key in shown or named_key in secure_views):
                readers[named_key].append(key)
            else:
                pending.append((key, f"it reads {label_of(named) if named else '.'.join(path)}, which is not shared"))
    found: set[Key] = set()
    for key, reason in pending:
        if key not in found:
            found.add(key)
            pending += ((reader, f"it reads {label_of(shown[key])}, which is not shared") for reader in readers[key])
            yield key, Hidden("unreached_table", reason)


def _with_schemas(source: Definitions, relations: Mapping[Key, Relation], also: Collection[str]) -> Definitions:
    schemas = {DEFAULT_SCHEMA: Schema(DEFAULT_SCHEMA)}
    schemas |= {schema: Schema(relation.schema) for (schema, _), relation in relations.items()}
    schemas |= {name: source.schemas_by_name[name] for name in (*schemas, *also) if name in source.schemas_by_name}
    return Definitions(
        tuple(schemas[name] for name in sorted(schemas)),
        tuple(relations[key] for key in sorted(relations)),
        tuple(macro for macro in source.macros if fold(macro.schema) in schemas),
        tuple(sequence for sequence in source.sequences if fold(sequence.schema) in schemas),
        tuple(user_type for user_type in source.types if fold(user_type.schema) in schemas),
    )


def _as_table(ruling: Ruling) -> Relation:
    """A table's columns are known from its rules, so that listing thousands of tables compiles none of them."""
    relation = ruling.relation
    columns = ruling.columns if relation.kind == "table" else ()
    return Relation(relation.schema, relation.name, "table", columns, comment=relation.comment)


def _in_place_of(view: SecureView, namesake: Relation | None) -> Relation:
    """Without REPLACES, a table that has since taken the view's name is hidden, and so is its comment."""
    return Relation(view.schema, view.name, "table", comment=namesake.comment if namesake and view.replaces else None)


def _trimmed(relation: Relation, raw: Mapping[Key, Relation]) -> Relation:
    if relation.kind == "view":
        return replace(relation, columns=(), former_names=())
    constraints = tuple(
        constraint
        for constraint in relation.constraints
        if constraint.referenced_table is None or key_of(relation.schema, constraint.referenced_table) in raw
    )
    is_same = constraints == relation.constraints and not relation.former_names
    return relation if is_same else replace(relation, constraints=constraints, former_names=())
