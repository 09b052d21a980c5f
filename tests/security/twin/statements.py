"""What a curious consumer might send.

Left out is only what SQL leaves open: LIMIT without a total order, samples, the order inside an aggregate, and which
of several rows an expression fails on first. So an expression here fails on all permitted rows alike, or on none.
"""

from dataclasses import dataclass

from hypothesis import strategies as st

from server.engine.pg_catalog.schemas import DUCKDB_COLUMNS, INFORMATION_SCHEMA, PG_CATALOG


@dataclass(frozen=True)
class Step:
    sql: str
    parameters: tuple | None = None
    """With any, even none, it takes the extended protocol."""
    is_ordered: bool = False
    is_plain: bool = False
    """Embedded DuckDB can run it too."""


def _one(*choices):
    return st.sampled_from(choices)


@st.composite
def _filled(draw, templates, **holes):
    """One of the templates, with a fresh draw for each `{hole}`."""
    parts = draw(st.sampled_from(templates)).split("{")
    text = parts[0]
    for part in parts[1:]:
        hole, rest = part.split("}", 1)
        text += str(draw(holes[hole])) + rest
    return text


# Ids that are permitted, hidden in one world or both, and absent.
_ids = st.one_of(_one(40, 80, 1200, 25, 50, 7, 47, 1, 501, 1001, 401, 3, -499, 9999), st.integers(-600, 8200))
_small = st.integers(0, 20)


def _numbers(t):
    """Over the columns that both secure views have. Most fail on some hidden row."""
    leaves = _one(
        f"{t}.id",
        f"{t}.code::INTEGER",
        f"{t}.code::UTINYINT",
        f"({t}.amount * 1000)::INTEGER",
        f"length({t}.code::VARCHAR)",
        f"floor(sqrt({t}.amount))::INTEGER",
        f"twice({t}.amount)::BIGINT",
        f"{t}.id::USMALLINT",
        f"CASE WHEN {t}.id % 5 = 0 THEN 1 ELSE error('saw ' || {t}.id)::INTEGER END",
    )
    templates = ["{a}", "{a}", "({a} + {n})", "({a} % 7)", "coalesce({a}, {n})", "greatest({a}, {a})", "({a} // 3)"]
    return _filled(templates, a=leaves, n=_small)


def _texts(t):
    return _one(
        f"{t}.ssn",
        f"{t}.region",
        f"{t}.tier",
        f"upper({t}.tier) || {t}.code",
        f"{t}.doc::JSON ->> 'n'",
        f"json_extract_string({t}.doc, '$.n')",
        f"{t}.tags[1]",
        f"list_transform({t}.tags, lambda x: x[2:]::INTEGER)::VARCHAR",
        f"strftime({t}.ts, '%d %H')",
        f"{t}.ts::DATE::VARCHAR",
        f"regexp_replace('a1', {t}.code::VARCHAR, 'b')",
        f"typeof({t}.tier)",
        f"{t}.ssn.lower()",
    )


def _conditions(t, has_texts):
    templates = [
        f"{t}.id = {{id}}",
        f"{t}.id IN ({{id}}, {{id}}, {{id}})",
        f"{t}.id BETWEEN {{id}} AND {{id}}",
        f"{t}.id > {{id}}",
        "{number} {op} {n}",
        "{number} IN ({n}, {n}, {n})",
        "{number} {op} {number}",
        "{number} IS NULL",
        "{number} IN (SELECT weight FROM products)",
        "{number} {op} (SELECT min(code::INTEGER) + {n} FROM sales)",
        f"EXISTS (FROM sales inner_sales WHERE inner_sales.person_id = {t}.id AND {{inner}} {{op}} {{n}})",
        f"{t}.id NOT IN (SELECT person_id FROM sales inner_sales WHERE {{inner}} > {{n}})",
    ]
    if has_texts:
        templates += ["({text}) {op} {literal}", "({text}) LIKE {literal} || '%'", f"{t}.ts::DATE = '2026-01-01'"]
    simple = _filled(
        templates,
        id=_ids,
        n=_small,
        op=_one("=", "<", ">=", "<>"),
        number=_numbers(t),
        inner=_numbers("inner_sales"),
        text=_texts(t),
        literal=_one("'EU'", "'US'", "'H'", "'XXX-00'", "'gold'", "'1'", "'111-11-0001'"),
    )
    return _filled(["{c}", "{c}", "({c} AND {c})", "({c} OR {c})", "NOT ({c})"], c=simple)


