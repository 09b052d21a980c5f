-- What DuckDB lacks works without asking for PostgreSQL's dialect.

SELECT '{"a": [1, 2]}'::jsonb ->> 'a' IS NOT NULL, 'x'::name, 'r'::"char", CAST('y' AS name)
--> [(True, 'x', 'r', 'y')]

SELECT '{1,2}'::int[], '{}'::text[], '{a,"b,c",NULL,"NULL", d e ,"q\"r"}'::text[], '{{1,2},{3,4}}'::int[][]
--> [([1, 2], [], ['a', 'b,c', None, 'NULL', 'd e', 'q"r'], [[1, 2], [3, 4]])]

SELECT 1 = ANY('{1,2}'), 3 = ANY('{1,2}'), 3 = ANY('{1,NULL}'), 1 = ANY('{}'), 3 <> ALL('{1,2}'), 3 > ALL('{1,2}')
--> [(True, False, None, False, True, True)]

SELECT 1 = SOME('{1,2}'), DATE '2024-01-01' < ANY('{2023-01-01,2025-01-01}'), 1 <> ALL('{}')
--> [(True, True, True)]

SELECT 1 = ANY(ARRAY[1, 2]), 3 <> ALL(ARRAY[1, 2]), 1 = ANY(SELECT 1), 2 = ANY('{1,2}'::int[])
--> [(True, True, True, True)]

SELECT 'ab' LIKE ANY(ARRAY['x%', 'a%']), 'ab' ILIKE ALL('{A%,%B}'), 'ab' NOT LIKE ALL(ARRAY['x%', 'a%'])
--> [(True, True, False)]

SELECT 'ab' LIKE ANY(p), 'ab' LIKE ALL(p), 'ab' ~ ANY(ARRAY['^b', 'b$']) FROM (SELECT ARRAY['x%', 'a%'] AS p) AS t
--> [(True, False, True)]

SELECT ARRAY[1, 2] @> '{1}', ARRAY[1, 2] && '{3}', ARRAY[1, 2] = '{1,2}', ARRAY['a b'] = '{"a b"}'
--> [(True, False, True, True)]

SELECT 'b' COLLATE "default" < 'a', 'B' COLLATE "C" < 'a'
--> [(False, True)]

SELECT s[i] FROM string_to_array('a,b', ',') s, generate_series(1, array_upper(s, 1)) i ORDER BY 1
--> [('a'), ('b')]

SELECT to_char(TIMESTAMP '2024-03-05 14:07:09.123456', 'YYYY-MM-DD HH24:MI:SS.MS US FF2')
--> [('2024-03-05 14:07:09.123 123456 12')]

SELECT to_char(TIMESTAMP '2024-03-05 14:07:09', 'Day, Dy DY dy Mon MON Month MONTH month FMMonth FMDay TMMonth|')
--> [('Tuesday  , Tue TUE tue Mar MAR March     MARCH     march     March Tuesday March|')]

SELECT to_char(TIMESTAMP '2024-03-01 00:07:09', 'FMDDth DDTH FMMM/FMDD HH12 FMHH am PM A.M. "Q"Q "at" Y YY YYY')
--> [('1st 01ST 3/1 12 12 am AM A.M. Q1 at 4 24 024')]

SELECT to_char(DATE '2021-01-03', 'IYYY-IW ID D DDD WW W CC J RM rm| BC SSSS yyyy-mm-dd YYYYMMDD')
--> [('2020-53 7 1 003 01 1 21 2459218 I    i   | AD 0 2021-01-03 20210103')]

SELECT to_char(TIMESTAMPTZ '2024-03-05 14:07:09+02', 'YYYY-MM-DD"T"HH24:MI:SSOF TZ TZH:TZM')
--> [('2024-03-05T12:07:09+00 UTC +00:00')]

SELECT to_char(INTERVAL '27 hours 3 minutes', 'HH24:MI:SS'), to_char(TIME '13:14:15', 'HH12:MI')
--> [('27:03:00', '01:14')]

