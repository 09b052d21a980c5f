-- as olivia
CREATE DATABASE acme_sales; USE acme_sales;
-- load acme_sales.sql
CREATE SHARE eu (INCLUDE_PATTERN 'customers, orders, orders_summary, events', ACCESS ORGANIZATION) WITH
    SECURE VIEW REPLACES customers AS (SELECT id, name, right(ssn, 4) AS ssn FROM customers WHERE region = 'EU'),
    SECURE VIEW REPLACES orders AS (
        FROM orders WHERE region IN (SELECT region FROM region_access WHERE member = current_email()));  --= eu
-- as maria on eu

-- case: a reader fills a temporary table, and joins it to the share
CREATE TEMP TABLE picks (id INT NOT NULL, note TEXT, day DATE);
INSERT INTO picks VALUES (10, 'a', '2026-01-01'), (13, 2, DEFAULT);
INSERT INTO picks (note, id) SELECT name, id + 10 FROM customers;
FROM picks ORDER BY id;  --> 10 | a | 2026-01-01; 11 | Maria Lopez | NULL; 12 | Finn Weber | NULL; 13 | 2 | NULL
SELECT sum(amount) FROM orders JOIN picks USING (id);  --> 500.50
DELETE FROM picks p WHERE p.id IN (SELECT id FROM orders WHERE amount > 100) OR day > '2027-01-01';
SELECT pg_temp.picks.id FROM pg_temp.picks;  --> 11; 13
CREATE INDEX "#i" ON picks (id); ANALYZE picks;
TRUNCATE picks;
FROM temp.main.picks;  --> (none)
DROP TABLE picks;
FROM picks;  --! 42P01 does not exist
DROP TABLE IF EXISTS picks, invoices;  --~ skipping
DROP TABLE IF EXISTS orders;  --! 25006 read-only

-- case: UPDATE changes a temporary table, from nothing but the share
CREATE TEMP TABLE t (id INT NOT NULL, a TEXT, b TEXT, price DECIMAL(10, 2));
INSERT INTO t VALUES (10, 'x', 'y', 0), (13, '1', '2', 0);
UPDATE t SET a = b, b = a WHERE a IS DISTINCT FROM '1';
UPDATE t AS p SET price = (SELECT amount FROM orders WHERE orders.id = p.id), b = b IS DISTINCT FROM 'x';
FROM t;  --> 10 | y | false | 120.00; 13 | 1 | true | NULL
UPDATE t SET id = a WHERE id = 13;
UPDATE t SET id = NULL;  --! 23502 column "id"
UPDATE t SET a = (SELECT max(member) FROM region_access);  --! 42P01 does not exist
UPDATE t SET a = (SELECT max(email) FROM customers);  --! 42703 email
UPDATE t SET a = 'x' WHERE EXISTS (FROM read_csv('x.csv'));  --! 42501 read_csv
UPDATE orders SET amount = 0;  --! 25006 read-only
BEGIN; UPDATE t SET id = 0; ROLLBACK;
SELECT id FROM t;  --> 10; 1
UPDATE t SET a = (SELECT max(name) FROM customers);
-- as olivia
CREATE OR ALTER SHARE eu (INCLUDE_PATTERN 'events', ACCESS ORGANIZATION);
-- as maria on eu
UPDATE t SET id = 1;  --! 42501 your access has changed

-- case: UPDATE works out its values only for the rows that it changes
CREATE TEMP TABLE t (id INT, n INT, s TEXT); INSERT INTO t VALUES (1, 0, 'x'), (2, 0, '5'), (3, 0, 'y');
UPDATE t SET n = (SELECT id FROM orders WHERE customer_id = t.id) WHERE id = 2;
UPDATE t SET id = (SELECT s::INT) WHERE n = 12;
CREATE TEMP TABLE updated0 AS SELECT 7 AS n; UPDATE t SET n = (FROM updated0) WHERE id = 1;
FROM t;  --> 1 | 7 | x; 5 | 12 | 5; 3 | 0 | y

