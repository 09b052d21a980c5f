"""`pg_catalog.pg_depend`: what belongs to each table. pgAdmin finds a table's keys through it.

What a view reads is left out, since that may be hidden.
"""

from collections.abc import Iterator, Mapping, Sequence

from server.engine.pg_catalog.database import column_numbers
from server.engine.pg_catalog.inputs import Content, Fact, Row, TableInputs
from server.engine.pg_catalog.schemas import PG_CATALOG

_NORMAL, _AUTOMATIC, _INTERNAL = "n", "a", "i"


def _depends(
    dependent: tuple[str, int], kind: str, referenced: tuple[str, int], columns: Sequence[int] = ()
) -> Iterator[Row]:
    """Takes each object as its system table and its OID."""
    for number in dict.fromkeys(columns or (0,)):
        yield {
            "classid": PG_CATALOG[dependent[0]].oid,
            "objid": dependent[1],
            "refclassid": PG_CATALOG[referenced[0]].oid,
            "refobjid": referenced[1],
            "refobjsubid": number,
            "deptype": kind,
        }


def _dependencies(inputs: TableInputs) -> Iterator[Row]:
    database = inputs.current
    for relation in database.definitions.relations:
        table, place = ("pg_class", database.relation_oid(relation)), (relation.schema, relation.name)
        yield from _depends(table, _NORMAL, ("pg_namespace", database.schema_oid(relation.schema)))
        yield from _depends(("pg_type", database.oid("row type", *place)), _INTERNAL, table)
        if relation.kind == "view":
            yield from _depends(("pg_rewrite", database.oid("rule", *place)), _INTERNAL, table)
        for index in relation.indexes:
            yield from _depends(("pg_class", database.index_oid(relation, index.name)), _AUTOMATIC, table)
        for key in relation.constraints:
            constraint = "pg_constraint", database.constraint_oid(relation, key)
            yield from _depends(constraint, _AUTOMATIC, table, column_numbers(relation, key.columns))
            if key.kind in ("PRIMARY KEY", "UNIQUE"):
                yield from _depends(("pg_class", database.index_oid(relation, key.name)), _INTERNAL, constraint)
            elif referenced := database.referenced(relation, key):
                columns = column_numbers(referenced[0], key.referenced_columns)
                yield from _depends(constraint, _NORMAL, ("pg_class", database.relation_oid(referenced[0])), columns)


CONTENTS: Mapping[str, Content] = {"pg_depend": Content((Fact.CURRENT,), _dependencies)}
