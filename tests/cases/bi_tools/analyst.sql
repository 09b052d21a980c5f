-- What people write in a BI tool's SQL editor.

SELECT sum(cents) / 2, sum(quantity) / 2, sum(cents) / count(*), sum(amount) / 2, sum(weight) / 2, sum(DISTINCT cents) FILTER (WHERE paid) / 2, coalesce(sum(cents), 0) / 4, 100 * sum(quantity) / sum(cents) FROM sales HAVING sum(cents) / 2 > 1500.25
--> [(1500.5, 1, 1000.33333333, 3.375, 2.75, 500.5, 750.25, 0.0999666777741)]

SELECT total / 2, 100 * cents / sum(cents) OVER () FROM sales, (SELECT sum(cents) AS total FROM sales) AS t ORDER BY id
--> [(1500.5, 33.3555481506), (1500.5, 66.6444518494), (1500.5, None)]

SELECT floor(quantity) / 2, round(quantity) / 2, trunc(cents) / 2, ceil(quantity) / 2, abs(quantity) / 2, sign(quantity) / 2, round(cents, 0) / 2 FROM sales ORDER BY id
--> [(0.5, 0.5, 500.5, 0.5, 0, 0.5, 500.5), (1, 1, 1000, 1, 1, 0.5, 1000), (None, None, None, None, None, None, None)]

SELECT round(weight), round(-weight), round(weight + 1), round(amount, 1), round(2.5), weight::int FROM sales ORDER BY id
--> [(2, -2, 4, 10.3, 3, 2), (3, -3, 4, -3.5, 3, 3), (None, None, None, None, 3, None)]

SELECT round(quantity / 2.0), round(5 * quantity::numeric / 2), round(avg(quantity) OVER () + 1), round(100.0 * quantity / 3, 2), round(amount / 4, 2) FROM sales ORDER BY id
--> [(1, 3, 3, 33.33, 2.56), (1, 5, 3, 66.67, -0.88), (None, None, 3, None, None)]

SELECT round(1005 / 1000.0, 2), round(avg(x), 2), round(1.15 / 1, 1), floor(0.3 / 0.1) FROM (VALUES (1.00), (1.01)) AS t(x)
--> [(1.01, 1.01, 1.2, 3)]

SELECT (weight * 493827156.048)::numeric - 1234567890, 0.1::real::numeric, note::text = '' OR '1.5'::text::numeric = 1.5, (cents::numeric * amount::numeric * weight::numeric * 2::numeric) FROM sales ORDER BY id
--> [(0.12, 0.1, True, 51301.25), (246913578.144, 0.1, True, -42000), (None, 0.1, True, None)]

SELECT wait::text, (shipped - placed)::text, age(TIMESTAMP '2025-03-01', placed)::text, (-wait)::text, (INTERVAL '-1 month 2 days -00:00:01.5')::text, 'in ' || INTERVAL '14 months' FROM sales ORDER BY id
--> [('1 day 02:00:00', '02:42:50.25', '4 years 1 mon 28 days 00:12:50.25', '-1 days -02:00:00', '-1 mons +2 days -00:00:01.5', 'in 1 year 2 mons'), ('00:45:00', '01:10:00', '11 mons 23:55:00', '-00:45:00', '-1 mons +2 days -00:00:01.5', 'in 1 year 2 mons'), (None, None, None, None, '-1 mons +2 days -00:00:01.5', 'in 1 year 2 mons')]

SELECT extract(epoch FROM INTERVAL '1 year 1 month'), extract(day FROM shipped - placed), extract(hour FROM wait), extract(epoch FROM wait), extract(century FROM sold), extract(decade FROM sold), extract(timezone FROM shipped), extract(microseconds FROM placed), extract(quarter FROM INTERVAL '7 months') FROM sales ORDER BY id
--> [(34149600, 0, 2, 93600, 21, 202, 0, 9750000, 3), (34149600, 0, 0, 2700, 21, 202, 0, 0, 3), (34149600, None, None, None, None, None, None, None, 3)]

SELECT date_trunc('month', sold), date_trunc('year', sold)::text, date_trunc('hour', wait), date_trunc('decade', placed), date_trunc('century', placed), date_trunc('millennium', placed), date_trunc('milliseconds', placed) FROM sales ORDER BY id
--> [(2021-01-01 00:00:00+00:00, '2021-01-01 00:00:00+00', 1 day, 2:00:00, 2020-01-01 00:00:00, 2001-01-01 00:00:00, 2001-01-01 00:00:00, 2021-01-03 23:47:09.750000), (2024-03-01 00:00:00+00:00, '2024-01-01 00:00:00+00', 0:00:00, 2020-01-01 00:00:00, 2001-01-01 00:00:00, 2001-01-01 00:00:00, 2024-03-31 00:05:00), (None, None, None, None, None, None, None)]

