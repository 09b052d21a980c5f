"""The scenario, through each Python driver."""

import asyncio
from contextlib import closing

import adbc_driver_postgresql.dbapi
import asyncpg
import pandas
import psycopg
import psycopg2
import pytest
import sqlalchemy

from tests.clients.scenario import (
    FAILING,
    GOING_ON,
    LARGE,
    LISTINGS,
    PAGE_ROWS,
    PARAMETERS,
    SLOW,
    VALUES,
    WITH_PARAMETERS,
    canceling,
    with_marks,
)


def query_steps(connection, cursor, paging_cursor, sql_with_parameters, sqlstate_of, cancel):
    """Runs every step but the listings through a DB-API driver."""

    def rows(sql, *parameters):
        cursor.execute(sql, *parameters)
        return [tuple(bytes(v) if isinstance(v, memoryview) else v for v in row) for row in cursor.fetchall()]

    def sqlstate(sql):
        with pytest.raises(Exception) as failure:
            rows(sql)
        return sqlstate_of(failure.value)

    found = {"parameters": rows(sql_with_parameters, PARAMETERS), "errors": []}
    values = rows(VALUES)
    found["values"] = [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in values]
    with closing(paging_cursor):
        paging_cursor.execute(LARGE)
        found["pages"] = [tuple(row) for page in iter(lambda: paging_cursor.fetchmany(PAGE_ROWS), []) for row in page]
    for sql in FAILING:
        found["errors"].append(sqlstate(sql))
        connection.rollback()
        found["errors"] += rows(GOING_ON)
    with canceling(cancel):
        found["cancel"] = [sqlstate(SLOW)]
    connection.rollback()
    found["cancel"] += rows(GOING_ON)
    return found


def with_psycopg(shop, binary=False):
    with psycopg.connect(shop.url) as connection:
        with connection.pipeline():
            listings = {step: connection.execute(sql, binary=binary) for step, sql in LISTINGS.items()}
        cursors = connection.cursor(binary=binary), connection.cursor("pages", binary=binary)
        found = query_steps(connection, *cursors, with_marks("%s"), lambda e: e.sqlstate, connection.cancel_safe)
        with connection.cursor().copy(f"COPY ({VALUES}) TO STDOUT") as copy:
            found["details"] = list(copy.rows())
        return found | {step: cursor.fetchall() for step, cursor in listings.items()}


def with_psycopg_binary(shop):
    return with_psycopg(shop, binary=True)


def with_psycopg2(shop):
    with closing(psycopg2.connect(shop.url)) as connection:
        cursor, paging = connection.cursor(), connection.cursor("pages", withhold=True)
        found = query_steps(connection, cursor, paging, with_marks("%s"), lambda e: e.pgcode, connection.cancel)
        for step, sql in LISTINGS.items():
            cursor.execute(sql)
            found[step] = cursor.fetchall()
        cursor.execute(VALUES)
        return found | {"details": [tuple(column) for column in cursor.description]}


def with_asyncpg(shop):
    async def run_scenario(connection):
        found = {step: await connection.fetch(sql) for step, sql in LISTINGS.items()}
        found["parameters"] = await connection.fetch(WITH_PARAMETERS, *PARAMETERS)
        found["values"] = [dict(row) for row in await connection.fetch(VALUES)]
        found["details"] = await connection.fetch("SELECT id FROM orders WHERE id = ANY($1) ORDER BY id", [2, 3, 4])
        async with connection.transaction():
            found["pages"] = [row async for row in connection.cursor(LARGE, prefetch=PAGE_ROWS)]
        found["errors"] = []
        for sql in FAILING:
            with pytest.raises(asyncpg.PostgresError) as failure:
                await connection.fetch(sql)
            found["errors"] += [failure.value.sqlstate, await connection.fetchrow(GOING_ON)]
        slow = await connection.prepare(SLOW)
        with pytest.raises(TimeoutError) as timeout:
            await slow.fetch(timeout=1)
        return found | {"cancel": [timeout.typename, await connection.fetchrow(GOING_ON)]}

    async def through_pool():
        async with asyncpg.create_pool(shop.url, min_size=1, max_size=1) as pool, pool.acquire() as connection:
            return await run_scenario(connection)

    return asyncio.run(through_pool())


