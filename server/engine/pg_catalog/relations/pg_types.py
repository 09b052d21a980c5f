"""`pg_catalog`: types and functions."""

from collections.abc import Iterator, Mapping

from policy.sql.definitions import Macro
from server.engine.pg_catalog.column_types import column_type
from server.engine.pg_catalog.database import role_oid
from server.engine.pg_catalog.inputs import Content, Fact, Row, TableInputs
from server.engine.pg_catalog.schemas import PG_CATALOG_OID, RANGES, TYPE_FUNCTIONS, TYPES_BY_NAME, TYPES_BY_OID

INTERNAL_LANGUAGE_OID = 12
SQL_LANGUAGE_OID = 14

_FUNCTION_OIDS = {function["proname"]: int(function["oid"]) for function in TYPE_FUNCTIONS}


def _made_by(family: str) -> Row:
    functions = {"typinput": "in", "typoutput": "out", "typreceive": "recv", "typsend": "send"}
    return {column: _FUNCTION_OIDS[f"{family}_{suffix}"] for column, suffix in functions.items()}


_ENUM = {"typtype": "e", "typcategory": "E", "typlen": 4, "typbyval": True, "typstorage": "p", **_made_by("enum")}
_COMPOSITE = {"typtype": "c", "typcategory": "C", "typlen": -1, "typalign": "d", **_made_by("record")}


def _types(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    owner = role_oid(database.owner)

    def named(kind: str, schema: str, name: str) -> Row:
        oid = database.oid(kind, schema, name)
        return {"oid": oid, "typname": name, "typnamespace": database.schema_oid(schema), "typowner": owner}

    for builtin in TYPES_BY_OID.values():
        yield {**builtin.row, "typnamespace": PG_CATALOG_OID, "typowner": owner}
    for relation in database.definitions.relations:
        row = named("row type", relation.schema, relation.name)
        yield {**_COMPOSITE, **row, "typrelid": database.relation_oid(relation)}
    for kind in database.definitions.types:
        row = named("type", kind.schema, kind.name)
        if kind.labels is not None:
            yield {**_ENUM, **row}
        else:
            base, modifier = column_type(kind.definition)
            domain = {"typtype": "d", "typbasetype": base.oid, "typtypmod": modifier, "typispreferred": False}
            yield {**base.row, **domain, "typelem": 0, "typarray": 0, **row}


def _labels(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    for kind in database.definitions.types:
        for position, label in enumerate(kind.labels or (), 1):
            yield {
                "oid": database.oid("label", kind.schema, kind.name, label),
                "enumtypid": database.oid("type", kind.schema, kind.name),
                "enumsortorder": float(position),
                "enumlabel": label,
            }


def result_type(macro: Macro) -> int:
    """Returns the OID of a pseudo-type, since the type that a macro returns depends on its arguments."""
    return TYPES_BY_NAME["record" if macro.kind == "table" else "any"].oid


def _functions(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    owner = role_oid(database.owner)
    for function in TYPE_FUNCTIONS:
        yield {
            "oid": int(function["oid"]),
            "proname": function["proname"],
            "pronamespace": PG_CATALOG_OID,
            "proowner": owner,
            "prolang": INTERNAL_LANGUAGE_OID,
            "pronargs": len(function["proargtypes"].split()),
            "prorettype": int(function["prorettype"]),
            "proargtypes": function["proargtypes"],
            "prosrc": function["proname"],
        }
    for macro in database.definitions.macros:
        types = [column_type(each.type)[0] if each.type else TYPES_BY_NAME["any"] for each in macro.parameters]
        yield {
            "oid": database.macro_oid(macro),
            "proname": macro.name,
            "pronamespace": database.schema_oid(macro.schema),
            "proowner": owner,
            "prolang": SQL_LANGUAGE_OID,
            "proretset": macro.kind == "table",
            "pronargs": len(types),
            "pronargdefaults": sum(each.default is not None for each in macro.parameters),
            "prorettype": result_type(macro),
            "proargtypes": " ".join(str(kind.oid) for kind in types),
            "proargnames": [each.name for each in macro.parameters] or None,
            "prosrc": macro.definition,
        }


CONTENTS: Mapping[str, Content] = {
    "pg_type": Content(
        (Fact.CURRENT,),
        _types,
        {"typisdefined": True, "typdelim": ",", "typtypmod": -1, "typalign": "i", "typstorage": "x"},
    ),
    "pg_range": Content((), lambda _: ({column: int(oid) for column, oid in row.items()} for row in RANGES)),
    "pg_enum": Content((Fact.CURRENT,), _labels),
    "pg_proc": Content((Fact.CURRENT,), _functions, {"prokind": "f", "provolatile": "v", "proparallel": "u"}),
}