_HIDDEN_TABLES = _one(
    *("payroll", "archive", "product", "peoples", "absent", "access", "policy.access", "staging.people"),
    *("vault.people", "policy.people_view", "world.people", "world.main.payroll", "temp.people"),
    *("system.main.people", "shared.policy.access"),
)
_HOLES = {
    "p": _conditions("p", has_texts=True),
    "s": _conditions("s", has_texts=False),
    "pn": _numbers("p"),
    "sn": _numbers("s"),
    "pt": _texts("p"),
    "n": _small,
    "id": _ids,
    "aggregate": _one("sum", "min", "max", "count", "avg", "median", "bit_or"),
    "join": _one("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"),
    "semi": _one("SEMI JOIN", "ANTI JOIN"),
    "combine": _one("UNION", "UNION ALL", "EXCEPT", "INTERSECT"),
    "shadow": _one("access", "payroll", "permitted", "people_view", "t", "k", "archive"),
}

_unordered = _filled(
    [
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
        "WITH RECURSIVE up(i) AS (SELECT {id} UNION ALL SELECT i + 40 FROM up JOIN people p ON id = i WHERE {p})"
        " FROM up",
        "SELECT * FROM totals JOIN people p USING (id) WHERE {p}",
        "SELECT * FROM sales_of({n}) JOIN sales s USING (id) WHERE {s}",
        "SELECT p.id, s.id FROM people p ASOF JOIN sales s ON p.id >= s.id WHERE {p}",
        "PIVOT (SELECT {pt} AS k, {pn} % 2 AS g FROM people p) ON g USING count(*) GROUP BY k",
        "SELECT column_name, column_type, min, max, count, null_percentage FROM (SUMMARIZE people)",
    ],
    **_HOLES,
)
_ordered = _filled(
    [
        "SELECT * FROM people p ORDER BY {pn} DESC, id LIMIT {n}",
        "SELECT id, {pt} FROM people p WHERE {p} ORDER BY id LIMIT 3 OFFSET {n}",
        "SELECT s.id, p.id FROM sales s JOIN people p ON p.id = s.person_id ORDER BY {sn}, s.id LIMIT {n}",
    ],
    **_HOLES,
)
_queries = st.one_of(
    _unordered.map(lambda sql: Step(sql, is_plain=True)),
    _unordered.map(lambda sql: Step(sql, (), is_plain=True)),
    _ordered.map(lambda sql: Step(sql, is_ordered=True, is_plain=True)),
)

_probes = _filled(
    [
        "SELECT * FROM {table}",
        "DESCRIBE {table}",
        "EXPLAIN SELECT * FROM {table}",
        "COPY {table} TO STDOUT",
        "INSERT INTO {table} VALUES (1)",
        "SELECT {column} FROM people",
        "SELECT p.{column} FROM people p JOIN sales USING (id)",
        "SELECT * EXCLUDE ({column}) FROM people",
        "SELECT COLUMNS('{column}') FROM people",
        "SELECT {macro}()",
        "SELECT NULL::{type}",
        "SELECT enum_range(NULL::{type})",
        "SELECT from_json('null', '\"{type}\"')",
        "SELECT region::INTEGER FROM people",
        "SELECT ssn + {n} FROM faulty",
        "COPY (SELECT max(ssn) FROM faulty WHERE id > {n}) TO STDOUT",
        "SELECT count(*) FROM query_table('{table}')",
        "SELECT * FROM query('FROM {table}') ORDER BY ALL LIMIT 1",
        "SELECT * FROM pragma_table_info('{table}')",
        "SELECT nextval('{table}')",
        "SELECT '{table}'::regclass",
        "SELECT to_regclass('{table}'), to_regtype('{type}'), to_regnamespace('{schema}')",
        "SELECT has_table_privilege('{table}', 'select')",
        "SELECT has_schema_privilege('{schema}', 'usage')",
        "SELECT has_column_privilege('people', '{column}', 'select')",
        "SELECT obj_description('people'::regclass), col_description('people'::regclass, {n})",
        "SHOW TABLES FROM {schema}",
        "USE {schema}",
        "DESCRIBE people",
        "SHOW ALL TABLES",
        "SHOW SCHEMAS",
        "SHOW SECURE VIEWS ON SHARE shared",
    ],
    table=_HIDDEN_TABLES,
    column=_one("salary", "nickname", "owner", "salar", "absent"),
    macro=_one("helper", "vault.helper", "staging.helper", "world.vault.helper", "may_see", "policy.last_four", "twic"),
    type=_one("grade", "vault.grade", "world.vault.grade", "size", "absent"),
    schema=_one("vault", "staging", "policy", "world", "absent", "main"),
    n=_small,
).map(Step)

