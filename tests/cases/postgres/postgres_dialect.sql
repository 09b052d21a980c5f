-- Where the two dialects disagree, these have PostgreSQL's meaning under `SET dialect = 'postgres'`.

SELECT 7 / 2, -7 / 2, 7.0 / 2, 7 / 2::float, 2 * 7 / 4 * 3, 1 + 7 / 2, 100 / 10 / 3, 7 % 2, 7::numeric / 2
--> [(3, -3, 3.5, 3.5, 9, 4, 3, 1, 3.5)]

SELECT sum(x) / count(*), avg(x) / 2, INTERVAL '1 hour' / 2 FROM (VALUES (1), (2)) AS t(x)
--> [(1, 0.75, 0:30:00)]

SELECT (b - a)::interval / 2, (b::timestamp - a) / 4 FROM (SELECT TIMESTAMP '2024-01-01' AS a, TIMESTAMP '2024-01-03' AS b) AS t
--> [(1 day, 0:00:00, 12:00:00)]

SELECT x FROM (VALUES (1), (NULL), (2)) AS t(x) ORDER BY x DESC
--> [(None), (2), (1)]

SELECT x FROM (VALUES (1), (NULL), (2)) AS t(x) ORDER BY x DESC NULLS LAST
--> [(2), (1), (None)]

SELECT x FROM (VALUES (1), (NULL), (2)) AS t(x) ORDER BY x
--> [(1), (2), (None)]

SELECT x, row_number() OVER (ORDER BY x DESC) FROM (VALUES (1), (NULL)) AS t(x) ORDER BY 1 NULLS FIRST
--> [(None, 1), (1, 2)]

SELECT array_agg(x ORDER BY x DESC), percentile_cont(0.5) WITHIN GROUP (ORDER BY x) FROM (VALUES (1), (NULL), (2)) AS t(x)
--> [([None, 2, 1], 1.5)]

SELECT 'a_b' LIKE 'a\_b', 'axb' LIKE 'a\_b', 'A%' ILIKE 'a\%', 'a_' NOT LIKE 'a\_', 'a_' LIKE 'a#_' ESCAPE '#'
--> [(True, False, True, False, True)]

SELECT 'a_' LIKE p, 'ab' LIKE p || '%', 'a_' ~~ p, 'a_' !~~* p, 'a_' LIKE ANY(ARRAY[p]) FROM (SELECT 'a\_' AS p) AS t
--> [(True, False, True, False, True)]

SELECT 'abc' ~ 'b', 'abc' ~* 'B', 'abc' !~ 'b', 'abc' !~* 'X', 'abc' ~ ('^' || 'a')
--> [(True, True, False, True, True)]

SELECT 'abc' SIMILAR TO 'a%', 'abc' SIMILAR TO 'a.c', 'abc' NOT SIMILAR TO '(a|x)_[b-d]', 'a%' SIMILAR TO 'a#%' ESCAPE '#'
--> [(True, False, False, True)]

SELECT format('%s and %I is %L, 100%%', 1, 'A b', 'it''s'), format('%2$s %1$s %s', 'a', 'b'), format('%s|%L', NULL, NULL)
--> [('1 and "A b" is \'it\'\'s\', 100%', 'b a b', '|NULL')]

SELECT format('%5s|%-5s|', 'a', 'b'), format('plain'), format('%s', (SELECT 1)), format(NULL)
--> [('    a|b    |', 'plain', '1', None)]

SELECT extract(month FROM DATE '2024-05-01') / 2, extract(second FROM TIME '01:02:03.5'), date_part('dow', DATE '2024-05-05')
--> [(2.5, 3.5, 0)]

SELECT extract(epoch FROM INTERVAL '90 minutes') / 3600, extract(milliseconds FROM TIME '00:00:01.2345')
--> [(1.5, 1234.5)]

SELECT extract(year FROM TIMESTAMP '2024-05-01')::text, extract(isodow FROM DATE '2024-05-05'), extract('doy' FROM DATE '2024-02-01')
--> [('2024', 7, 32)]

SELECT date_trunc('week', TIMESTAMP '2024-05-05 10:00'), date_trunc('quarter', TIMESTAMPTZ '2024-05-05 10:00+00')
--> [(2024-04-29 00:00:00, 2024-04-01 00:00:00+00:00)]

SELECT date_trunc('month', DATE '2024-05-05')::date, date_trunc('day', TIMESTAMPTZ '2024-05-05 01:00+00', 'America/New_York')
--> [(2024-05-01, 2024-05-04 04:00:00+00:00)]

SELECT TIMESTAMPTZ '2024-05-05 10:00+00' AT TIME ZONE 'Asia/Tokyo', TIMESTAMP '2024-05-05 10:00' AT TIME ZONE 'UTC'
--> [(2024-05-05 19:00:00, 2024-05-05 10:00:00+00:00)]

SELECT DATE '2024-01-31' + INTERVAL '1 month', DATE '2024-01-03' - DATE '2024-01-01', DATE '2024-01-01' + 1
--> [(2024-02-29 00:00:00, 2, 2024-01-02)]

