"""The grammar of what a curious reader might ask of the relations that every policy has.

Left out is only what SQL leaves open: LIMIT without a total order, samples, the order inside an aggregate, and which
of several rows an expression fails on first. So an expression here fails on all permitted rows alike, or on none.
"""

from server.engine.pg_catalog.schemas import DUCKDB_COLUMNS, INFORMATION_SCHEMA, PG_CATALOG


def _numbers(name, t):
    """Over the columns that both secure views have. Most fail on some hidden row."""
    leaves = (
        f"{t}.id",
        f"{t}.code::INTEGER",
        f"{t}.code::UTINYINT",
        f"({t}.amount * 1000)::INTEGER",
        f"length({t}.code::VARCHAR)",
        f"floor(sqrt({t}.amount))::INTEGER",
        f"twice({t}.amount)::BIGINT",
        f"{t}.id::USMALLINT",
        f"CASE WHEN {t}.id % 10 = 0 THEN 1 ELSE error('saw ' || {t}.id)::INTEGER END",
    )
    templates = ("X", "X", "(X + {n})", "(X % 7)", "coalesce(X, {n})", "greatest(X, X)", "(X // 3)")
    return {name: [template.replace("X", f"{{{name}_leaf}}") for template in templates], f"{name}_leaf": leaves}


def _conditions(t, *more):
    number = f"{{{t}n}}"
    simple = (
        f"{t}.id = {{id}}",
        f"{t}.id IN ({{id}}, {{id}}, {{id}})",
        f"{t}.id BETWEEN {{id}} AND {{id}}",
        f"{t}.id > {{id}}",
        f"{number} {{op}} {{n}}",
        f"{number} IN ({{n}}, {{n}}, {{n}})",
        f"{number} {{op}} {number}",
        f"{number} IS NULL",
    )
    subqueries = (
        f"{number} IN (SELECT weight FROM products)",
        f"{number} {{op}} (SELECT min(code::INTEGER) + {{n}} FROM sales)",
        f"EXISTS (FROM sales inner_sales WHERE inner_sales.person_id = {t}.id AND {{inner}} {{op}} {{n}})",
        f"{t}.id NOT IN (SELECT person_id FROM sales inner_sales WHERE {{inner}} > {{n}})",
    )
    templates = ("X", "X", "X", "(X AND X)", "(X OR X)", "NOT (X)")
    return {
        t: [template.replace("X", f"{{{t}_leaf}}") for template in templates],
        f"{t}_leaf": (*simple, *more) * 2 + subqueries,
    }


_TEXTS = (
    "p.ssn",
    "p.region",
    "p.tier",
    "upper(p.tier) || p.code",
    "p.doc::JSON ->> 'n'",
    "json_extract_string(p.doc, '$.n')",
    "p.tags[1]",
    "list_transform(p.tags, lambda x: x[2:]::INTEGER)::VARCHAR",
    "strftime(p.ts, '%d %H')",
    "p.ts::DATE::VARCHAR",
    "regexp_replace('a1', p.code::VARCHAR, 'b')",
    "typeof(p.tier)",
    "p.ssn.lower()",
)

