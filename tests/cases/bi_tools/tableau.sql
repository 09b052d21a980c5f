-- The formulas of Tableau's dialect for PostgreSQL.

SELECT CAST(CEIL(weight) AS BIGINT), ROUND(weight), ROUND(amount), ROUND(CAST(weight AS NUMERIC), CAST(quantity AS INTEGER)), CAST(SIGN(amount) AS SMALLINT), (quantity^2), CAST(weight / 3.0 AS NUMERIC(18, 0)), CAST(TRUNC(amount) AS BIGINT), CASE WHEN quantity = 0 THEN NULL ELSE (cents / quantity) END FROM sales ORDER BY id
--> [(3, 2, 10, 2.5, 1, 1, 1, 10, 1001), (3, 3, -4, 3, -1, 4, 1, -3, 1000), (None, None, None, None, None, None, None, None, None)]

SELECT LOG(CAST(2 AS NUMERIC), CAST(weight AS NUMERIC)), LOG(weight), LN(cents), POWER(amount, 2), COT(weight), amount - FLOOR(ABS(amount) / ABS(3)) * ABS(3) * SIGN(amount) FROM sales ORDER BY id
--> [(1.32192809489, 0.397940008672, 6.90875477932, 105.0625, -1.3386481283, 1.25), (1.58496250072, 0.47712125472, 7.60090245954, 12.25, -7.01525255143, -0.5), (None, None, None, None, None, None)]

SELECT CAST(weight AS TEXT), CAST(amount AS TEXT), CAST(placed AS TEXT), CAST(shipped AS TEXT), CAST(paid AS TEXT), CAST(wait AS TEXT), CAST(weight * 2 AS TEXT) FROM sales ORDER BY id
--> [('2.5', '10.25', '2021-01-03 23:47:09.75', '2021-01-04 02:30:00+00', 'true', '1 day 02:00:00', '5'), ('3', '-3.50', '2024-03-31 00:05:00', '2024-03-31 01:15:00+00', 'false', '00:45:00', '6'), (None, None, None, None, None, None, None)]

SELECT STRPOS(note, 'b'), SUBSTR(RTRIM(note, ' '), LENGTH(note) - 9, 9), BTRIM(note, ' '), ASCII(note), CHR(CAST(FLOOR(weight * 30) AS INTEGER)), REPEAT(' ', quantity), REVERSE(SPLIT_PART(REVERSE(note), REVERSE('-'), -1*-1)), note = E'Ab-12 c' FROM sales ORDER BY id
--> [(2, 'Ab-12 ', 'Ab-12 c', 65, 'K', ' ', '12 c', True), (0, ' é_%', 'é_%', 32, 'Z', '  ', ' é_% ', False), (None, None, None, None, None, None, None, None)]

SELECT (SELECT (REGEXP_MATCHES(note, '([a-z])-(\d+)'))[2]), (note ~ E'\\d'), REGEXP_REPLACE(note, '([a-z])', '<\1>', 'g') FROM sales ORDER BY id
--> [('12', True, 'A<b>-12 <c>'), (None, False, ' é_% '), (None, None, None)]

SELECT CAST(FLOOR((7 + EXTRACT(DOY FROM sold) - 1 + EXTRACT(DOW FROM DATE_TRUNC('YEAR', sold))) / 7) AS TEXT), LEAST(CAST((EXTRACT(WEEK FROM sold) - 1) AS BIGINT) / 13, 3) + 1, CAST(TRUNC(EXTRACT(ISOYEAR FROM sold)) AS INTEGER), CAST(TRUNC(EXTRACT(SECOND FROM placed)) AS INTEGER), (EXTRACT(EPOCH FROM placed) / (60 * 60 * 24)) + 25567 FROM sales ORDER BY id
--> [('2', 4, 2020, 9, 44197.9910851), ('14', 1, 2024, 0, 45380.0034722), (None, 4, None, None, None)]

SELECT CAST((DATE_TRUNC('DAY', CAST(placed AS DATE)) + (-EXTRACT(DOW FROM placed) * INTERVAL '1 DAY')) AS DATE), placed + quantity * 3 * INTERVAL '1 MONTH', sold + weight * INTERVAL '1 DAY', date_trunc('day', CAST('1900-01-01' AS DATE) + weight * INTERVAL '1 DAY'), EXTRACT(EPOCH FROM (CAST(placed AS TIMESTAMP) - sold)) / (60.0 * 60 * 24) FROM sales ORDER BY id
--> [(2021-01-03, 2021-04-03 23:47:09.750000, 2021-01-05 12:00:00, 1900-01-03 00:00:00, 0.991085069444), (2024-03-31, 2024-09-30 00:05:00, 2024-04-03 00:00:00, 1900-01-04 00:00:00, 0.00347222222222), (None, None, None, None, None)]

SELECT TO_DATE(TO_CHAR(placed, 'IYYY-01'), 'IYYY-IW'), TO_DATE(TO_CHAR(sold, 'IYYY-') || (quantity * 13 + 1), 'IYYY-IW'), DATE('1753-01-04') + (EXTRACT(ISOYEAR FROM placed) - 1753) * INTERVAL '1 YEAR' FROM sales ORDER BY id
--> [(2019-12-30, 2020-03-30, 2020-01-04 00:00:00), (2024-01-01, 2024-07-01, 2024-01-04 00:00:00), (None, None, None)]

SELECT TO_CHAR(placed, 'FMMonth'), TO_CHAR(sold, 'FMDay'), TO_CHAR(placed, 'FMDDD'), TO_CHAR(shipped, 'FMHH24'), TO_CHAR(sold, 'Q'), TO_CHAR(sold, 'IW') FROM sales GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1 ASC NULLS FIRST
--> [(None, None, None, None, None, None), ('January', 'Sunday', '3', '2', '1', '53'), ('March', 'Sunday', '91', '1', '1', '13')]

SELECT TO_TIMESTAMP('Tue 5 Mar 24 7:04 PM', 'Dy FMDD Mon YY FMHH12:MI AM'), TO_TIMESTAMP('2024 65', 'YYYY FMDDD'), (TIMESTAMP '2024-01-01 00:00:00.000'), (DATE '2024-01-01')
--> [(2024-03-05 19:04:00+00:00, 2024-03-05 00:00:00+00:00, 2024-01-01 00:00:00, 2024-01-01)]

SELECT STDDEV(weight) * SQRT(COUNT(weight) - 1) / SQRT(COUNT(weight)), VARIANCE(amount), CORR(weight, cents), COVAR_POP(weight, cents), BOOL_OR(paid), SUM(1), SUM(CAST(quantity AS BIGINT)) / COUNT(quantity) FROM "main"."sales" "sales" HAVING (COUNT(1) > 0)
--> [(0.25, 94.53125, 1, 124.875, True, 3, 1.5)]

SELECT "t0"."n" FROM sales INNER JOIN (SELECT paid, SUM(cents) AS "n" FROM sales GROUP BY 1 ORDER BY 2 DESC NULLS LAST LIMIT 3) "t0" ON (sales.paid IS NOT DISTINCT FROM "t0".paid) ORDER BY 1
--> [(1001), (2000), (None)]
