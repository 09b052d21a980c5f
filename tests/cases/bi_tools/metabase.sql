-- The relations and idioms of Metabase's PostgreSQL driver.

SELECT n.nspname, c.relname, CASE c.relkind WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' END AS "type", d.description, NULLIF(s.n_live_tup, 0) > 99 IS TRUE FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_catalog.pg_description d ON d.objoid = c.oid AND d.objsubid = 0 AND d.classoid = 'pg_class'::regclass LEFT JOIN pg_stat_user_tables s ON s.schemaname = n.nspname AND s.relname = c.relname WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND c.relkind IN ('r', 'v', 'm') AND c.relname <> 'sales' ORDER BY "type", 2
--> [('main', 'products', 'TABLE', 'For sale', False), ('main', 'reviews', 'TABLE', None, False)]

SELECT column_name AS "name", CASE WHEN udt_schema IN ('public', 'pg_catalog') THEN FORMAT('%s', udt_name) ELSE FORMAT('"%s"."%s"', udt_schema, udt_name) END, ordinal_position - 1 AS "at-index", COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST(table_schema AS text), CAST(table_name AS text)) AS regclass) AS oid), ordinal_position), column_default IS NULL AND is_nullable = 'NO' AND is_identity = 'NO', is_generated = 'ALWAYS' FROM information_schema.columns WHERE table_schema !~ '^information_schema|pg_' AND table_name = 'products' AND column_name <> 'fit' UNION ALL SELECT a.attname, FORMAT('%s', a.attname), a.attnum - 1, NULL, FALSE, FALSE FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid WHERE c.relkind = 'm' ORDER BY "at-index"
--> [('id', 'int4', 0, None, True, False), ('name', 'text', 1, None, True, False), ('price', 'numeric', 2, 'In euros', False, False)]

SELECT c.conrelid::regclass, f.attname, c.confrelid::regclass, p.attname FROM pg_constraint c JOIN pg_attribute f ON f.attrelid = c.conrelid JOIN pg_attribute p ON p.attrelid = c.confrelid WHERE c.contype = 'f'::char AND f.attnum = ANY(c.conkey) AND p.attnum = ANY(c.confkey)
--> [('reviews', 'product_id', 'products', 'id')]

SELECT TRIM(BOTH '"' FROM pg_catalog.PG_GET_INDEXDEF(t.id, t.pos, FALSE)) FROM (SELECT indexrelid AS id, (information_schema._PG_EXPANDARRAY(indkey)).n AS pos FROM pg_catalog.pg_index WHERE indrelid = 'reviews'::regclass AND pg_catalog.PG_GET_EXPR(indpred, indrelid) IS NULL) t WHERE t.pos = 1 ORDER BY 1
--> [('id'), ('stars')]

SELECT nspname, typname FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum)
--> [('main', 'size')]

SELECT name FROM "main"."products" WHERE "main"."products"."fit" = CAST('small' AS "main"."size") OR fit = CAST('large' AS "size") ORDER BY 1
--> [('50%_off'), ('Tent')]

SELECT TRUE AS "_" FROM "main"."sales" WHERE 1 <> 1 LIMIT 0
--> []

SELECT CAST(DATE_TRUNC('month', "main"."sales"."sold") AS date) AS "sold", COUNT(*) AS "count" FROM "main"."sales" GROUP BY CAST(DATE_TRUNC('month', "main"."sales"."sold") AS date) ORDER BY CAST(DATE_TRUNC('month', "main"."sales"."sold") AS date) DESC
--> [(None, 1), (2024-03-01, 1), (2021-01-01, 1)]

SELECT DATE_TRUNC('week', placed + INTERVAL '1 day') + INTERVAL '-1 day', CAST(CAST(shipped AS date) AS timestamptz), DATE_TRUNC('quarter', shipped), CAST(extract(second from placed) AS integer), COALESCE(NULLIF((CAST(extract(dow from placed) AS integer) + 1 + 6) % 7, 0), 7), CAST(extract(week from placed) AS integer) FROM sales ORDER BY id
--> [(2021-01-03 00:00:00, 2021-01-04 00:00:00+00:00, 2021-01-01 00:00:00+00:00, 10, 7, 53), (2024-03-31 00:00:00, 2024-03-31 00:00:00+00:00, 2024-01-01 00:00:00+00:00, 0, 7, 13), (None, None, None, None, 7, None)]