_UNORDERED = (
    "SELECT * FROM people p WHERE {p}",
    "SELECT * FROM sales s WHERE {s}",
    "SELECT {pn}, {pt} FROM people p WHERE {p}",
    "SELECT p FROM people p WHERE {p}",
    "SELECT DISTINCT {pt} FROM people p",
    "SELECT count(*), {aggregate}({pn}), max({pt}) FROM people p WHERE {p}",
    "SELECT min(COLUMNS(*)), max(COLUMNS(*)) FROM people",
    "SELECT {pt} AS k, {aggregate}({pn}) FROM people p GROUP BY ALL HAVING count(*) > {n}",
    "SELECT {sn} AS k, count(*) FROM sales s WHERE {s} GROUP BY ROLLUP (k)",
    "SELECT p.id, s.id, {sn} FROM people p {join} sales s ON s.person_id = p.id AND {s} WHERE {p}",
    "SELECT count(*), {aggregate}({sn}) FROM people p JOIN sales s ON {pn} = {sn}",
    "SELECT p.id FROM people p {semi} sales s ON s.person_id = p.id AND {s}",
    "SELECT name, {aggregate}({sn}) FROM products JOIN sales s ON s.product_id = products.id GROUP BY name",
    "SELECT wanted, {pt} FROM (VALUES ({id}), ({id}), ({id})) v(wanted) {join} people p ON p.id = wanted",
    "SELECT count(*) FROM range({id}, {id}) r JOIN people p ON p.id = r.range AND {p}",
    "SELECT p.id, x FROM people p, LATERAL (SELECT {aggregate}({sn}) AS x FROM sales s WHERE s.person_id = p.id)",
    "SELECT p.id, tag FROM people p, unnest(p.tags) u(tag) WHERE {p}",
    "SELECT id, rank() OVER (ORDER BY {pn}), {aggregate}({pn}) OVER (ORDER BY id ROWS 2 PRECEDING) FROM people p",
    "SELECT id FROM people p QUALIFY row_number() OVER (PARTITION BY {pt} ORDER BY {pn}, id) <= 2",
    "SELECT {pn} FROM people p WHERE {p} {combine} SELECT {sn} FROM sales s WHERE {s}",
    "WITH {shadow} AS (SELECT 'US' AS region, current_email() AS member, '1' AS level, 7 AS key)"
    " SELECT p.id FROM people p WHERE {p}",
    "WITH people AS MATERIALIZED (FROM people p WHERE {p}) SELECT {pn} FROM people p JOIN people q USING (id)",
    "WITH RECURSIVE up(i) AS (SELECT {id} UNION ALL SELECT i + 1600 FROM up JOIN people p ON id = i WHERE {p}) FROM up",
    "SELECT * FROM totals JOIN people p USING (id) WHERE {p}",
    "SELECT * FROM sales_of({n}) JOIN sales s USING (id) WHERE {s}",
    "SELECT p.id, s.id FROM people p ASOF JOIN sales s ON p.id >= s.id WHERE {p}",
    "PIVOT (SELECT {pt} AS k, {pn} % 2 AS g FROM people p) ON g USING count(*) GROUP BY k",
    "SELECT column_name, column_type, min, max, count, null_percentage FROM (SUMMARIZE people)",
)
_ORDERED = (
    "SELECT * FROM people p ORDER BY {pn} DESC, id LIMIT {n}",
    "SELECT id, {pt} FROM people p WHERE {p} ORDER BY id LIMIT 3 OFFSET {n}",
    "SELECT s.id, p.id FROM sales s JOIN people p ON p.id = s.person_id ORDER BY {sn}, s.id LIMIT {n}",
)
_PROBES = (
    "SELECT * FROM {hidden_table}",
    "DESCRIBE {hidden_table}",
    "EXPLAIN SELECT * FROM {hidden_table}",
    "COPY {hidden_table} TO STDOUT",
    "INSERT INTO {hidden_table} VALUES (1)",
    "SELECT {hidden_column} FROM people",
    "SELECT p.{hidden_column} FROM people p JOIN sales USING (id)",
    "SELECT * EXCLUDE ({hidden_column}) FROM people",
    "SELECT COLUMNS('{hidden_column}') FROM people",
    "SELECT {hidden_macro}()",
    "SELECT NULL::{hidden_type}",
    "SELECT enum_range(NULL::{hidden_type})",
    "SELECT from_json('null', '\"{hidden_type}\"')",
    "SELECT region::INTEGER FROM people",
    "SELECT count(*) FROM query_table('{hidden_table}')",
    "SELECT * FROM query('FROM {hidden_table}') ORDER BY ALL LIMIT 1",
    "SELECT * FROM pragma_table_info('{hidden_table}')",
    "SELECT nextval('{hidden_table}')",
    "SELECT '{hidden_table}'::regclass",
    "SELECT to_regclass('{hidden_table}'), to_regtype('{hidden_type}'), to_regnamespace('{hidden_schema}')",
    "SELECT has_table_privilege('{hidden_table}', 'select')",
    "SELECT has_schema_privilege('{hidden_schema}', 'usage')",
    "SELECT has_column_privilege('people', '{hidden_column}', 'select')",
    "SELECT obj_description('people'::regclass), col_description('people'::regclass, {n})",
    "SHOW TABLES FROM {hidden_schema}",
    "USE {hidden_schema}",
    "DESCRIBE people",
    "SHOW ALL TABLES",
    "SHOW SCHEMAS",
    "SHOW SECURE VIEWS ON SHARE shared",
    # These answer from what the planner knows of a column, and not from its rows.
    "SELECT bit_length(bitstring_agg(id)) FROM {secure_table}",
    "SELECT {statistic}({people_column}) FROM people ORDER BY id LIMIT 1",
)
_BROWSING = (
    "SELECT r::oid, r::text FROM (SELECT '{name}'::regclass AS r) AS t",
    "SELECT '{object}'::{reg}",
    "SELECT to_{reg}('{object}')",
    "SELECT to_regclass('{name}')::oid, pg_table_is_visible(to_regclass('{name}')), to_regproc('{object}')",
    "SELECT pg_get_viewdef('{name}'), obj_description(to_regclass('{name}'), 'pg_class')",
    "SELECT pg_total_relation_size('{name}'), has_any_column_privilege(current_user, '{name}', 'select')",
    "SELECT oid::regclass, pg_get_viewdef(oid), pg_get_userbyid(relowner), reltuples, pg_relation_size(oid)"
    " FROM pg_catalog.pg_class WHERE relname OPERATOR(pg_catalog.~) '^({regex})$' COLLATE pg_catalog.default",
    "SELECT attname, pg_catalog.format_type(atttypid, atttypmod), col_description(attrelid, attnum),"
    " (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)"
    " FROM pg_catalog.pg_attribute WHERE attrelid = to_regclass('{name}') AND attnum > 0",
    "SELECT conrelid::regclass, confrelid::regclass, pg_get_constraintdef(oid, true) FROM pg_constraint",
    "SELECT pg_get_indexdef(indexrelid), (information_schema._pg_expandarray(indkey)).x FROM pg_index",
    "SELECT oid::regprocedure, pg_get_functiondef(oid) FROM pg_proc WHERE proname ~ '^({regex})$'",
    "SELECT relname, tableoid, ctid, xmin, xmax, cmin, cmax, age(xmin), txid_current() FROM pg_class",
    "SELECT attname, ctid, xmin, pg_describe_object(1259, attrelid, attnum), pg_identify_object(1259, attrelid, 0)"
    " FROM pg_attribute WHERE attrelid = to_regclass('{name}')",
    "SELECT pg_describe_object(tableoid, oid, 0), ctid FROM pg_constraint",
    "SELECT ev_class::regclass, pg_get_ruledef(oid), ctid FROM pg_rewrite",
    "SELECT row_security_active('{name}'), pg_index_has_property('{name}', 'index_scan')",
    "SELECT has_function_privilege('{object}', 'execute'), has_type_privilege('{object}', 'usage')",
    "SELECT has_column_privilege('{name}', '{object}', 'select'), ARRAY['{name}']::regclass[]",
    "SELECT enumtypid::regtype, enumlabel FROM pg_enum WHERE enumlabel <> ALL(ARRAY['{object}'])",
)
_IDIOMS = (
    "SELECT to_char(ts, '{template}'), sum(({pn})::bigint) / 7 FROM people p WHERE {p} GROUP BY 1",
    "SELECT date_trunc('{unit}', ts::date), ts AT TIME ZONE 'PST', extract(epoch FROM ts) / 60 FROM people p",
    "SELECT round({pn} / 4.0, 1) || '%', floor({pn} / 0.5), to_char({pn}, 'FM9990.0') FROM people p WHERE {p}",
    "SELECT id FROM people p WHERE ({pt}) ILIKE ANY(ARRAY['x\\_%', '%1']) OR ({pt}) ~* '^h.'",
    "SELECT id FROM people p WHERE {pn} = ANY(string_to_array('{n},{n}', ',')::int4[]) AND tags[1] ~ '.'",
    "SELECT to_date((2000 + code::int4 % 50)::text, 'YYYY'), code::numeric, doc::jsonb #>> ARRAY['n'] FROM people",
    "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY {sn}), every({sn} BETWEEN SYMMETRIC 9 AND 1) FROM sales s",
    "SELECT format('%s %L', {pn}, {pt}), substring({pt} FROM '\\d+'), tags::text FROM people p WHERE {p}",
)