SELECT to_char(NULL::date, 'YYYY'), to_char(DATE '2024-01-01', NULL), to_char(TIMESTAMP 'infinity', 'YYYY')
--> [(None, None, None)]

SELECT to_char(max(d), f), to_char(count(*), '99') FROM (SELECT DATE '2024-02-29' AS d, 'Mon YYYY' AS f) AS t GROUP BY f
--> [('Feb 2024', '  1')]

SELECT to_char(1234.567, '9,999.99'), to_char(-1234.567, 'FM999,999.00'), to_char(12, '9,999'), to_char(0.5, '9.99')
--> [(' 1,234.57', '-1,234.57', '    12', '  .50')]

SELECT to_char(-0.5, '99.9'), to_char(0.5, '0.99'), to_char(0, '999'), to_char(7, '000'), to_char(7, 'FM0999')
--> [('  -.5', ' 0.50', '   0', ' 007', '0007')]

SELECT to_char(1.5, 'FM9.999'), to_char(1, 'FM9.99'), to_char(12345, '999'), to_char(99.99, '99.9'), to_char(-5, '999')
--> [('1.5', '1.', ' ###', ' ##.#', '  -5')]

SELECT to_char(5, 'S999'), to_char(-5, '999S'), to_char(-5, '999MI'), to_char(5, '999MI'), to_char(-5, '999PR')
--> [('  +5', '  5-', '  5-', '  5 ', '  <5>')]

SELECT to_char(12.5::float8, 'FM990.0%'), to_char(1234.5, 'FM$9G999D00'), to_char(-0.001, '0.0'), to_char(0, 'FM9.99')
--> [('12.5%', '$1,234.50', ' 0.0', '0.')]

SELECT to_date('05 Mar 2024', 'DD Mon YYYY'), to_date('20240305', 'YYYYMMDD'), to_date('2024-3', 'yyyy-mm')
--> [(2024-03-05, 2024-03-05, 2024-03-01)]

SELECT to_timestamp('2024-03-05 02:07:09.5 PM', 'YYYY-MM-DD HH12:MI:SS.MS AM'), to_timestamp(86400)
--> [(2024-03-05 14:07:09.500000+00:00, 1970-01-02 00:00:00+00:00)]

SELECT to_timestamp('2024-03-05T14:07+02:30', 'YYYY-MM-DD"T"HH24:MITZH:TZM'), to_date('2024/03/05', 'YYYY-MM-DD')
--> [(2024-03-05 11:37:00+00:00, 2024-03-05)]

SELECT to_date('2024-03-05 10:00', 'YYYY-MM-DD'), to_date('2024-10-1', 'IYYY-IW-ID'), to_date('5.3.99', 'DD.MM.YY')
--> [(2024-03-05, 2024-03-04, 1999-03-05)]

SELECT to_date(d, f) FROM (VALUES ('March 5, 2024', 'Month DD, YYYY'), ('2024-065', 'YYYY-DDD'), (NULL, 'YYYY')) AS t(d, f)
--> [(2024-03-05), (2024-03-05), (None)]

SELECT to_number('-1,234.50', 'S9,999.99')
--> [(-1234.5)]

SELECT quote_ident('a'), quote_ident('A b'), quote_ident('select'), quote_ident('a"b'), quote_ident(NULL)
--> [('a', '"A b"', '"select"', '"a""b"', None)]

SELECT quote_literal('it''s'), quote_literal('a\b'), quote_literal(1), quote_nullable(NULL::text)
--> [("'it''s'", "E'a\\\\b'", "'1'", 'NULL')]

SELECT initcap('hello wORLD-o''k 1st'), initcap(''), btrim('  a '), btrim('xxaxy', 'xy')
--> [("Hello World-O'K 1st", '', 'a', 'a')]