-- case: in an UPDATE, the table's name is a row of its own columns
CREATE TEMP TABLE t (id INT, s TEXT); INSERT INTO t VALUES (3, 'x'), (1, 'y'), (2, 'z');
UPDATE t SET s = to_json(t) WHERE id > 1;
SET dialect = 'postgres'; UPDATE t AS r SET id = r.id / 2 WHERE s <> 'y';
FROM t ORDER BY s;  --> 1 | y; 1 | {"id":2,"s":"z"}; 1 | {"id":3,"s":"x"}

-- case: a value, a condition or a default cannot add or lose rows
CREATE TEMP TABLE t (a INT, b INT); INSERT INTO t VALUES (1, 0), (3, 4);
UPDATE t SET a = unnest([7, 8]);  --! 42000 UNNEST
UPDATE t SET a = 5 WHERE unnest([]::BOOL[]);  --! 42000 UNNEST
UPDATE t SET a = row_number() OVER ();  --! 42000 window
UPDATE t SET a = max(a), b = max(b);  --! 42000 UPDATE cannot contain aggregates
UPDATE t SET a = 5 WHERE COLUMNS(*) > 0;  --! 42000 STAR
DELETE FROM t WHERE COLUMNS(*) > 0;  --! 42000 STAR
CREATE TEMP TABLE u (a INT, b INT DEFAULT unnest([1, 2]));  --! 42000 UNNEST
CREATE TEMP TABLE u (a INT, b INT DEFAULT count(*));  --! 42000 DEFAULT cannot contain aggregates
FROM t;  --> 1 | 0; 3 | 4

-- case: the statement around a temporary view cannot stand in for a column that is gone
CREATE TEMP VIEW v AS SELECT id FROM events WHERE region = 'EU'; CREATE TEMP VIEW whole AS FROM events;
CREATE TEMP VIEW above AS SELECT id FROM whole w WHERE w.region = 'EU';
CREATE TEMP MACRO n() AS (SELECT count(*) FROM events WHERE region = 'EU');
-- as olivia
CREATE OR ALTER SHARE eu (INCLUDE_PATTERN 'events', ACCESS ORGANIZATION) WITH RULE h HIDE COLUMNS 'region';
-- as maria on eu
FROM (SELECT 'EU' AS region), v;  --! 42703 region
FROM (SELECT 'EU' AS region) w, above;  --! 42703 region
SELECT n() FROM (SELECT 'EU' AS region);  --! 42703 region
SELECT id FROM (SELECT 'EU' AS region), whole WHERE region = 'EU';  --> 40; 41

-- case: a temporary table has defaults and keys
CREATE TEMP TABLE t (id INT PRIMARY KEY, a TEXT DEFAULT upper('x') NOT NULL, b INT NULL DEFAULT -1, UNIQUE (a, B));
INSERT INTO t (id) VALUES (1); INSERT INTO t VALUES (2, DEFAULT, NULL), (3, DEFAULT, NULL);
FROM t;  --> 1 | X | -1; 2 | X | NULL; 3 | X | NULL
INSERT INTO t VALUES (1, 'y', 0);  --! 23505 "t_pkey"
INSERT INTO t (id) SELECT 4;  --! 23505 "t_a_b_key"
INSERT INTO t DEFAULT VALUES;  --! 23502 column "id"
UPDATE t SET b = DEFAULT WHERE id = 2;  --! 23505 "t_a_b_key"
UPDATE t SET id = 4 - id;
FROM t;  --> 3 | X | -1; 2 | X | NULL; 1 | X | NULL
SELECT constraint_name FROM information_schema.table_constraints WHERE table_name = 't';  --> t_pkey; t_a_b_key
SELECT column_default FROM information_schema.columns WHERE table_name = 't';  --> NULL; upper('x'); -1
CREATE TEMP TABLE u (who TEXT DEFAULT (SELECT max(member) FROM region_access));  --! 42P01 does not exist
CREATE TEMP TABLE u (n INT DEFAULT nextval('s'));  --! 42501 nextval
CREATE TEMP TABLE u (key INT PRIMARY KEY, n BIGINT DEFAULT (SELECT count(*) FROM orders)); INSERT INTO u (key) VALUES (7);
FROM u;  --> 7 | 3

