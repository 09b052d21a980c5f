-- What Grafana's PostgreSQL data source asks of the catalog, and what its time macros expand to.

SELECT current_setting('server_version_num')::int/100, (SELECT extversion FROM pg_extension WHERE extname = 'timescaledb')
--> [(1500, None)]

SELECT current_setting('server_version_num')::int/10000 AS version
--> [(15)]

SELECT CASE WHEN quote_ident(table_schema) IN (SELECT CASE WHEN trim(p[k]) = '"$user"' THEN user ELSE trim(p[k]) END FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1), array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS k, string_to_array(current_setting('search_path'), ',') p) THEN quote_ident(table_name) ELSE table_schema || '.' || table_name END AS "table" FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('pg_catalog', 'information_schema') ORDER BY 1
--> [('products'), ('reviews'), ('sales')]

SELECT quote_ident(column_name) AS "column", data_type FROM information_schema.columns WHERE CASE WHEN array_length(parse_ident('main.reviews'), 1) = 2 THEN table_schema = (parse_ident('main.reviews'))[1] AND table_name = (parse_ident('main.reviews'))[2] END ORDER BY ordinal_position
--> [('id', 'integer'), ('product_id', 'integer'), ('stars', 'smallint')]

SELECT floor(extract(epoch from shipped)/3600)*3600 AS "time", avg(weight) FROM sales WHERE shipped BETWEEN '2021-01-01T00:00:00.123456789Z' AND '2024-03-31T01:15:00Z' GROUP BY 1 ORDER BY 1
--> [(1609725600, 2.5), (1711846800, 3)]

SELECT extract(epoch from placed) AS "time", floor(extract(epoch from sold)/86400)*86400, floor((cents)/300)*300, floor(extract(epoch from placed)/0.5)*0.5 FROM sales WHERE placed BETWEEN '2021-01-01T00:00:00Z' AND '2025-01-01T00:00:00.5Z' ORDER BY 1
--> [(1609717629.75, 1609632000, 900, 1609717629.5), (1711843500, 1711843200, 1800, 1711843500)]

SELECT sold AS "time", quantity FROM sales WHERE sold BETWEEN '2021-01-03T10:00:00Z' AND '2024-03-31T10:00:00Z' ORDER BY 1
--> [(2021-01-03, 1), (2024-03-31, 2)]

SELECT sold AS time, quantity AS value, region AS metric FROM sales ORDER BY time
--> [(2021-01-03, 1, 'EU'), (2024-03-31, 2, 'EU'), (None, None, 'EU')]