SELECT TIMESTAMP '2024-01-01' + INTERVAL '1 day 2 hours' + 2 * INTERVAL '1' DAY - '30 minutes'::interval + INTERVAL '1.5 hours'
--> [(2024-01-04 03:00:00)]

SELECT 1.23456::numeric, round((2 / 3.0)::numeric, 5), 0.1::float = 0.1::float8, 'abcdef'::varchar(3), 1::oid
--> [(1.23456, 0.66667, True, 'abc', 1)]

SELECT '12'::pg_catalog.int4, CAST('1' AS pg_catalog.text), 1::double precision, 'a'::character varying, '{1}'::pg_catalog.int2[]
--> [(12, '1', 1, 'a', [1])]

SELECT ARRAY[1, 2]::text, ARRAY['a b', NULL, '', 'c']::text, x::text, ARRAY[true]::text FROM (SELECT 1.5 AS x) AS t
--> [('{1,2}', '{"a b",NULL,"",c}', '1.5', '{t}')]

SELECT array_length('{}'::int[], 1), cardinality(ARRAY[1, 2]), (ARRAY[4, 5, 6])[2], (ARRAY[4, 5, 6])[2:3]
--> [(None, 2, 5, [5, 6])]

SELECT array_to_string(ARRAY[1, NULL, 2], ','), array_to_string(ARRAY[1, NULL], ',', '*'), array_to_string('{}'::int[], ',')
--> [('1,2', '1,*', '')]

SELECT array_to_string(NULL::int[], ','), array_to_string(ARRAY(SELECT 'a' UNION ALL SELECT 'a'), E'\n')
--> [(None, 'a\na')]

SELECT string_to_array('', ','), string_to_array('ab', NULL), string_to_array('a,b', ',', 'b'), string_to_array(NULL, ',')
--> [([], ['a', 'b'], ['a', None], None)]

SELECT substring('abcde', 0, 3), substr('abcde', -1), substring('abcde' FROM 2 FOR 2), substring('abcde' FOR 2)
--> [('ab', 'abcde', 'bc', 'ab')]

SELECT to_hex(255), octet_length('é'), octet_length('ab'::bytea), position('b' IN 'abc'), trim(BOTH 'x' FROM 'xax')
--> [('ff', 2, 2, 2, 'a')]

SELECT generate_series(1, 3), generate_subscripts(ARRAY[7, 8], 1)
--> [(1, 1), (2, 2), (3, None)]

SELECT g, g.g FROM generate_series(1, 5, 2) AS g
--> [(1, 1), (3, 3), (5, 5)]

SELECT d FROM generate_series(TIMESTAMP '2024-01-01', TIMESTAMP '2024-01-02', '1 day') AS d
--> [(2024-01-01 00:00:00), (2024-01-02 00:00:00)]

SELECT * FROM unnest(ARRAY['a', 'b']) WITH ORDINALITY AS t(x, n)
--> [('a', 1), ('b', 2)]

SELECT t, ordinality FROM unnest(ARRAY['a', 'b']) WITH ORDINALITY AS t
--> [('a', 1), ('b', 2)]

SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a']) WITH ORDINALITY AS t(x, y, n)
--> [(1, 'a', 1), (2, None, 2)]

SELECT a, u FROM (VALUES (ARRAY[1, 2])) AS t(a) CROSS JOIN LATERAL unnest(a) AS u ORDER BY 2
--> [([1, 2], 1), ([1, 2], 2)]

SELECT u FROM (VALUES ('{}'::int[])) AS t(a) LEFT JOIN LATERAL unnest(a) AS u ON true
--> [(None)]

SELECT regexp_matches('a1b2', '([a-z])(\d)', 'g')
--> [(['a', '1']), (['b', '2'])]

SELECT w FROM regexp_split_to_table('a b', ' ') AS w
--> [('a'), ('b')]

SELECT json_extract_path_text('{"a": {"b": 1}}', 'a', 'b'), key FROM json_each('{"k": 1}')
--> [('1', 'k')]

SELECT count, max FROM (SELECT count(*), max(x)::text FROM (VALUES (1)) AS t(x)) AS s ORDER BY count
--> [(1, '1')]

SELECT (1 IS NOT NULL) = true, NOT 1 IN (2), 1 IS DISTINCT FROM NULL, $$a'b$$, E'a\tb', 2 ^ 3, 5 & 1
--> [(True, True, True, "a'b", 'a\tb', 8, 1)]

SELECT DISTINCT ON (x) x, y FROM (VALUES (1, 1), (1, NULL)) AS t(x, y) ORDER BY x, y DESC FETCH FIRST 1 ROW ONLY
--> [(1, None)]

SELECT string_agg(DISTINCT x, ',' ORDER BY x), count(DISTINCT x) FILTER (WHERE x > 'a') FROM (VALUES ('b'), ('a')) AS t(x)
--> [('a,b', 1)]

SELECT '\x6162'::bytea, 'ON'::boolean, text(1), int4('1'), lpad('a', 3), rpad('a', 2), current_timestamp(0) IS NULL
--> [(b'ab', True, '1', 1, '  a', 'a ', False)]

