"""`information_schema`, over the listed databases. As in DuckDB, it leaves out the system's own relations."""

from collections.abc import Callable, Iterator, Mapping

from policy.sql.definitions import Constraint, Relation
from policy.sql.quoting import fold
from server.engine.pg_catalog import ddl
from server.engine.pg_catalog.column_types import standard_type
from server.engine.pg_catalog.database import Database
from server.engine.pg_catalog.inputs import Content, Fact, Row, TableInputs
from server.engine.pg_catalog.schemas import SYSTEM_NAMESPACES

_OWNER_PRIVILEGES = ("SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES")


def _yes_or_no(value: bool) -> str:
    return "YES" if value else "NO"


def _named(prefix: str, database: Database, schema: str, name: str) -> dict[str, object]:
    return {f"{prefix}_catalog": database.name, f"{prefix}_schema": schema, f"{prefix}_name": name}


def _table(database: Database, relation: Relation) -> dict[str, object]:
    return _named("table", database, relation.schema, relation.name)


def _constraint(database: Database, relation: Relation, key: Constraint) -> dict[str, object]:
    return _named("constraint", database, relation.schema, key.name)


def _is_writable(database: Database, relation: Relation) -> bool:
    return not database.is_share and relation.kind == "table"


def _schemata(inputs: TableInputs) -> Iterator[Row]:
    for database in inputs.listed:
        system = SYSTEM_NAMESPACES if database.name == inputs.current_name else ()
        for name in (*(schema.name for schema in database.definitions.schemas), *system):
            yield {"catalog_name": database.name, "schema_name": name, "schema_owner": database.owner}


def _tables(database: Database) -> Iterator[Row]:
    for relation in database.definitions.relations:
        kind = "VIEW" if relation.kind == "view" else "LOCAL TEMPORARY" if database.name == "temp" else "BASE TABLE"
        insertable = _yes_or_no(_is_writable(database, relation))
        yield {**_table(database, relation), "table_type": kind, "is_insertable_into": insertable}


def _views(database: Database) -> Iterator[Row]:
    for view in database.definitions.relations:
        if view.kind == "view":
            yield {**_table(database, view), "view_definition": ddl.view_definition(view)}


def _columns(database: Database) -> Iterator[Row]:
    for relation in database.definitions.relations:
        shared = _table(database, relation)
        shared.update(udt_catalog=database.name, is_updatable=_yes_or_no(_is_writable(database, relation)))
        for position, column in enumerate(relation.columns, 1):
            yield {
                **shared,
                **standard_type(column.type),
                "column_name": column.name,
                "ordinal_position": position,
                "dtd_identifier": str(position),
                "column_default": column.default,
                "is_nullable": _yes_or_no(column.nullable),
            }


def _table_constraints(database: Database) -> Iterator[Row]:
    for relation, key in database.constraints():
        yield {
            **_constraint(database, relation, key),
            **_table(database, relation),
            "constraint_type": key.kind,
            "nulls_distinct": "YES" if key.kind == "UNIQUE" else None,
        }


def _key_columns(database: Database) -> Iterator[Row]:
    for relation, key in database.constraints():
        referenced = database.referenced(relation, key)
        unique = list(map(fold, referenced[1].columns)) if referenced and referenced[1] else None
        for position, name in enumerate(() if key.kind == "CHECK" else key.columns):
            there = unique.index(fold(key.referenced_columns[position])) + 1 if unique else None
            row = {"column_name": name, "ordinal_position": position + 1, "position_in_unique_constraint": there}
            yield {**_constraint(database, relation, key), **_table(database, relation), **row}


def _references(database: Database) -> Iterator[Row]:
    for relation, key in database.constraints():
        if referenced := database.referenced(relation, key):
            target, unique = referenced
            there = _named("unique_constraint", database, target.schema, unique.name) if unique else {}
            yield {**_constraint(database, relation, key), **there}


def _used_columns(database: Database) -> Iterator[Row]:
    """Yields the columns of each constraint. For a foreign key, those are the columns that it points to."""
    for relation, key in database.constraints():
        referenced = database.referenced(relation, key)
        table, names = (referenced[0], key.referenced_columns) if referenced else (relation, key.columns)
        for name in dict.fromkeys(names):
            yield {**_constraint(database, relation, key), **_table(database, table), "column_name": name}


def _used_tables(database: Database) -> Iterator[Row]:
    for relation, key in database.constraints():
        referenced = database.referenced(relation, key)
        if key.kind != "CHECK":
            table = referenced[0] if referenced else relation
            yield {**_constraint(database, relation, key), **_table(database, table)}


