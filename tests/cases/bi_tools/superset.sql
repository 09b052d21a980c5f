-- Superset's time grains, filters and metrics.

SELECT DATE_TRUNC('month', sold) AS sold, sum(amount) AS "SUM(amount)" FROM main.sales WHERE sold >= TO_DATE('2021-01-01', 'YYYY-MM-DD') AND placed < TO_TIMESTAMP('2025-01-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US') GROUP BY DATE_TRUNC('month', sold) ORDER BY "SUM(amount)" DESC LIMIT 10000
--> [(2021-01-01 00:00:00+00:00, 10.25), (2024-03-01 00:00:00+00:00, -3.5)]

SELECT DATE_TRUNC('minute', placed) + INTERVAL '5 seconds' * FLOOR(EXTRACT(SECOND FROM placed) / 5), DATE_TRUNC('hour', shipped) + INTERVAL '15 minutes' * FLOOR(EXTRACT(MINUTE FROM shipped) / 15), (timestamp 'epoch' + cents * interval '1 second'), (timestamp 'epoch' + (cents/1000) * interval '1 second') FROM sales ORDER BY id
--> [(2021-01-03 23:47:05, 2021-01-04 02:30:00+00:00, 1970-01-01 00:16:41, 1970-01-01 00:00:01), (2024-03-31 00:05:00, 2024-03-31 01:15:00+00:00, 1970-01-01 00:33:20, 1970-01-01 00:00:02), (None, None, None, None)]

SELECT note FROM sales WHERE note ILIKE '% é\_%' OR paid IS true AND region IN ('EU') ORDER BY id
--> [('Ab-12 c'), (' é_% ')]

SELECT pg_backend_pid() > 0, count(DISTINCT region), AVG(quantity) FROM (SELECT * FROM sales) AS virtual_table
--> [(True, 1, 1.5)]
