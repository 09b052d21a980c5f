-- One query a line. Each gives the same answer through a share as embedded DuckDB gives on the permitted data.
SELECT * FROM customers
FROM customers SELECT name
FROM orders
TABLE orders
VALUES (1, 'a'), (2, 'b')
(SELECT id FROM orders) UNION ALL (SELECT id FROM customers)
SELECT id, name FROM customers UNION BY NAME SELECT id, amount FROM orders
SELECT id FROM orders EXCEPT SELECT id FROM customers INTERSECT SELECT 1
SELECT main.customers.id, customers.name FROM main.customers
SELECT "CUSTOMERS".ID FROM "Main"."Customers"
SELECT c FROM customers c
SELECT customers FROM customers
SELECT c.* EXCLUDE (ssn) REPLACE (upper(name) AS name) FROM customers c
SELECT * RENAME (id AS key) FROM customers
SELECT * LIKE '%id' FROM orders
SELECT COLUMNS('id|region') FROM orders
SELECT min(COLUMNS(*)) FROM orders
SELECT COLUMNS(lambda c: c LIKE '%id') FROM orders
SELECT coalesce(*COLUMNS(['id', 'customer_id'])) FROM orders
SELECT total: sum(amount) FROM o: orders
SELECT #1, #2 FROM orders
SELECT region, sum(amount) FROM orders GROUP BY ALL ORDER BY ALL
SELECT region, customer_id, count(*), grouping(region) FROM orders GROUP BY CUBE (region, customer_id)
SELECT region, count() FROM orders GROUP BY GROUPING SETS ((region), ()) HAVING count(*) > 0
SELECT DISTINCT ON (customer_id) customer_id, amount FROM orders ORDER BY customer_id, amount DESC
SELECT count(*) FILTER (amount > 100), string_agg(id::text, ',' ORDER BY id), count(DISTINCT region) FROM orders
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount), mode() WITHIN GROUP (ORDER BY region) FROM orders
SELECT id, rank() OVER w, sum(amount) OVER (w ROWS 1 PRECEDING EXCLUDE CURRENT ROW) FROM orders WINDOW w AS (ORDER BY id)
SELECT id, lag(amount, 1, 0) OVER (ORDER BY id), first_value(amount IGNORE NULLS) OVER (ORDER BY id) FROM orders
SELECT id FROM orders QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY amount DESC) = 1
SELECT id FROM orders ORDER BY id DESC NULLS FIRST LIMIT 2 OFFSET 1
SELECT id FROM orders ORDER BY id FETCH FIRST 2 ROWS ONLY
SELECT id FROM orders ORDER BY id LIMIT 50%
SELECT count(*) FROM orders USING SAMPLE 2
SELECT count(*) FROM orders USING SAMPLE 100% (bernoulli, 7)
SELECT count(*) FROM orders TABLESAMPLE reservoir(2 ROWS)
SELECT count(*) FROM orders o TABLESAMPLE 100 PERCENT
WITH big AS (FROM orders WHERE amount > 100), named AS MATERIALIZED (FROM big JOIN customers c ON c.id = customer_id SELECT name) FROM named
WITH orders AS (SELECT id + 1 AS id FROM orders) SELECT * FROM orders
WITH a AS (SELECT id FROM customers), customers AS (SELECT id * 2 AS id FROM a) SELECT * FROM customers, main.customers c
WITH region_access AS (SELECT 'US' AS region, current_email() AS member) SELECT * FROM accounts
WITH RECURSIVE n(i) AS (SELECT min(id) FROM orders UNION ALL SELECT i + 1 FROM n WHERE i < 5) FROM n
WITH RECURSIVE n(k, v) USING KEY (k) AS (SELECT 1, 1 UNION ALL SELECT k, v + 1 FROM n WHERE v < 3) FROM n
SELECT (WITH orders AS (SELECT 7 AS id) SELECT max(id) FROM orders), (SELECT max(id) FROM orders)
SELECT name, (SELECT sum(amount) FROM orders o WHERE o.customer_id = c.id) FROM customers c
SELECT name FROM customers c WHERE EXISTS (FROM orders WHERE customer_id = c.id) AND id = ANY (SELECT customer_id FROM orders)
SELECT id FROM orders WHERE amount >= ALL (SELECT amount FROM orders) OR id NOT IN (SELECT 1)
SELECT name, top FROM customers c, LATERAL (SELECT max(amount) AS top FROM orders WHERE customer_id = c.id)
SELECT * FROM customers SEMI JOIN orders ON customers.id = orders.customer_id
SELECT * FROM customers ANTI JOIN orders USING (id)
SELECT * FROM customers NATURAL FULL JOIN orders
SELECT * FROM (customers c JOIN orders o ON c.id = o.customer_id) CROSS JOIN (SELECT 1)
SELECT a.id, b.id FROM orders a ASOF JOIN orders b ON a.order_date > b.order_date
SELECT * FROM (FROM orders ORDER BY id) POSITIONAL JOIN (FROM customers ORDER BY id)
SELECT x, y FROM customers AS t(x, y)
PIVOT orders ON customer_id USING sum(amount) GROUP BY region
PIVOT orders ON customer_id IN (1, 2) USING sum(amount) AS total, count(*) AS n GROUP BY region
PIVOT orders ON region, year(order_date) USING count(*) GROUP BY customer_id ORDER BY customer_id
PIVOT orders ON customer_id IN (SELECT id FROM customers ORDER BY id DESC) USING sum(amount) GROUP BY region
PIVOT (SELECT region, customer_id FROM orders) ON region || '_x'
WITH o AS (SELECT region, customer_id, amount FROM orders) PIVOT o ON customer_id USING max(amount)
WITH p AS (PIVOT orders ON customer_id USING sum(amount) GROUP BY region) SELECT * FROM p
SELECT * FROM (PIVOT orders ON region USING count(*) GROUP BY customer_id) WHERE customer_id > 0
SELECT * FROM orders PIVOT (sum(amount) FOR region IN ('EU', 'US') GROUP BY customer_id)
UNPIVOT (SELECT id, name, region FROM customers) ON name, region INTO NAME field VALUE content
UNPIVOT (SELECT id, name, region FROM customers) ON COLUMNS(* EXCLUDE (id))
SELECT * FROM (SELECT id, name, region FROM customers) UNPIVOT (content FOR field IN (name, region))
SELECT list_transform(tags, lambda t: upper(t)), list_filter(tags, lambda t, i: i > 1), [t || '!' FOR t IN tags IF t <> 'b'] FROM events
SELECT list_reduce([1, 2, 3], lambda a, b: a + b), list_aggregate([1, 2], 'sum'), list_sum([1, 2]), list_sort([2, 1])
SELECT tags[1], tags[1:2], tags[-1], tags[:], place.city, (place).zip, place['city'], events.place.city FROM events
SELECT place.* FROM events
SELECT unnest(tags), unnest(place) FROM events
SELECT id, tag FROM events, unnest(tags) AS u(tag)
SELECT * FROM unnest([3, 4]) WITH ORDINALITY
SELECT {'a': id, 'b': [id]}, MAP {'k': id}, row(id, 2), struct_pack(z := id), union_value(n := id), ARRAY[id, 2] FROM events
SELECT ARRAY(SELECT id FROM orders ORDER BY id)
SELECT payload->>'$.n', payload->'n', json_extract_string(payload, 'n'), payload.n FROM events
SELECT from_json(payload, '{"n": "INTEGER"}'), json_transform('[1]', '["DECIMAL(4,1)"]') FROM events
SELECT key, value FROM events, json_each(payload)
SELECT name.upper(), (name).lower().replace('a', 'b'), c.name.length(), ('x').repeat(2) FROM customers c
SELECT 7 / 2, 7 // 2, 2 ** 3, 2 ^ 3, 7 % 2, 1 << 2, ~1, -id, 1_000, 0x1F, 1e2, .5, 5 & 3 FROM customers
SELECT name ^@ 'M', name ILIKE 'm%', name SIMILAR TO 'M.*', name GLOB 'M*', name ~ 'M.*', name NOT LIKE 'a$%' ESCAPE '$' FROM customers
SELECT 'M' IN name, id IN [1, 5], [1] <@ [1, 2], id BETWEEN 1 AND 2, id IS NOT DISTINCT FROM 1, name ISNULL, (id > 1) IS TRUE FROM customers
SELECT name COLLATE nocase = 'MARIA LOPEZ', E'a\tb', $$it's$$, $q$a;b$q$, 'é' || name FROM customers
SELECT CASE id WHEN 1 THEN 'one' ELSE 'more' END, if(id > 1, 1, 0), nullif(id, 1), ifnull(NULL, id), TRY(name::int), TRY_CAST(name AS int) FROM customers
SELECT amount::DECIMAL(8, 1), id::UTINYINT, id::HUGEINT, [id]::BIGINT[1], {'a': id}::STRUCT(a DOUBLE), 'x'::ENUM('x'), id::VARCHAR(3) FROM orders
SELECT order_date + INTERVAL 1 DAY, order_date - INTERVAL '2 months', INTERVAL (id) HOUR, extract(year FROM order_date), date_trunc('month', order_date), strftime(order_date, '%d.%m.%Y') FROM orders
SELECT DATE '2026-01-01', TIMESTAMP '2026-01-01 10:00' AT TIME ZONE 'Asia/Tokyo', date_diff('day', order_date, DATE '2027-01-01'), current_date > order_date FROM orders
SELECT substring(name FROM 2 FOR 3), position('a' IN name), trim(LEADING 'M' FROM name), overlay(name PLACING 'x' FROM 1), left(name, 1), split_part(name, ' ', 2) FROM customers
SELECT format('{}!', name), printf('%d', id), regexp_extract(name, '(.)a', 1), md5(name), typeof(ssn), log(100), concat(NULL, id) FROM customers
SELECT id + 1 AS next, next * 2 AS twice FROM orders WHERE next > 2
SELECT arg_max(id, amount), histogram(region), quantile_cont(amount, [0.25, 0.75]), max(amount, 2) FROM orders
SELECT * FROM range(3) r, generate_series(1, 2) g(n), repeat('a', 2)
SELECT column_name, column_type FROM (DESCRIBE SELECT id, ssn FROM customers)
SELECT column_name, min, max, count FROM (SUMMARIZE customers)
SELECT doubled(id), main.doubled(id), id.doubled(), scaled(id), scaled(id, factor := 3) FROM orders
SELECT * FROM orders_over(100)
SELECT 'happy'::mood, enum_range(NULL::main.mood), CAST(['sad'] AS mood[])
SELECT * FROM order_totals
SELECT /* a; comment */ id, FROM orders -- trailing
SELECT range, list < 2 FROM range(9), (SELECT 1 AS list) WHERE range < 5