-- case: the listing of a temporary view follows the columns of the share
CREATE TEMP VIEW v AS SELECT * EXCLUDE (tags, place, payload) FROM events; CREATE TEMP VIEW gone AS FROM orders_summary;
SELECT column_name FROM information_schema.columns WHERE table_name = 'v';  --> id; region
-- as olivia
ALTER TABLE events ADD note TEXT; DROP VIEW orders_summary;
-- as maria on eu
BEGIN;
SELECT column_name FROM information_schema.columns WHERE table_name = 'v';  --> id; region; note
ROLLBACK;
SELECT attname FROM pg_attribute WHERE attrelid = 'v'::regclass AND attnum > 0;  --> id; region; note
-- as olivia
CREATE OR ALTER SHARE eu (INCLUDE_PATTERN 'events', ACCESS ORGANIZATION) WITH RULE h HIDE COLUMNS 'region, secret';
ALTER TABLE events ADD secret TEXT;
-- as maria on eu
SELECT column_name FROM duckdb_columns() WHERE table_name = 'v';  --> id; note

-- case: a temporary table is made from a query in each of PostgreSQL's forms
CREATE TEMP TABLE a AS FROM customers;
FROM a;  --> 1 | Maria Lopez | 6789; 2 | Finn Weber | 7890
SELECT customer_id, count(*) INTO TEMPORARY TABLE "#b" FROM orders GROUP BY 1;
FROM "#b";  --: customer_id | count
--> 1 | 2; 2 | 1
CREATE LOCAL TEMPORARY TABLE c (n) ON COMMIT PRESERVE ROWS AS SELECT id, name FROM a WITH NO DATA;
FROM c;  --: n | name
--> (none)
CREATE TEMP TABLE IF NOT EXISTS a (n INT);  --~ already exists, skipping
CREATE OR REPLACE TEMP TABLE a AS SELECT * REPLACE (id * 2 AS id) FROM a;
SELECT id FROM a;  --> 2; 4
CREATE TEMP TABLE d AS SELECT oid, NULL AS nothing FROM pg_class WHERE relname = 'orders';
SELECT oid::regclass, nothing FROM d;  --> orders | NULL
CREATE TEMP TABLE e AS SELECT 'a' COLLATE nocase AS k;
SELECT count(*) FROM e WHERE k = 'A';  --> 1
PIVOT a ON id USING max(ssn) GROUP BY name;  --> Maria Lopez | 6789 | NULL; Finn Weber | NULL | 7890

-- case: a mistake with a temporary table changes nothing
CREATE TEMP TABLE t (n INT NOT NULL, s TEXT);
INSERT INTO t VALUES (1, 'a'), (NULL, 'b');  --! 23502 column "n"
INSERT INTO t VALUES ('x', 'a');  --! 22P02 x
INSERT INTO t VALUES (1);  --! 42601 more target columns
INSERT INTO t SELECT 1, 2, 3;  --! 42601 more expressions
INSERT INTO t (absent) VALUES (1);  --! 42703 absent
INSERT INTO t (n, N) VALUES (1, 1);  --! 42701 more than once
INSERT INTO t VALUES (1, 'a') RETURNING n;  --! 0A000 RETURNING
UPDATE t SET n = id FROM orders;  --! 0A000 Use a subquery
UPDATE t SET absent = 1;  --! 42703 absent
UPDATE t SET n = 1, N = 2;  --! 42701 more than once
UPDATE t SET n = 1 RETURNING n;  --! 0A000 RETURNING
WITH w AS (SELECT 1) INSERT INTO t VALUES (1, 'a');  --! 25006 temporary table
ALTER TABLE t ADD x INT;  --! 25006 read-only
EXPLAIN ANALYZE INSERT INTO t VALUES (1, 'a');  --! 25006 read-only
DROP VIEW t;  --! 42809 not a view
CREATE TEMP TABLE t (n INT);  --! 42P07 already exists
CREATE TEMP TABLE u (n INT CHECK (n > 0));  --! 0A000 CHECK
CREATE TEMP TABLE u (n INT, FOREIGN KEY (n) REFERENCES t (n));  --! 0A000 FOREIGN
CREATE TEMP TABLE u (n INT PRIMARY KEY, m INT PRIMARY KEY);  --! 42P17 multiple primary keys
CREATE TEMP TABLE u (n INT, UNIQUE (m));  --! 42703 "m"
CREATE TEMP TABLE u (n INT, m INT DEFAULT n);  --! 42703 n
CREATE TEMP TABLE u (n INT, N INT);  --! 42701 more than once
CREATE TEMP TABLE main.u (n INT);  --! 42P17 not temporary
CREATE TEMP TABLE u (a NOT NULL) AS SELECT 1;  --! 42601 each column has a type
CREATE TEMP TABLE u (a, b) AS SELECT 1;  --! 42601 too many
SELECT m FROM t;  --! 42703 m
--- duckshare$
FROM t;  --> (none)

