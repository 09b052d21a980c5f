"""`pg_catalog`: databases, roles, settings, and the fixtures that every PostgreSQL has."""

from collections.abc import Iterator, Mapping

from policy.sql.quoting import fold
from server.engine.pg_catalog.database import database_oid, role_oid
from server.engine.pg_catalog.inputs import ROLE_FACTS, Content, Fact, Row, TableInputs
from server.engine.pg_catalog.relations.pg_tables import BTREE_OID, HEAP_OID
from server.engine.pg_catalog.relations.pg_types import INTERNAL_LANGUAGE_OID, SQL_LANGUAGE_OID
from server.engine.pg_catalog.schemas import KEYWORDS, PG_CATALOG_OID
from server.ipc.quantities import without_unit
from server.ipc.variables import VARIABLES, Variable

_UTF8 = 6
_DEFAULT_TABLESPACE_OID = 1663
_KEYWORD_CATEGORIES = {
    "U": "unreserved",
    "C": "unreserved (cannot be function or type name)",
    "T": "reserved (can be function or type name)",
    "R": "reserved",
}


def _databases(inputs: TableInputs) -> Iterator[Row]:
    for name, owner in inputs.connectable.items():
        yield {"oid": database_oid(name), "datname": name, "datdba": role_oid(owner)}


def _roles(inputs: TableInputs) -> Iterator[Row]:
    for name, can_log_in in inputs.roles.items():
        yield {"oid": role_oid(name), "rolname": name, "rolcanlogin": can_log_in}


def _users(inputs: TableInputs) -> Iterator[Row]:
    return ({"usesysid": role_oid(name), "usename": name} for name, can_log_in in inputs.roles.items() if can_log_in)


def _groups(inputs: TableInputs) -> Iterator[Row]:
    groups = (name for name, can_log_in in inputs.roles.items() if not can_log_in)
    return ({"grosysid": role_oid(name), "groname": name} for name in groups)


def _settings(inputs: TableInputs) -> Iterator[Row]:
    for name, value in inputs.settings.items():
        variable = VARIABLES.get(fold(name), Variable(name, ""))
        has_range = variable.kind in ("integer", "real") and not variable.is_fixed
        yield {
            "name": name,
            "setting": without_unit(value, variable.unit),
            "unit": variable.unit or None,
            "context": "internal" if variable.is_fixed else "user",
            "vartype": variable.kind,
            "source": "default" if value == variable.default else "session",
            "min_val": f"{variable.low:.10g}" if has_range else None,
            "max_val": f"{variable.high:.10g}" if has_range else None,
            "enumvals": list(variable.choices) if variable.kind == "enum" else None,
            "boot_val": without_unit(variable.default, variable.unit),
        }


def _activity(inputs: TableInputs) -> Iterator[Row]:
    for found in inputs.activity:
        oids = {"datid": database_oid(found.datname) if found.datname else None, "usesysid": role_oid(found.usename)}
        yield vars(found) | oids


def keywords(_inputs: TableInputs) -> Iterator[Row]:
    for keyword in KEYWORDS:
        bare = keyword["barelabel"] == "t"
        yield {
            "word": keyword["word"],
            "catcode": keyword["catcode"],
            "barelabel": bare,
            "catdesc": _KEYWORD_CATEGORIES[keyword["catcode"]],
            "baredesc": "can be bare label" if bare else "requires AS",
        }


def _fixed(owner_column: str | None, *rows: Row, constants: Row | None = None) -> Content:
    def build(inputs: TableInputs) -> Iterator[Row]:
        return ({**row, owner_column: role_oid(inputs.current_owner)} if owner_column else row for row in rows)

    return Content((Fact.CURRENT,) if owner_column else (), build, constants or {})


CONTENTS: Mapping[str, Content] = {
    "pg_database": Content(
        (Fact.CONNECTABLE, Fact.CURRENT),
        _databases,
        {
            "encoding": _UTF8,
            "datlocprovider": "c",
            "datallowconn": True,
            "datconnlimit": -1,
            "dattablespace": _DEFAULT_TABLESPACE_OID,
            "datcollate": "C",
            "datctype": "C",
        },
    ),
    "pg_roles": Content(
        ROLE_FACTS,
        _roles,
        {
            **dict.fromkeys(("rolsuper", "rolcreaterole", "rolcreatedb", "rolreplication", "rolbypassrls"), False),
            "rolinherit": True,
            "rolconnlimit": -1,
            "rolpassword": "********",
        },
    ),
    "pg_user": Content(
        ROLE_FACTS,
        _users,
        {**dict.fromkeys(("usecreatedb", "usesuper", "userepl", "usebypassrls"), False), "passwd": "********"},
    ),
    "pg_group": Content(ROLE_FACTS, _groups),
    "pg_settings": Content((Fact.SETTINGS,), _settings, {"pending_restart": False}),
    "pg_prepared_statements": Content(
        (Fact.PREPARED_STATEMENTS,), lambda inputs: inputs.listed_rows(Fact.PREPARED_STATEMENTS)
    ),
    "pg_cursors": Content((Fact.CURSORS,), lambda inputs: inputs.listed_rows(Fact.CURSORS), {"is_scrollable": False}),
    "pg_stat_activity": Content((Fact.ACTIVITY,), _activity, {"backend_type": "client backend"}),
    "pg_am": _fixed(
        None, {"oid": HEAP_OID, "amname": "heap", "amtype": "t"}, {"oid": BTREE_OID, "amname": "btree", "amtype": "i"}
    ),
    "pg_collation": _fixed(
        "collowner",
        {"oid": 100, "collname": "default", "collprovider": "d"},
        {"oid": 950, "collname": "C", "collprovider": "c", "collcollate": "C", "collctype": "C"},
        {"oid": 951, "collname": "POSIX", "collprovider": "c", "collcollate": "POSIX", "collctype": "POSIX"},
        constants={"collnamespace": PG_CATALOG_OID, "collisdeterministic": True, "collencoding": -1},
    ),
    "pg_language": _fixed(
        "lanowner",
        {"oid": INTERNAL_LANGUAGE_OID, "lanname": "internal"},
        {"oid": SQL_LANGUAGE_OID, "lanname": "sql", "lanpltrusted": True},
    ),
    "pg_tablespace": _fixed("spcowner", {"oid": _DEFAULT_TABLESPACE_OID, "spcname": "pg_default"}),
}