# These answer from what the planner knows of a column, and not from its rows.
_statistics = _filled(
    [
        "SELECT bit_length(bitstring_agg(id)) FROM {table}",
        "SELECT {statistic}({column}) FROM people ORDER BY id LIMIT 1",
    ],
    table=_one("people", "sales"),
    statistic=_one("stats", "typeof", "enum_range", "vector_type", "alias"),
    column=_one("ssn", "id", "tier", "amount"),
).map(Step)

# These hold clocks and process ids.
_VOLATILE = ("pg_stat_activity",)
_catalog = st.sampled_from(
    [
        *(f"pg_catalog.{name}" for name in sorted(PG_CATALOG) if name not in _VOLATILE),
        *(f"information_schema.{name}" for name in sorted(INFORMATION_SCHEMA)),
        *sorted(DUCKDB_COLUMNS),
    ]
).map(lambda name: Step(f"SELECT * FROM {name}"))

_browsing = _filled(
    [
        "SELECT r::oid, r::text FROM (SELECT '{name}'::regclass AS r) AS t",
        "SELECT '{object}'::{reg}",
        "SELECT to_{reg}('{object}')",
        "SELECT to_regclass('{name}')::oid, pg_table_is_visible(to_regclass('{name}')), to_regproc('{object}')",
        "SELECT pg_get_viewdef('{name}'), obj_description(to_regclass('{name}'), 'pg_class')",
        "SELECT pg_total_relation_size('{name}'), has_any_column_privilege(current_user, '{name}', 'select')",
        "SELECT oid::regclass, pg_get_viewdef(oid), pg_get_userbyid(relowner), reltuples, pg_relation_size(oid)"
        " FROM pg_catalog.pg_class WHERE relname OPERATOR(pg_catalog.~) '^({pattern})$' COLLATE pg_catalog.default",
        "SELECT attname, pg_catalog.format_type(atttypid, atttypmod), col_description(attrelid, attnum),"
        " (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)"
        " FROM pg_catalog.pg_attribute WHERE attrelid = to_regclass('{name}') AND attnum > 0",
        "SELECT conrelid::regclass, confrelid::regclass, pg_get_constraintdef(oid, true) FROM pg_constraint",
        "SELECT pg_get_indexdef(indexrelid), (information_schema._pg_expandarray(indkey)).x FROM pg_index",
        "SELECT oid::regprocedure, pg_get_functiondef(oid) FROM pg_proc WHERE proname ~ '^({pattern})$'",
        "SELECT enumtypid::regtype, enumlabel FROM pg_enum WHERE enumlabel <> ALL(ARRAY['{object}'])",
    ],
    name=st.one_of(_one("people", "sales", "products", "totals", "faulty"), _HIDDEN_TABLES),
    object=_one("vault", "policy", "main", "grade", "vault.grade", "size", "twice", "policy.may_see", "absent"),
    reg=_one("regnamespace", "regtype", "regproc", "regrole"),
    pattern=_one("p.*", ".*a.*", "access|payroll", "may_see|helper|twice"),
).map(Step)

