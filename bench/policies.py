"""The same three policies, for each side."""

READER_COUNT = 64
PASSWORD = "benchmark"

MAPPING = f"""
    CREATE SCHEMA policy;
    CREATE TABLE policy.nation_access AS
    SELECT 'reader' || r || '@example.com' AS member, CAST(n AS INTEGER) AS nationkey
    FROM generate_series(0, {READER_COUNT - 1}) AS readers(r), generate_series(0, 24) AS nations(n)
    WHERE (n + r) % 5 <> 0"""
"""Each reader may see four fifths of the nations."""

FILTERS = {
    "lineitem": "l_shipmode <> 'MAIL'",
    "orders": "o_orderpriority <> '5-LOW'",
    "customer": "c_nationkey IN (SELECT nationkey FROM policy.nation_access WHERE member = current_email())",
}
MASKS = {"o_clerk": "md5(o_clerk)", "c_phone": "'XX-XXX-' || right(c_phone, 4)"}


def select_list(columns: list[str]) -> str:
    return ", ".join(f"{MASKS[column]} AS {column}" if column in MASKS else column for column in columns)


def body(table: str, columns: list[str], schema: str = "main") -> str:
    return f"SELECT {select_list(columns)} FROM {schema}.{table} WHERE {FILTERS.get(table, 'true')}"