SELECT width_bucket(5.35, 0.024, 10.06, 5), width_bucket(-1, 0, 10, 5), width_bucket(10, 0, 10, 5), width_bucket(3, 10, 0, 5)
--> [(3, 0, 6, 4)]

SELECT width_bucket(5, ARRAY[1, 5, 9]), width_bucket(NULL::int, 0, 10, 5), div(7, 2), div(-7.5, 2)
--> [(2, None, 3, -3)]

SELECT array_upper(ARRAY[4, 5], 1), array_lower(ARRAY[4, 5], 1), array_upper('{}'::int[], 1), array_ndims(ARRAY[[1]])
--> [(2, 1, None, 2)]

SELECT array_remove(ARRAY[1, NULL, 1, 2], 1), array_replace(ARRAY[1, 2], 2, 3), array_positions(ARRAY[1, 2, 1], 1)
--> [([None, 2], [1, 3], [1, 3])]

SELECT substring('foobar' FROM 'o.b'), substring('foobar' FROM 'o(.)b'), substring('foo' FROM 'x'), substring('abc' FROM 2)
--> [('oob', 'o', None, 'bc')]

SELECT regexp_match('a1b2', '([a-z])(\d)'), regexp_match('abc', 'B', 'i'), regexp_match('abc', 'x')
--> [(['a', '1'], ['b'], None)]

SELECT regexp_like('abc', 'B', 'i'), regexp_count('aXbX', 'X'), regexp_substr('ab12', '\d+')
--> [(True, 2, '12')]

SELECT encode('abc'::bytea, 'hex'), encode('abc'::bytea, 'base64'), convert_from(decode('616263', 'hex'), 'UTF8')
--> [('616263', 'YWJj', 'abc')]

SELECT make_interval(days => 2, hours => 3), date_bin('15 minutes', TIMESTAMP '2024-01-01 00:20', TIMESTAMP '2001-01-01')
--> [(2 days, 3:00:00, 2024-01-01 00:15:00)]

SELECT pg_size_pretty(1000::bigint), pg_size_pretty(20000::bigint), pg_size_pretty(123456789012)
--> [('1000 bytes', '20 kB', '115 GB')]

SELECT num_nulls(1, NULL, 'a'), num_nonnulls(1, NULL, 'a'), every(x > 0) FROM (VALUES (1), (2)) AS t(x)
--> [(1, 2, True)]

SELECT json_build_object('a', 1, 'b', 'x') ->> 'b', jsonb_array_length(jsonb_build_array(1, 2)), jsonb_typeof('1.5')
--> [('x', 2, 'number')]

SELECT json_agg(x ORDER BY x DESC) ->> 0, jsonb_agg(x) FILTER (WHERE x > 1) ->> 0 FROM (VALUES (1), (2)) AS t(x)
--> [('2', '2')]

SELECT j #>> '{a,1}', (j #> '{a}') ->> 0, jsonb_extract_path_text(j, 'a', '0') FROM (SELECT '{"a": [5, 6]}'::jsonb AS j) AS t
--> [('6', '5', '5')]

SELECT value FROM jsonb_array_elements_text('["a", "b"]')
--> [('a'), ('b')]

SELECT e ->> 'k' FROM (SELECT '[{"k": 1}]'::jsonb AS j) AS t, jsonb_array_elements(t.j) AS e
--> [('1')]

SELECT jsonb_object_keys('{"a": 1, "b": 2}')
--> [('a'), ('b')]

SELECT key, value FROM json_each_text('{"a": "x", "b": 2}')
--> [('a', 'x'), ('b', '2')]

SELECT pg_typeof(1)::text, pg_typeof(1.5)::text, pg_typeof(ARRAY[now()])::text
--> [('integer', 'numeric', 'timestamp with time zone[]')]

SELECT parse_ident('Main."A.b"'), lpad('a', 3), to_char(TIMESTAMP '2024-03-05 04:07:09', 'dd.mm.yyyy hh24:mi:ss')
--> [(['main', 'A.b'], '  a', '05.03.2024 04:07:09')]