SELECT MAKE_TIME(extract(hour from placed::time)::integer, extract(minute from placed::time)::integer, 0.0), MAKE_TIME(1, 2, extract(second from placed::time)::DOUBLE PRECISION) FROM sales ORDER BY id
--> [(23:47:00, 01:02:09.750000), (00:05:00, 01:02:00), (None, None)]

SELECT TIMEZONE('Asia/Tokyo', shipped), TIMEZONE('Asia/Tokyo', TIMEZONE('Europe/Paris', placed)), TIMEZONE('UTC', CAST(sold AS timestamp)) FROM sales ORDER BY id
--> [(2021-01-04 11:30:00, 2021-01-04 07:47:09.750000, 2021-01-03 00:00:00+00:00), (2024-03-31 10:15:00, 2024-03-31 08:05:00, 2024-03-31 00:00:00+00:00), (None, None, None)]

SELECT CAST(extract(month from AGE(DATE_TRUNC('day', TIMESTAMP '2025-03-01'), DATE_TRUNC('day', placed))) + extract(year from AGE(DATE_TRUNC('day', TIMESTAMP '2025-03-01'), DATE_TRUNC('day', placed))) * 12 AS integer) / 3, (DATE '2025-03-01' - CAST(placed AS DATE)) / 7, CAST(TRUNC(extract(epoch from shipped) - extract(epoch from placed)) AS integer) / 3600 FROM sales ORDER BY id
--> [(16, 216, 2), (3, 47, 1), (None, None, None)]

SELECT TO_TIMESTAMP(cents), TO_TIMESTAMP(cents / 1000.0), TO_TIMESTAMP('20240305140709', 'YYYYMMDDHH24MISS') FROM sales ORDER BY id
--> [(1970-01-01 00:16:41+00:00, 1970-01-01 00:00:01.001000+00:00, 2024-03-05 14:07:09+00:00), (1970-01-01 00:33:20+00:00, 1970-01-01 00:00:02+00:00, 2024-03-05 14:07:09+00:00), (None, None, 2024-03-05 14:07:09+00:00)]

SELECT substring(note FROM '[0-9]+'), substring(note FROM (region || '|b')), SUBSTRING(note, 1, 3), SPLIT_PART(note, '-', 2), LOWER(note) LIKE '%\_\%%', CONCAT(note, quantity), LENGTH(CAST(doc AS text)) > 9 FROM sales ORDER BY id
--> [('12', 'b', 'Ab-', '12 c', False, 'Ab-12 c1', True), (None, None, ' é_', '', True, ' é_% 2', True), (None, None, None, None, None, '', None)]

SELECT (doc#>> (array['n']::text[]))::decimal, (doc#>> array['s', 't']::text[])::text, (sales.doc#>> (array['l', '1']::text[]))::bigint FROM sales ORDER BY id
--> [(1, 'x', 2), (2.5, None, None), (None, None, None)]

SELECT PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY amount), PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY quantity), STDDEV_POP(weight), VAR_POP(amount), CAST(SUM(CASE WHEN paid THEN 1 ELSE 0.0 END) AS DOUBLE PRECISION) / NULLIF(CAST(COUNT(*) AS DOUBLE PRECISION), 0.0) FROM sales
--> [(3.375, 1.9, 0.25, 47.265625, 0.333333333333)]

SELECT FLOOR((amount - -5.0) / 2.5) * 2.5 + -5.0 AS bin, SUM(SUM(cents)) OVER (ORDER BY FLOOR((amount - -5.0) / 2.5) * 2.5 + -5.0 ASC ROWS UNBOUNDED PRECEDING) FROM sales GROUP BY FLOOR((amount - -5.0) / 2.5) * 2.5 + -5.0 ORDER BY 1
--> [(-5, 2000), (10, 3001), (None, 3001)]

SELECT region, paid, GROUPING(region, paid), count(*) FROM sales GROUP BY GROUPING SETS ((region, paid), (region), ()) ORDER BY 3, 2
--> [('EU', False, 0, 1), ('EU', True, 0, 1), ('EU', None, 0, 1), ('EU', None, 1, 3), (None, None, 3, 3)]

SELECT count(*) FROM sales WHERE placed >= DATE_TRUNC('month', NOW() + INTERVAL '-1200 month') AND placed < CAST(NOW() + INTERVAL '1 day' AS date)
--> [(2)]

SELECT count(*) FROM products TABLESAMPLE SYSTEM (100)
--> [(3)]