def _checks(database: Database) -> Iterator[Row]:
    for relation, key in database.constraints():
        if key.kind == "CHECK":
            yield {**_constraint(database, relation, key), "check_clause": f"({key.expression})"}


def _routines(database: Database) -> Iterator[Row]:
    for macro in database.definitions.macros:
        yield {
            **_named("specific", database, macro.schema, f"{macro.name}_{database.macro_oid(macro)}"),
            **_named("routine", database, macro.schema, macro.name),
            "data_type": "record" if macro.kind == "table" else '"any"',
            "routine_definition": macro.definition,
        }


def _parameters(database: Database) -> Iterator[Row]:
    for macro in database.definitions.macros:
        for position, parameter in enumerate(macro.parameters, 1):
            yield {
                **_named("specific", database, macro.schema, f"{macro.name}_{database.macro_oid(macro)}"),
                "ordinal_position": position,
                "parameter_name": parameter.name,
                "data_type": standard_type(parameter.type)["data_type"] if parameter.type else '"any"',
                "parameter_default": parameter.default,
            }


def _sequences(database: Database) -> Iterator[Row]:
    for sequence in database.definitions.sequences:
        yield {
            **_named("sequence", database, sequence.schema, sequence.name),
            "minimum_value": str(sequence.minimum),
            "maximum_value": str(sequence.maximum),
            "increment": str(sequence.increment),
            "cycle_option": _yes_or_no(sequence.cycle),
        }


def _table_privileges(inputs: TableInputs) -> Iterator[Row]:
    """Yields only the user's own privileges. Who else may read a share is its owner's business."""
    for database in inputs.listed:
        for relation in database.definitions.relations:
            for privilege in _OWNER_PRIVILEGES if _is_writable(database, relation) else ("SELECT",):
                row = {"grantor": database.owner, "grantee": inputs.user_name, "privilege_type": privilege}
                yield {**_table(database, relation), **row, "with_hierarchy": _yes_or_no(privilege == "SELECT")}


def _character_sets(inputs: TableInputs) -> Iterator[Row]:
    yield {"character_set_name": "UTF8", "default_collate_catalog": inputs.current_name}


def _for_each_database(rows: Callable[[Database], Iterator[Row]], **constants: object) -> Content:
    return Content((Fact.LISTED,), lambda inputs: (row for each in inputs.listed for row in rows(each)), constants)


_VIEW_FLAGS = ("is_updatable", "is_insertable_into", "is_trigger_updatable", "is_trigger_deletable")
_PRIVILEGES = Content((Fact.LISTED, Fact.USER), _table_privileges, {"is_grantable": "NO"})

CONTENTS: Mapping[str, Content] = {
    "schemata": Content((Fact.LISTED, Fact.CURRENT), _schemata),
    "tables": _for_each_database(_tables, is_typed="NO"),
    "views": _for_each_database(
        _views, check_option="NONE", is_trigger_insertable_into="NO", **dict.fromkeys(_VIEW_FLAGS, "NO")
    ),
    "columns": _for_each_database(
        _columns,
        udt_schema="pg_catalog",
        is_self_referencing="NO",
        is_identity="NO",
        identity_cycle="NO",
        is_generated="NEVER",
    ),
    "table_constraints": _for_each_database(
        _table_constraints, is_deferrable="NO", initially_deferred="NO", enforced="YES"
    ),
    "key_column_usage": _for_each_database(_key_columns),
    "referential_constraints": _for_each_database(
        _references, match_option="NONE", update_rule="NO ACTION", delete_rule="NO ACTION"
    ),
    "constraint_column_usage": _for_each_database(_used_columns),
    "constraint_table_usage": _for_each_database(_used_tables),
    "check_constraints": _for_each_database(_checks),
    "routines": _for_each_database(_routines, routine_type="FUNCTION", routine_body="SQL", external_language="SQL"),
    "parameters": _for_each_database(_parameters, parameter_mode="IN", is_result="NO", as_locator="NO"),
    "sequences": _for_each_database(
        _sequences, data_type="bigint", numeric_precision=64, numeric_precision_radix=2, numeric_scale=0
    ),
    "table_privileges": _PRIVILEGES,
    "role_table_grants": _PRIVILEGES,
    "character_sets": Content((Fact.CURRENT,), _character_sets, {"character_repertoire": "UCS", "form_of_use": "UTF8"}),
    "information_schema_catalog_name": Content((Fact.CURRENT,), lambda inputs: [{"catalog_name": inputs.current_name}]),
}