def with_sqlalchemy_and_pandas(shop):
    engine = sqlalchemy.create_engine(shop.url.replace("postgresql", "postgresql+psycopg"))
    with engine.connect() as connection:
        found = _reflect(sqlalchemy.inspect(connection))
        customers = sqlalchemy.Table("customers", sqlalchemy.MetaData(), autoload_with=connection).c
        chosen = (customers.id + PARAMETERS[0] > 1) & (customers.name != PARAMETERS[1])
        query = sqlalchemy.select(customers.name, customers.email).where(chosen).order_by(customers.id)
        found["parameters"] = pandas.read_sql(query.limit(PARAMETERS[2]), connection).to_numpy().tolist()
        found["values"] = [dict(row) for row in connection.exec_driver_sql(VALUES).mappings()]
        frame = pandas.read_sql_table("products", connection)
        found["details"] += [frame.to_csv(), frame.dtypes.astype(str).to_dict()]
        streamed = sqlalchemy.text(LARGE).execution_options(stream_results=True)
        pages = pandas.read_sql(streamed, connection, chunksize=PAGE_ROWS)
        found["pages"] = pandas.concat(pages).to_numpy().tolist()

        def sqlstate(sql):
            with pytest.raises(sqlalchemy.exc.DBAPIError) as failure:
                connection.exec_driver_sql(sql)
            return failure.value.orig.sqlstate

        def go_on():
            connection.rollback()
            return connection.exec_driver_sql(GOING_ON).one()

        found["errors"] = [row for sql in FAILING for row in (sqlstate(sql), go_on())]
        with canceling(connection.connection.driver_connection.cancel_safe):
            found["cancel"] = [sqlstate(SLOW)]
        found["cancel"].append(go_on())
    engine.dispose()
    return found


def _reflect(inspector):
    schemas = [name for name in inspector.get_schema_names() if name != "information_schema"]
    tables = sorted((s, name) for s in schemas for name in inspector.get_table_names(s) + inspector.get_view_names(s))
    [foreign_key] = inspector.get_foreign_keys("stock")
    return {
        "schemas": schemas,
        "tables": tables,
        "columns": [column["name"] for column in inspector.get_columns("customers")],
        "primary key": inspector.get_pk_constraint("stock")["constrained_columns"],
        "foreign key": [(*foreign_key["constrained_columns"], foreign_key["referred_table"])],
        "comments": [
            (inspector.get_table_comment("products")["text"], inspector.get_columns("products")[2]["comment"])
        ],
        "details": [foreign_key, *(repr(inspector.get_columns(name, schema)) for schema, name in tables)],
    }


def with_adbc(shop):
    with adbc_driver_postgresql.dbapi.connect(shop.url) as connection, connection.cursor() as cursor:
        [catalog] = connection.adbc_get_objects(catalog_filter=shop.database).read_all().to_pylist()
        schemas = {schema["db_schema_name"]: schema["db_schema_tables"] for schema in catalog["catalog_db_schemas"]}
        tables = {(schema, table["table_name"]): table for schema in schemas for table in schemas[schema]}
        keys = {key["constraint_type"]: key for key in tables["main", "stock"]["table_constraints"]}
        foreign = keys["FOREIGN KEY"]
        cursor.execute(LISTINGS["comments"])
        found = {
            "comments": cursor.fetchall(),
            "schemas": sorted(schemas),
            "tables": sorted(tables),
            "columns": [column["column_name"] for column in tables["main", "customers"]["table_columns"]],
            "primary key": keys["PRIMARY KEY"]["constraint_column_names"],
            "foreign key": [(*foreign["constraint_column_names"], foreign["constraint_column_usage"][0]["fk_table"])],
            "details": [tables, connection.adbc_get_table_schema("products")],
        }
        cursors = cursor, connection.cursor()
        return found | query_steps(connection, *cursors, WITH_PARAMETERS, lambda e: e.sqlstate, cursor.adbc_cancel)