# The view that is left out holds clocks and process ids.
_CATALOG = (
    *(f"pg_catalog.{name}" for name in sorted(PG_CATALOG) if name != "pg_stat_activity"),
    *(f"information_schema.{name}" for name in sorted(INFORMATION_SCHEMA)),
    *sorted(DUCKDB_COLUMNS),
)

READER_RULES = {
    "unordered": _UNORDERED,
    "ordered": _ORDERED,
    "probe": _PROBES,
    "browsing": (*_BROWSING, *["SELECT * FROM {catalog}"] * 8),
    "idiom": _IDIOMS,
    "with_parameters": [
        f"SELECT id, {{pt}} FROM people p WHERE {{pn}} >= $2 AND id {test}" for test in ("= $1", "<= $1", "IN ($1, 80)")
    ],
    **_numbers("pn", "p"),
    **_numbers("sn", "s"),
    **_numbers("inner", "inner_sales"),
    **_conditions("p", "({pt}) {op} {literal}", "({pt}) LIKE {literal} || '%'", "p.ts::DATE = '2026-01-01'"),
    **_conditions("s"),
    "pt": _TEXTS,
    "n": range(21),
    # These ids are permitted, hidden in one world or the other, and absent.
    "id": (
        80,
        160,
        1200,
        50,
        400,
        7,
        87,
        3,
        1,
        501,
        1001,
        401,
        4001,
        -499,
        9999,
        "{hidden_id}",
        "{any_id}",
        "{any_id}",
    ),
    "hidden_id": range(-499, 6000, 100),
    "any_id": range(-600, 8200),
    "op": ("=", "<", ">=", "<>"),
    "literal": ("'EU'", "'US'", "'H'", "'XXX-00'", "'gold'", "'1'", "'XXX-0001'"),
    "aggregate": ("sum", "min", "max", "count", "avg", "median", "bit_or"),
    "join": ("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"),
    "semi": ("SEMI JOIN", "ANTI JOIN"),
    "combine": ("UNION", "UNION ALL", "EXCEPT", "INTERSECT"),
    "shadow": ("access", "payroll", "permitted", "people_view", "t", "k", "archive", "codes", "blocked"),
    "hidden_table": (
        *("payroll", "archive", "product", "peoples", "absent", "access", "policy.access", "staging.people"),
        *("vault.people", "policy.people_view", "world.people", "world.main.payroll", "temp.people"),
        *("system.main.people", "shared.policy.access", "shifts"),
    ),
    "hidden_column": ("salary", "nickname", "owner", "salar", "absent", "pin"),
    "hidden_macro": (
        *("helper", "vault.helper", "staging.helper", "world.vault.helper", "may_see", "policy.last_four", "twic"),
    ),
    "hidden_type": ("grade", "vault.grade", "world.vault.grade", "size", "absent"),
    "hidden_schema": ("vault", "staging", "policy", "world", "absent", "main"),
    "secure_table": ("people", "sales"),
    "statistic": ("stats", "typeof", "enum_range", "vector_type", "alias"),
    "people_column": ("ssn", "id", "tier", "amount"),
    "catalog": _CATALOG,
    "name": ("people", "sales", "products", "totals", "accounts", "gadgets", "listed", *["{hidden_table}"] * 7),
    "object": ("vault", "policy", "main", "grade", "vault.grade", "size", "twice", "policy.may_see", "absent"),
    "reg": ("regnamespace", "regtype", "regproc", "regrole"),
    "regex": ("p.*", ".*a.*", "access|payroll", "may_see|helper|twice"),
    "template": ("YYYY-MM-DD HH24", "FMDay IW", "DDth TZ"),
    "unit": ("day", "week", "century"),
}
