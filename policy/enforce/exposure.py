"""Which of a database's definitions a share shows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from catalog.records import SecureView
from policy.enforce.patterns import IncludePattern
from policy.sql.definitions import DEFAULT_SCHEMA, Definitions, Key, Relation, Schema, key_of
from policy.sql.quoting import fold


@dataclass(frozen=True)
class Policy:
    """A share's include pattern and secure views."""

    include_pattern: tuple[str, ...] | None
    secure_views: tuple[SecureView, ...]
    source_rows: int | None = None  # In a preview, this limits how many rows of its FROM clause each secure view reads.

    @cached_property
    def secure_views_by_key(self) -> Mapping[Key, SecureView]:
        return {key_of(view.schema, view.name): view for view in self.secure_views}

    def expose(self, source: Definitions) -> Definitions:
        """Returns what the share shows. Views and secure views have no columns until they are bound in the share.

        A secure view holds its name whatever the source has there, so a raw table can never turn up in its place.
        """
        pattern = IncludePattern(self.include_pattern)
        included = {
            key: relation
            for key, relation in source.relations_by_key.items()
            if key not in self.secure_views_by_key and pattern.includes(relation.schema, relation.name)
        }
        relations = {key: _trimmed(relation, included) for key, relation in included.items()}
        relations |= {key: Relation(v.schema, v.name, "table") for key, v in self.secure_views_by_key.items()}
        schemas = {DEFAULT_SCHEMA: Schema(DEFAULT_SCHEMA)}
        schemas |= {schema: Schema(relation.schema) for (schema, _), relation in relations.items()}
        schemas |= {
            name: schema
            for name, schema in source.schemas_by_name.items()
            if name in schemas or pattern.names_whole_schema(name)
        }
        return Definitions(
            tuple(schemas[name] for name in sorted(schemas)),
            tuple(relations[key] for key in sorted(relations)),
            tuple(macro for macro in source.macros if fold(macro.schema) in schemas),
            tuple(sequence for sequence in source.sequences if fold(sequence.schema) in schemas),
            tuple(user_type for user_type in source.types if fold(user_type.schema) in schemas),
        )


def _trimmed(relation: Relation, included: Mapping[Key, Relation]) -> Relation:
    if relation.kind == "view":
        return replace(relation, columns=())
    constraints = tuple(
        constraint
        for constraint in relation.constraints
        if constraint.referenced_table is None or key_of(relation.schema, constraint.referenced_table) in included
    )
    return relation if constraints == relation.constraints else replace(relation, constraints=constraints)