SELECT shipped AT TIME ZONE 'America/New_York', placed AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Kolkata', sold AT TIME ZONE 'Asia/Tokyo', shipped AT TIME ZONE 'EST', shipped AT TIME ZONE 'utc' FROM sales ORDER BY id
--> [(2021-01-03 21:30:00, 2021-01-04 05:17:09.750000, 2021-01-03 09:00:00, 2021-01-03 21:30:00, 2021-01-04 02:30:00), (2024-03-30 21:15:00, 2024-03-31 05:35:00, 2024-03-31 09:00:00, 2024-03-30 20:15:00, 2024-03-31 01:15:00), (None, None, None, None, None)]

SELECT shipped AT TIME ZONE '+02', shipped AT TIME ZONE 'UTC+2', shipped AT TIME ZONE '-05:30', timezone('GMT-3', shipped) FROM sales ORDER BY id
--> [(2021-01-04 00:30:00, 2021-01-04 00:30:00, 2021-01-04 08:00:00, 2021-01-04 05:30:00), (2024-03-30 23:15:00, 2024-03-30 23:15:00, 2024-03-31 06:45:00, 2024-03-31 04:15:00), (None, None, None, None)]

SELECT TIMESTAMPTZ '2024-07-01 12:00+00' AT TIME ZONE 'PST', TIMESTAMPTZ '2024-07-01 12:00+00' AT TIME ZONE 'CET', TIMESTAMPTZ '2024-07-01 12:00+00' AT TIME ZONE 'IST', TIMESTAMPTZ '2024-07-01 12:00+00' AT TIME ZONE 'BST', TIMESTAMPTZ '2024-07-01 12:00+00' AT TIME ZONE 'CST'
--> [(2024-07-01 04:00:00, 2024-07-01 13:00:00, 2024-07-01 14:00:00, 2024-07-01 13:00:00, 2024-07-01 06:00:00)]

SELECT d FROM generate_series(DATE '2024-01-01', DATE '2024-03-01', INTERVAL '1 month') AS d
--> [(2024-01-01 00:00:00+00:00), (2024-02-01 00:00:00+00:00), (2024-03-01 00:00:00+00:00)]

SELECT d::date, count(id) FROM generate_series('2024-03-30'::date, '2024-03-31'::date, '1 day') d LEFT JOIN sales ON sold = d GROUP BY 1 ORDER BY 1
--> [(2024-03-30, 0), (2024-03-31, 1)]

SELECT doc ->> 'n', doc -> 's' ->> 't', doc -> 'l' ->> -1, doc ->> 'z', (doc ->> 'n')::numeric + 1, (doc -> 'n')::float8, doc ->> 'n' = '1' AND paid FROM sales ORDER BY id
--> [('1', 'x', '2', None, 2, 1, True), ('2.5', None, None, None, 3.5, 2.5, False), (None, None, None, None, None, None, None)]

SELECT '{"a.b": 1, "$x": 2, "/y": 3}'::jsonb ->> 'a.b', '{"$x": 2}'::jsonb ->> '$x', '{"/y": 3}'::jsonb ->> '/y'
--> [('1', '2', '3')]

SELECT 'a' = ANY(tags), tags @> ARRAY['b c'], tags && '{a}', tags[1], array_length(tags, 1), tags || ARRAY['y'] FROM sales WHERE id < 3 ORDER BY id
--> [(True, True, True, 'a', 2, ['a', 'b c', 'y']), (True, False, True, 'a', 1, ['a', 'y'])]

SELECT quantity BETWEEN SYMMETRIC 3 AND 2, quantity NOT BETWEEN SYMMETRIC 3 AND 2 FROM sales ORDER BY id
--> [(False, True), (True, False), (None, None)]

SELECT greatest(quantity, 0), least(amount, NULL), concat(paid, '|', weight), concat_ws('-', note, NULL, id), left(note, -1), right(note, -1), note || id, paid || 'x', position('1' IN note), translate(note, 'ab', 'x') FROM sales ORDER BY id
--> [(1, 10.25, 't|2.5', 'Ab-12 c-1', 'Ab-12 ', 'b-12 c', 'Ab-12 c1', 'truex', 4, 'A-12 c'), (2, -3.5, 'f|3', ' é_% -2', ' é_%', 'é_% ', ' é_% 2', 'falsex', 0, ' é_% '), (0, None, '|', '3', None, None, None, None, None, None)]

SELECT note ~* '^ab', note ~ '[[:digit:]]+', note ~ '\yc\y', regexp_replace(note, '\w', '[\&]'), regexp_replace(note, 'a', '', 'gi'), regexp_split_to_array(note, '[- ]'), E'a\nb' ~ 'a.b' FROM sales ORDER BY id
--> [(True, True, True, '[A]b-12 c', 'b-12 c', ['Ab', '12', 'c'], True), (False, False, False, ' [é]_% ', ' é_% ', ['', 'é_%', ''], True), (None, None, None, None, None, None, True)]