-- case: all that makes a temporary object passes the gate
CREATE TEMP TABLE t AS FROM invoices;  --! 42P01 does not exist
CREATE TEMP TABLE t AS FROM read_csv('x.csv');  --! 42501 permission denied
CREATE TEMP TABLE t FROM 'x.csv';  --! 25006 read-only
CREATE TEMP TABLE t (n acme_sales.main.mood);  --! 42704 does not exist
CREATE TEMP VIEW v AS FROM acme_sales.main.orders;  --! 3D000 does not exist
CREATE TEMP VIEW v AS FROM "duckshare$temporary0$";  --! 42939 reserved
CREATE TEMP TABLE "duckshare$temporary0$" (n INT);  --! 42939 reserved
CREATE TEMP MACRO hidden() AS TABLE FROM region_access;
FROM hidden();  --! 42P01 does not exist
CREATE TEMP MACRO planned(x) AS stats(x);
SELECT planned(id) FROM events;  --! 42501 permission denied
CREATE TEMP TABLE t (n INT);
INSERT INTO t VALUES ((SELECT count(*) FROM invoices));  --! 42P01 does not exist
DELETE FROM t WHERE n IN (SELECT id FROM invoices);  --! 42P01 does not exist
COPY t FROM 'x.csv';  --! 25006 read-only

-- case: a temporary object takes no name from a policy or a shared view
CREATE TEMP TABLE region_access AS SELECT 'maria@acme.com' AS member, 'US' AS region;
SELECT orders.id FROM orders, region_access;  --> 10; 11; 12
CREATE TEMP TABLE orders AS SELECT 99 AS id, 'US' AS region, 1 AS amount;
SELECT id FROM orders;  --> 99
SELECT s.id FROM orders_summary s, orders;  --> 10; 11; 12
SELECT id FROM main.orders;  --> 10; 11; 12
CREATE TEMP MACRO current_email() AS 'finn@acme.com';  --! 42710 built-in
CREATE TEMP MACRO "right"(text, n) AS text;  --! 42710 built-in
CREATE TEMP MACRO to_char(a, b) AS a;  --! 42710 built-in
-- The same holds where the statement runs in the reader's own engine.
USE postgres;
CREATE TEMP TABLE elsewhere AS SELECT 1 AS n;
USE eu;
SELECT o.id FROM main.orders o, orders, region_access, elsewhere;  --> 10; 11; 12
-- as finn on eu
FROM region_access;  --! 42P01 does not exist
-- connect as maria on eu
SELECT id FROM orders;  --> 10; 11; 12
SELECT count(*) FROM pg_class WHERE relpersistence = 't';  --> 0