SELECT '2024-01-01'::timestamp(3) with time zone, '2024-01-01'::timestamp(6) without time zone, '1:00'::time(0)
--> [(2024-01-01 00:00:00+00:00, 2024-01-01 00:00:00, 01:00:00)]

SELECT to_char(d, 'Mon'), x::text, format('%s', x) FROM (VALUES (DATE '2024-01-01', 1)) AS t(d, x) GROUP BY to_char(d, 'Mon'), x::text, format('%s', x) ORDER BY to_char(d, 'Mon')
--> [('Jan', '1', '1')]

SELECT to_char(d, 'YYYY-MM'), initcap(x::text), to_char(sum(x) OVER (), '9') FROM (VALUES (DATE '2024-01-01', 1)) AS t(d, x) GROUP BY d, x HAVING to_char(min(d), 'Q') = '1'
--> [('2024-01', '1', ' 1')]

SELECT CAST(TRUNC(EXTRACT(YEAR FROM d)) AS INTEGER), CAST(FLOOR((7 + EXTRACT(DOY FROM d) - 1) / 7) AS BIGINT), d + -3 * INTERVAL '1 DAY' FROM (SELECT DATE '2024-05-05' AS d) AS t
--> [(2024, 18, 2024-05-02 00:00:00)]

SELECT date_trunc('hour', t) + INTERVAL '30 minutes' * FLOOR(EXTRACT(MINUTE FROM t) / 30), floor(extract(epoch FROM t) / 300) * 300 FROM (SELECT TIMESTAMP '2024-01-01 00:47' AS t) AS s
--> [(2024-01-01 00:30:00, 1704069900)]

SELECT n FROM (VALUES (9), (9), (4)) t(n) ORDER BY n DESC FETCH FIRST 1 ROWS WITH TIES
--> [(9), (9)]

SELECT timestamptz '2023-06-01 23:00-05'::date ORDER BY 1 DESC
--> [(2023-06-02)]

SELECT count(*), (1, NULL) > (1, 3), (1, NULL) IS NOT NULL FROM (VALUES (1, NULL::int)) a(x, y) JOIN (VALUES (1, NULL::int)) b(x, y) ON (a.x, a.y) = (b.x, b.y)
--> [(0, None, False)]

SELECT left(encode(sha256('tea'), 'hex'), 6), length(encode(sha256('tea'), 'hex')), E'caf\u00e9', U&'caf\00e9', 'abc'::char
--> [('a9f74d', 64, 'café', 'café', 'a')]

SELECT t::timestamptz(0), t::time(0) FROM (SELECT TIMESTAMP '2024-01-01 10:00:00.6' AS t) s
--> [(2024-01-01 10:00:01+00:00, 10:00:01)]

SELECT array_ndims('{{a,b},{c,d}}'::text[]), ('{{a,b},{c,d}}'::text[])[2][1], length((E'{a\u00a0}'::text[])[1])
--> [(2, 'c', 2)]

SELECT '2024-07-01 10:00 BST'::timestamptz, '2024-07-01 10:00 PST'::timestamptz, timestamptz '2024-07-01 10:00 GMT+2'
--> [(2024-07-01 09:00:00+00:00, 2024-07-01 18:00:00+00:00, 2024-07-01 12:00:00+00:00)]

SELECT 950000::numeric(18, 6) * 1.1::numeric(18, 6) = 1045000, (999999999999.999999::numeric(18, 6) * 999999999999.999999::numeric(18, 6))::text
--> [(True, '999999999999999998000000.000000000001')]

SELECT 0.3 / 0.1 = 3, round(5e19::numeric(38, 6) / 3e12::numeric(38, 6), 8)::text, round((1e9 / 3) * (1e9 / 7), -3)::text
--> [(True, '16666666.66666667', '47619047619048000')]

SELECT ('x' || md5('7'))::bit(64)::bigint, 5::decimal(65, 0)
--> [(-8136627526607169926, 5)]

SELECT at, by, t.at + 1 FROM (SELECT 1 AS at, 2 AS by) t WHERE at < by ORDER BY by
--> [(1, 2, 2)]

SELECT '20240105'::date, current_date - 'yesterday'::date, array(SELECT generate_series(0, 1, 0.5) * 2 = 1)
--> [(2024-01-05, 1, [False, True, False])]

SELECT (DATE '2024-01-01', DATE '2024-02-01') OVERLAPS (DATE '2024-01-31', INTERVAL '1 day'), '{"a": [1]}'::jsonb @> '{"a": []}', '["a"]'::jsonb ? 'a'
--> [(True, True, True)]

SELECT jsonb_set('{"a": {"b": 1}}', '{a,b}', '2') #>> '{a,b}', '1 day 2 hours'::interval day, '{1}'::int array
--> [('2', 1 day, 0:00:00, [1])]

SELECT date_trunc('month', d)::date, count(*) FROM (VALUES (DATE '2024-03-05')) t(d) GROUP BY date_trunc('month', d)
--> [(2024-03-01, 1)]

SELECT greatest(INTERVAL '30 hours', '1 day')::text, least(INTERVAL '45 days', NULL, '1 month')::text
--> [('30:00:00', '1 mon')]