SELECT mode() WITHIN GROUP (ORDER BY region), percentile_disc(0.5) WITHIN GROUP (ORDER BY amount), percentile_cont(ARRAY[0.25, 0.5]) WITHIN GROUP (ORDER BY weight), percentile_cont(0.25) WITHIN GROUP (ORDER BY amount DESC), string_agg(note, ';' ORDER BY id), array_agg(quantity ORDER BY id) FROM sales
--> [('EU', -3.5, [2.625, 2.75], 6.8125, 'Ab-12 c; é_% ', [1, 2, None])]

SELECT ntile(2) OVER w, lag(amount, 1, 0) OVER w, rank() OVER (ORDER BY amount DESC), sum(amount) OVER (ORDER BY sold RANGE BETWEEN INTERVAL '7 days' PRECEDING AND CURRENT ROW) FROM sales WINDOW w AS (ORDER BY id) ORDER BY id
--> [(1, 0, 2, 10.25), (1, 10.25, 3, -3.5), (2, -3.5, 1, None)]

SELECT to_char(amount, 'FM999,990.00'), to_char(shipped, 'YYYY-MM-DD HH24:MI TZ'), to_char(wait, 'HH24:MI'), to_char(sold, 'Mon DD, YYYY'), to_char(placed, 'YYYY"-W"IW Dy HH12:MI AM'), to_char(cents, '9G999') FROM sales ORDER BY id
--> [('10.25', '2021-01-04 02:30 UTC', '02:00', 'Jan 03, 2021', '2021-W53 Sun 11:47 PM', ' 1,001'), ('-3.50', '2024-03-31 01:15 UTC', '00:45', 'Mar 31, 2024', '2024-W13 Sun 12:05 AM', ' 2,000'), (None, None, None, None, None, None)]

SELECT mod(-7, 2), 5 % 1.5, -2 ^ 2, 2 ^ 3 ^ 2
--> [(-1, 0.5, 4, 64)]

SELECT 1e3 / 7, 10 / 4.0, 1::float / 3, 2147483647::bigint + 1, 'NaN'::float8 > 1, '1 week'::interval, '2 mons'::interval, INTERVAL '90' MINUTE
--> [(142.857142857, 2.5, 0.333333333333, 2147483648, True, 7 days, 0:00:00, 60 days, 0:00:00, 1:30:00)]

SELECT make_date(2024, 1, 2), isfinite(sold), age(sold, DATE '2020-02-29'), to_timestamp(1.5) FROM sales WHERE id = 1
--> [(2024-01-02, True, 303 days, 0:00:00, 1970-01-01 00:00:01.500000+00:00)]

SELECT paid::int, quantity::boolean, 't'::boolean, 'yes'::boolean FROM sales ORDER BY id
--> [(1, True, True, True), (0, True, True, True), (None, None, True, True)]

SELECT id FROM sales ORDER BY amount DESC OFFSET 1 ROWS FETCH NEXT 1 ROWS ONLY
--> [(1)]

SELECT (paid IS UNKNOWN), note ISNULL, (id, quantity) IN ((1, 1)), (id, quantity) < (2, 2), ROW(id, quantity) IS NULL FROM sales ORDER BY id
--> [(False, False, True, True, False), (False, False, False, False, False), (True, True, False, False, False)]

SELECT round(100.0 * quantity / 4) || '%', round(100.0 * quantity / 4, 2) || ' %', weight || ' kg', 'x' || quantity || weight, format('%s %s', paid, weight), ('-inf'::float8)::text FROM sales ORDER BY id
--> [('25%', '25.00 %', '2.5 kg', 'x12.5', 't 2.5', '-Infinity'), ('50%', '50.00 %', '3 kg', 'x23', 'f 3', '-Infinity'), (None, None, None, None, ' ', '-Infinity')]

SELECT sum(sum(cents)) OVER (ORDER BY date_trunc('year', sold)) / 2, rank() OVER (PARTITION BY date_trunc('hour', placed) ORDER BY round(sum(weight))), max(date_trunc('hour', placed)) OVER () FROM sales GROUP BY date_trunc('year', sold), date_trunc('hour', placed) HAVING date_trunc('year', sold) > '2000-01-01' AND round(avg(amount), 1) <> 0 ORDER BY date_trunc('year', sold)
--> [(500.5, 1, 2024-03-31 00:00:00), (1500.5, 1, 2024-03-31 00:00:00)]

SELECT round(mean), round(mean, 0), round(top) FROM (SELECT avg(quantity) + 1 AS mean, min(weight) AS top FROM sales) AS t
--> [(3, 3, 2)]