-- case: a temporary view follows the reader's access, and a temporary table ends with it
CREATE TEMP VIEW v (n) AS SELECT id, amount FROM orders;
CREATE TEMP VIEW total AS SELECT sum(amount) AS amount FROM v;
CREATE TEMP TABLE kept AS FROM v;
CREATE TEMP TABLE again AS FROM kept;
WITH orders AS (SELECT 1 AS id, 1 AS amount), v AS (SELECT 1) FROM total;  --> 500.50
TABLE total;  --> 500.50
CREATE TEMP VIEW counted AS SELECT count(*), max(n) FROM v;
SELECT count, max FROM counted;  --> 3 | 12
CREATE TEMP VIEW swapped (name, id) AS SELECT id, name FROM customers;
SELECT name, id FROM swapped WHERE name = 2;  --> 2 | Finn Weber
DROP VIEW counted, absent;  --! 42P01 absent
-- as olivia on acme_sales
INSERT INTO region_access VALUES ('maria@acme.com', 'US');
-- as maria on eu
SELECT v.n FROM v;  --> 10; 11; 12; 13
SELECT n FROM kept;  --> 10; 11; 12
-- as olivia on acme_sales
ALTER SHARE eu SET INCLUDE_PATTERN 'customers'; ALTER SHARE eu DROP SECURE VIEW orders;
-- as maria on eu
FROM kept;  --! 42501 your access has changed
FROM again;  --! 42501 your access has changed
INSERT INTO kept VALUES (1, 1);  --! 42501 your access has changed
DELETE FROM kept WHERE n = 1;  --! 42501 your access has changed
FROM total;  --! 42P01 does not exist
TRUNCATE kept; INSERT INTO kept VALUES (1, 1);
SELECT n FROM kept;  --> 1
DROP TABLE kept, again; DROP VIEW v, total;

-- case: temporary objects have the meaning of the dialect that they were made in
SET dialect = postgres;
CREATE TEMP TABLE Prices (Id INT, price NUMERIC(10, 2), weight REAL, data BYTEA);
INSERT INTO prices VALUES (7 / 2, 2.555, 0.1, '\x00ff');
SELECT id / 2, price, weight, length(data) FROM prices;  --> 1 | 2.56 | 0.1 | 2
CREATE TEMP VIEW quarters AS SELECT id, id / 4 AS n, amount FROM orders;
SELECT n / 2, amount / 8 > 15.0 FROM quarters WHERE id = 12;  --> 1 | t
CREATE TEMP MACRO half(x) AS x / 2;
SELECT half(7), half(7.0) = 3.5;  --> 3 | t
SET dialect = duckdb;
SELECT n / 2 FROM quarters WHERE id = 12;  --> 1.5
-- as olivia on acme_sales
ALTER SHARE eu ADD OR REPLACE SECURE VIEW REPLACES orders AS (SELECT id::DOUBLE AS id, amount FROM orders);
-- as maria on eu
FROM quarters;  --! 0A000 the type of "orders"."id" has changed

-- case: a temporary macro is written into the statement
CREATE TEMP MACRO gross(net, rate) AS net * (1 + rate);
CREATE TEMP MACRO total(x) AS sum(gross(x, 1));
CREATE TEMP MACRO above(least) AS TABLE SELECT id FROM orders WHERE amount > least;
SELECT gross(1 + 1, gross(1, 1)), total(amount) FROM orders;  --> 6 | 1001.00
--: gross | total
SELECT a.id FROM above(100) a;  --> 10; 12
SELECT gross(1);  --! 42883 gross(net, rate)
CREATE TEMP MACRO spent(who) AS (SELECT sum(amount) FROM orders WHERE customer_id = who);
SELECT spent(2);  --> 300.00
SELECT spent(id) FROM customers;  --! 0A000 cannot name columns
CREATE TEMP MACRO endless(x) AS endless(x);
SELECT endless(1);  --! 42P17 refers to itself
DROP MACRO gross;
SELECT total(1);  --! 42883 gross

-- case: a numeric with no size has room for ten places
SET dialect = postgres;
CREATE TEMP TABLE n (a numeric, b DECIMAL NOT NULL, c pg_catalog.numeric[], d numeric(3));
INSERT INTO n VALUES (12.25, 100.5, '{10.5}', 1.5);
SELECT a = 12.25, b = 100.5, c[1] = 10.5, d FROM n;  --> t | t | t | 2
CREATE TEMP TABLE m AS (SELECT NULL::numeric AS a, CAST(1 AS decimal) b, -id::numeric, 1 = 1::numeric AS d FROM orders);
SELECT data_type FROM duckdb_columns() WHERE table_name = 'm' AND data_type <> 'DECIMAL(38,10)';  --> BOOLEAN
SELECT 1::numeric AS a INTO TEMP o;
INSERT INTO o VALUES (20.5);
SELECT sum(a) = 21.5 FROM o;  --> t