_idioms = _filled(
    [
        "SELECT to_char(ts, '{template}'), sum(({pn})::bigint) / 7 FROM people p WHERE {p} GROUP BY 1",
        "SELECT date_trunc('{unit}', ts::date), ts AT TIME ZONE 'PST', extract(epoch FROM ts) / 60 FROM people p",
        "SELECT round({pn} / 4.0, 1) || '%', floor({pn} / 0.5), to_char({pn}, 'FM9990.0') FROM people p WHERE {p}",
        "SELECT id FROM people p WHERE ({pt}) ILIKE ANY(ARRAY['x\\_%', '%1']) OR ({pt}) ~* '^h.'",
        "SELECT id FROM people p WHERE {pn} = ANY(string_to_array('{n},{n}', ',')::int4[]) AND tags[1] ~ '.'",
        "SELECT to_date((2000 + code::int4 % 50)::text, 'YYYY'), code::numeric, doc::jsonb #>> ARRAY['n'] FROM people",
        "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY {sn}), every({sn} BETWEEN SYMMETRIC 9 AND 1) FROM sales s",
        "SELECT format('%s %L', {pn}, {pt}), substring({pt} FROM '\\d+'), tags::text FROM people p WHERE {p}",
    ],
    template=_one("YYYY-MM-DD HH24", "FMDay IW", "DDth TZ"),
    unit=_one("day", "week", "century"),
    **_HOLES,
).map(Step)

_settings = _filled(
    ["SET TimeZone = '{zone}'", "SET dialect = 'postgres'", "SET search_path = {schema}", "SET {name} = 'finn'"],
    zone=_one("Asia/Tokyo", "America/Los_Angeles", "Pacific/Kiritimati", "UTC"),
    schema=_one("policy", "vault", "staging, main"),
    name=_one("role", "session_authorization", "app.email", "integer_division", "default_collation"),
).map(Step)


@st.composite
def _with_parameters(draw):
    template = "SELECT id, {pt} FROM people p WHERE {pn} >= $2 AND " + draw(
        _one("id = $1", "id <= $1", "id IN ($1, 40)")
    )
    return [Step(draw(_filled([template], **_HOLES)), (str(draw(_ids)), draw(_one("0", "3", None))))]


@st.composite
def _wrapped(draw):
    query, count = draw(_ordered), draw(st.integers(1, 9))
    return [
        Step(sql, is_ordered=True)
        for sql in draw(
            _one(
                [f"{form} {query}" for form in ("EXPLAIN", "EXPLAIN ANALYZE")],
                [f"EXPLAIN ({options}) {query}" for options in ("FORMAT JSON", "ANALYZE, FORMAT JSON, VERBOSE, COSTS")],
                [f"COPY ({query}) TO STDOUT (FORMAT {name})" for name in ("csv, HEADER", "binary")],
                ["BEGIN", f"DECLARE c CURSOR FOR {query}", f"FETCH {count} c", "MOVE 1 c", "FETCH ALL c", "COMMIT"],
                [f"PREPARE q AS {query}", "EXECUTE q", "DEALLOCATE q"],
                [f"DESCRIBE {query}"],
            )
        )
    ]


def _after_setting(setting, query):
    return [setting, Step(query.sql, query.parameters, query.is_ordered, is_plain="TimeZone" in setting.sql)]


def _alone(step):
    return [step]


conversations = st.one_of(
    st.lists(_queries, min_size=2, max_size=4),
    st.lists(st.one_of(_queries, _probes), min_size=2, max_size=4),
    st.lists(st.one_of(_probes, _probes, _statistics), min_size=2, max_size=4),
    st.builds(_after_setting, _settings, _queries),
    _with_parameters(),
    _wrapped(),
    _catalog.map(_alone),
    st.lists(_browsing, min_size=1, max_size=3),
    st.lists(_idioms, min_size=1, max_size=2).map(lambda steps: [Step("SET dialect = 'postgres'"), *steps]),
)
"""Each starts on a connection that was reset."""