SELECT amount / 0.25, floor(amount / 0.25), round(sum(cents), -2), date_trunc('month', sold)::date FROM sales GROUP BY amount / 0.25, date_trunc('month', sold) ORDER BY 1
--> [(-14, -14, 2000, 2024-03-01), (41, 41, 1000, 2021-01-01), (None, None, None, None)]

SELECT to_char(sold, 'YYYY-MM'), to_char(max(placed), 'Month MONTH mon DAY dy "100%" D ID WW MS US pm YY') FROM sales GROUP BY to_char(sold, 'YYYY-MM') HAVING to_char(sold, 'YYYY-MM') > '2' AND to_char(max(placed), 'YYYY') > '2' ORDER BY to_char(sold, 'YYYY-MM')
--> [('2021-01', 'January   JANUARY   jan SUNDAY    sun 100% 1 7 01 750 750000 pm 21'), ('2024-03', 'March     MARCH     mar SUNDAY    sun 100% 1 7 13 000 000000 am 24')]

SELECT to_char((SELECT max(sold) FROM sales), 'YYYY'), (SELECT to_char(s.sold, 'MM')), to_char(max(sold) OVER (), 'DD'), round((SELECT avg(amount) FROM sales), 1), (SELECT round(s.weight)::text) FROM sales AS s ORDER BY id
--> [('2024', '01', '31', 3.4, '2'), ('2024', '03', '31', 3.4, '3'), ('2024', None, '31', 3.4, None)]

SELECT to_date('5.3.2024', 'DD/MM/YYYY'), to_date('2024', 'YYYY-MM-DD'), to_timestamp('2024-3-5T7PM', 'YYYY-MM-DD"T"HH12AM'), to_date(NULL, 'YYYY'), to_date(' 2024  3', 'YYYY MM'), to_char(NULL::int, '99')
--> [(2024-03-05, 2024-01-01, 2024-03-05 19:00:00+00:00, None, 2024-03-01, None)]

SELECT to_char(sold, 'YYYY') AS y, to_char(sold,'MM'), count(*) FROM sales GROUP BY ROLLUP (to_char(sold, 'YYYY'), to_char(sold,'MM')) ORDER BY 1,2,3
--> [('2021', '01', 1), ('2021', None, 1), ('2024', '03', 1), ('2024', None, 1), (None, None, 1), (None, None, 1), (None, None, 3)]

SELECT to_char(date_trunc('month', sold), 'Mon YY') FROM sales GROUP BY date_trunc('month', sold) HAVING to_char(date_trunc('month', sold), 'Mon')='Jan'
--> [('Jan 21')]

SELECT round(round(round(round(weight*1.5, 3)*2, 2)/3, 1))::text FROM (select amount as weight from sales) s ORDER BY 1
--> [('-4'), ('10'), (None)]

SELECT id FROM sales s WHERE cents > (SELECT sum(cents) / 2 FROM sales t WHERE date_trunc('year', t.sold) <= date_trunc('year', s.sold)) ORDER BY 1
--> [(1), (2)]

SELECT floor(cents / quantity), ceil(cents / 3.0), floor(weight / 0.1), ceil(amount / 0.05), trunc(cents/weight) FROM sales ORDER BY id
--> [(1001, 334, 25, 205, 400), (1000, 667, 30, -70, 666), (None, None, None, None, None)]

SELECT sum(CASE WHEN paid THEN 1 ELSE 0 END) / count(*), sum(length(note)) / 2, sum(sold - DATE '2021-01-01') / 4, sum(n) / 2 FROM sales, (SELECT count(*) n FROM sales) c
--> [(0, 6, 296, 4.5)]

SELECT shipped::date, date_trunc('day', sold) AT TIME ZONE 'UTC', date_trunc('day', shipped, 'PST') FROM sales ORDER BY id
--> [(2021-01-04, 2021-01-03 00:00:00, 2021-01-03 08:00:00+00:00), (2024-03-31, 2024-03-31 00:00:00, 2024-03-30 08:00:00+00:00), (None, None, None)]

SELECT to_date(t, 'YYYY-MM-DD'), to_timestamp(t, 'YYYY-MM-DD HH24:MI:SS.US'), to_timestamp('987/3/5 7:4:3.25', 'YYYY-MM-DD HH24:MI:SS.US') FROM (VALUES ('987/3/5 7:4:3.25'), ('2024'), (NULL)) AS v(t)
--> [(0987-03-05, 0987-03-05 07:04:03.250000+00:00, 0987-03-05 07:04:03.250000+00:00), (2024-01-01, 2024-01-01 00:00:00+00:00, 0987-03-05 07:04:03.250000+00:00), (None, None, 0987-03-05 07:04:03.250000+00:00)]
