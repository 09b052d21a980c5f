"""Takes a database's definitions apart into the objects that bear on what a share shows, and puts them together."""

from collections.abc import Mapping

from policy.sql.definitions import Definitions, Macro, Relation, Schema, UserType, label_of

Defined = Schema | Relation | UserType | tuple[Macro, ...]
ObjectKey = tuple[str, str, str]
"""The kind, which is schema, relation, type or macro, then the folded schema and the folded name."""


def objects_of(definitions: Definitions) -> dict[ObjectKey, Defined]:
    found: dict[ObjectKey, Defined] = {("schema", name, ""): each for name, each in definitions.schemas_by_name.items()}
    found |= {("relation", *key): each for key, each in definitions.relations_by_key.items()}
    found |= {("type", *key): each for key, each in definitions.types_by_key.items()}
    return found | {("macro", *key): each for key, each in definitions.macros_by_key.items()}


def definitions_of(objects: Mapping[ObjectKey, Defined]) -> Definitions:
    ordered = [objects[key] for key in sorted(objects)]
    return Definitions(
        schemas=tuple(each for each in ordered if isinstance(each, Schema)),
        relations=tuple(each for each in ordered if isinstance(each, Relation)),
        macros=tuple(macro for each in ordered if isinstance(each, tuple) for macro in each),
        types=tuple(each for each in ordered if isinstance(each, UserType)),
    )


def label_of_object(defined: Defined) -> str:
    if isinstance(defined, Schema):
        return defined.name
    return label_of(defined[0] if isinstance(defined, tuple) else defined)


def use_key(kind: str, schema: str, name: str) -> str:
    """Returns an `ObjectKey` as text, for JSON. The length tells where a schema with a dot in its name ends."""
    return f"{kind} {len(schema)} {schema}.{name}"