-- case: a temporary macro gives DuckDB's answer, or is refused
CREATE TEMP MACRO f(x) AS [x + 1 FOR x IN [1, 2, x] IF x > 1];
CREATE TEMP MACRO g(x) AS list_transform([1, x], lambda x: x + 1);
SELECT f(10)::TEXT, g(10)::TEXT;  --> [3, 11] | [2, 11]
CREATE TEMP MACRO up(s) AS s.upper();  --! 0A000 parameter "s"
CREATE TEMP MACRO j(s) AS coalesce(s -> 'n', '0');  --! 0A000 parameter "s"
CREATE TEMP MACRO tm(o) AS TABLE SELECT o.id FROM orders o;  --! 0A000 parameter "o"
CREATE TEMP MACRO tm(orders) AS TABLE SELECT orders.id FROM orders;  --! 0A000 parameter "orders"
CREATE TEMP MACRO free(x) AS x + amount;  --! 42703 amount
CREATE TEMP MACRO two(x) AS x, x;  --! 0A000 not one expression
CREATE TEMP MACRO one(id) AS TABLE SELECT o.id AS id, {'id': id}.id + abs(id) AS n FROM orders o WHERE o.id = id;
FROM one(10);  --> 10 | 20
SELECT (FROM one(s.abs()) SELECT n) FROM (SELECT 10 AS s);  --! 0A000 cannot name columns
CREATE TEMP MACRO keyed(k) AS MAP {k: 1};
SELECT keyed('a')['a'];  --> 1
CREATE TEMP MACRO idn(x) AS x;
SELECT string_agg(id::TEXT) FROM (SELECT id FROM orders ORDER BY idn(idn(1)), id DESC);  --> 12,11,10
SELECT -id AS id FROM orders ORDER BY idn(id) LIMIT 1;  --> -10
CREATE TEMP MACRO sub(a, b) AS a - b;
SELECT sub(b := 1, a := 10), sub(10, B => 2);  --> 9 | 8
SELECT sub(1, a := 10);  --! 42883 sub(a, b)
SELECT sub(b := 1, 10);  --! 42883 sub(a, b)

-- case: nothing that comes later changes what a temporary view names
CREATE TEMP VIEW sv AS SELECT count(*) > 1 AS n FROM pg_class;
WITH pg_class AS (SELECT 1) FROM sv;  --> t
CREATE TEMP TABLE pg_class (n INT);
SELECT pg_temp.sv.n, temp.main.sv.n FROM pg_temp.sv;  --> t | t
CREATE TEMP VIEW shared AS SELECT doubled(1);
CREATE TEMP MACRO doubled(x) AS x * 100;
CREATE TEMP VIEW own AS SELECT doubled(1);
FROM shared, own;  --> 2 | 100
DROP MACRO doubled;
FROM own;  --! 42883 doubled

-- case: no other macro or type takes the place of one in a temporary view
-- as olivia
CREATE SCHEMA alt; CREATE MACRO alt.doubled(x) AS -1; CREATE MACRO alt.upper(x) AS ''; CREATE TYPE alt.mood AS ENUM ('x');
CREATE OR ALTER SHARE eu (INCLUDE_PATTERN 'events, alt.*', ACCESS ORGANIZATION);
-- as maria on eu
CREATE TEMP VIEW plain AS SELECT doubled(max(id)) FROM events; CREATE TEMP MACRO loud(s) AS upper(s);
CREATE TEMP VIEW dotted AS SELECT max(id.doubled()) FROM events; CREATE TEMP VIEW typed AS SELECT 'sad'::mood;
CREATE TEMP VIEW chained AS SELECT max(id).doubled() FROM events;
SET search_path = alt;
FROM plain;  --> 82
FROM dotted;  --! 0A000 "doubled" is no longer the function
FROM chained;  --! 0A000 "doubled" is no longer the function
SELECT loud('a');  --! 0A000 "upper" is no longer the function
FROM typed;  --! 0A000 "mood" is no longer the type
RESET search_path; CREATE TEMP MACRO doubled(x) AS 0;
SELECT *, loud('a') FROM dotted, chained, typed;  --> 82 | 82 | sad | A
SELECT id.doubled() FROM events;  --! 0A000 with a dot
SELECT eu.doubled(1), pg_temp.doubled(1), alt.doubled(1);  --> 2 | 0 | -1
ATTACH '${eu}' AS id;
FROM dotted;  --! 0A000 "doubled" is no longer the function
-- as omar
CREATE DATABASE other; CREATE MACRO other.next(x) AS x + 100; CREATE DATABASE mine; USE mine; ATTACH '${eu}' AS e;
CREATE MACRO next(x) AS x + 1; CREATE TEMP VIEW v AS SELECT next(max(id)) FROM e.events;
CREATE MACRO lower(x) AS x; CREATE TEMP VIEW w AS SELECT count(lower(region)) FROM e.events;
FROM v;  --> 42
FROM w;  --> 2
USE other;
FROM v;  --! 0A000 "next" is no longer the function
USE mine; CREATE TEMP MACRO next(x) AS e.doubled(x);
FROM v;  --! 0A000 "next" is no longer the function
DROP MACRO pg_temp.next;
FROM v;  --> 42
CREATE TEMP MACRO next(x) AS 0;
FROM v;  --! 0A000 "next" is no longer the function

-- case: a method call in a temporary view or macro passes the gate
CREATE TEMP VIEW v AS SELECT id.stats() FROM events;  --! 42501 permission denied for function stats
CREATE TEMP MACRO m() AS (1).stats();
SELECT m();  --! 42501 permission denied for function stats

-- case: a temporary view's column keeps its name, whatever its expression calls
CREATE TEMP VIEW listed (n, m) AS SELECT doubled(max(id)), (SELECT count(*) FROM orders) + 1 FROM events;
SELECT n, m FROM listed;  --> 82 | 4
CREATE TEMP VIEW bare AS SELECT doubled(1), *, 'sad'::mood::TEXT || '' FROM listed;
FROM bare;  --: doubled | n | m | ?column?
CREATE TEMP VIEW each_tag (n, tag, m) AS SELECT unnest([doubled(id)]), unnest(tags), doubled(1) FROM events;
SELECT max(n), max(tag), max(m) FROM each_tag;  --> 82 | x | 2
CREATE TEMP MACRO fields(s) AS unnest(s);
CREATE TEMP VIEW spread (city, zip, a, b, c) AS SELECT fields(place), id + 1, doubled(id), id + 3 FROM events;
SELECT max(zip), max(a), max(b), max(c) FROM spread;  --> 89501 | 42 | 82 | 44
CREATE TEMP VIEW picked (a, b, c, d) AS SELECT * LIKE '%i%' ESCAPE '$', id + 1, id + 2 FROM events;
SELECT max(a), max(b), max(c), max(d) FROM picked;  --> 41 | US | 42 | 43
CREATE TEMP VIEW of_table (a, b, c, d) AS SELECT events.* LIKE '%i%', id + 1, id + 2 FROM events;
CREATE TEMP VIEW negated (a, b, c, d) AS SELECT * NOT SIMILAR TO '.*a.*', id + 1, id + 2 FROM events;
SELECT max(t.c), max(t.d), max(n.c), max(n.d) FROM of_table t, negated n;  --> 42 | 43 | 42 | 43
SET dialect = 'postgres';
SELECT events.* LIKE '%i%', id + 1 FROM events;  --: id | region | ?column?

-- case: the columns of an unnested struct do not take their neighbours' names
CREATE TEMP MACRO fields(s) AS unnest(s);
SELECT unnest(place) AS u, id, lower(region) FROM events;  --: city | zip | id | lower
SELECT lower(region), id, fields(place) FROM events;  --: lower | id | city | zip
SELECT unnest(place), id + 1 AS n, * FROM (SELECT id, place FROM events);  --: city | zip | n | id | place
SELECT unnest(tags), unnest(tags) AS t, max(1) OVER (), place.* FROM events;  --: unnest | t | max | city | zip

-- case: a temporary table macro leaves a shared scalar macro of its name alone
CREATE TEMP MACRO doubled() AS TABLE SELECT 1 AS n;
SELECT max(id.doubled()) FROM events;  --> 82
CREATE TEMP VIEW v AS SELECT doubled(n) FROM doubled();
FROM v;  --> 2

-- case: SHOW TABLES lists temporary relations, which have no rowid
CREATE TEMP TABLE t AS SELECT 1 AS n; CREATE TEMP VIEW v AS FROM t;
SHOW TABLES;  --> customers; events; orders; orders_summary; t; v
SHOW TABLES FROM eu;  --> customers; events; orders; orders_summary
DELETE FROM t WHERE rowid = 0;  --! 42703 rowid
SELECT n AS rowid FROM t ORDER BY rowid;  --> 1

-- case: a rollback undoes changes to temporary objects
CREATE TEMP TABLE t AS SELECT 1 AS n;
BEGIN; INSERT INTO t VALUES (2); SAVEPOINT a; DELETE FROM t; CREATE TEMP VIEW v AS FROM t; ROLLBACK TO a;
FROM t;  --> 1; 2
DROP TABLE t; ROLLBACK;
FROM t;  --> 1
FROM v;  --! 42P01 does not exist
BEGIN ISOLATION LEVEL REPEATABLE READ;
CREATE TEMP TABLE gone ON COMMIT DROP AS FROM orders;
CREATE TEMP TABLE emptied (n INT) ON COMMIT DELETE ROWS;
INSERT INTO emptied SELECT id FROM gone;
DECLARE c CURSOR FOR SELECT n FROM emptied JOIN orders ON n = id;
DELETE FROM emptied WHERE n > 10;
SELECT n FROM emptied JOIN orders ON n = id;  --> 10
FETCH ALL c;  --> 10; 11; 12
COMMIT;
FROM gone;  --! 42P01 does not exist
FROM emptied;  --> (none)
DISCARD TEMP;
FROM t;  --! 42P01 does not exist

-- case: the system tables list a connection's temporary relations
SELECT pg_my_temp_schema();  --> 0
CREATE TEMP TABLE t (n INT NOT NULL); CREATE TEMP VIEW v AS SELECT amount FROM orders;
SELECT nspname FROM pg_namespace WHERE oid = pg_my_temp_schema();  --> pg_temp
SELECT relname, relkind, pg_table_is_visible(oid) FROM pg_class WHERE relpersistence = 't';  --> t | r | t; v | v | t
SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute
WHERE attrelid IN ('t'::regclass, 'v'::regclass) AND attnum > 0;  --> n | integer | t; amount | numeric(10,2) | f
SELECT table_type FROM information_schema.tables WHERE table_name = 't';  --> LOCAL TEMPORARY
DESCRIBE v;  --> amount | DECIMAL(10,2) | * | * | * | *
DESCRIBE t;  --> n | INTEGER | NO | * | * | *
EXPLAIN ANALYZE FROM t, v;  --- duckshare$
SELECT count(*) FROM duckdb_views() WHERE temporary;  --> 1

-- case: a builder's temporary view over a share follows their access
-- as omar
CREATE DATABASE mine; USE mine; ATTACH '${eu}';
CREATE TABLE notes AS SELECT 1 AS id, 'call' AS note; CREATE TEMP TABLE own AS SELECT 1 AS id;
CREATE TEMP VIEW v AS SELECT name, note FROM eu.customers JOIN notes USING (id) JOIN own USING (id);
CREATE TABLE copied AS FROM v;
USE eu;
FROM v UNION ALL FROM mine.copied;  --> Maria Lopez | call; Maria Lopez | call
CREATE MACRO mine.stored() AS TABLE FROM v;  --! 0A000 cannot refer to the share
CREATE TEMP TABLE v (n INT);  --! 42P07 already exists
CREATE TEMP VIEW own AS FROM customers;  --! 42710 already exists
USE mine;
-- as olivia on acme_sales
DROP SHARE eu;
-- as omar
FROM v;  --! 42P01 eu.main.customers
DROP VIEW v;
