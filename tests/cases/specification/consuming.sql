-- Attaching shares, reading them together, copying from them and browsing them.

-- as olivia
CREATE DATABASE acme_sales; USE acme_sales;
-- load acme_sales.sql
CREATE SHARE eu (ACCESS ORGANIZATION, INCLUDE_PATTERN 'orders_summary') WITH
    SECURE VIEW REPLACES orders AS (FROM orders WHERE region = 'EU'),
    SECURE VIEW REPLACES customers AS (SELECT id, name, right(ssn, 4) AS ssn FROM customers WHERE region = 'EU');  --= eu

-- case: an attachment lasts for the connection, or until it is detached
ATTACH '${eu}' AS acme_sales;  --! 42P04 already exists
DETACH acme_sales;  --! 42809 one of your own databases
ATTACH '${eu}';
SELECT (SELECT count(*) FROM eu.orders), count(*) FROM orders;  --> 3 | 5
DETACH eu;
FROM eu.main.orders;  --! 42P01 does not exist
-- as maria
SHOW DATABASES;  --> (none)
FROM eu.main.orders;  --! 3D000 does not exist
ATTACH '${eu}';
ATTACH '${eu}' AS "Other Name";
SHOW DATABASES;  --> eu; Other Name
SELECT count(*) FROM eu.orders JOIN "other name".main.orders USING (id);  --> 3
SELECT eu.main.orders.id, eu.doubled(1) FROM eu.main.orders WHERE orders.id = 10;  --> 10 | 2
REFRESH DATABASE eu;
REFRESH DATABASES;
REFRESH DATABASE nope;  --! 3D000 does not exist
USE eu;
SELECT current_database(), count(*) FROM orders;  --> eu | 3
DETACH eu;
FROM orders;  --! 42P01 does not exist
DETACH eu;  --! 3D000 eu
ATTACH 'md:_share/eu/00000000-0000-0000-0000-000000000000' AS x;  --! 3D000 does not exist
ATTACH 'other.duckdb';  --! 42501 only a share can be attached
ATTACH ':memory:' AS m;  --! 42501 only a share can be attached
-- connect as maria
SHOW DATABASES;  --> (none)

-- case: shares of two owners join with each other and with one's own tables
-- as omar
CREATE DATABASE crm; USE crm;
CREATE TABLE tiers AS FROM (VALUES (1, 'gold', 'maria'), (2, 'iron', 'omar'), (3, 'lead', 'maria')) v (id, tier, reader);
CREATE SHARE tiers (ACCESS ORGANIZATION) WITH SECURE VIEW REPLACES tiers AS (SELECT id, tier FROM tiers WHERE reader = current_user);
--= tiers
ATTACH '${eu}'; ATTACH '${tiers}' AS mine;
SELECT name, t.tier, m.tier FROM eu.customers JOIN tiers t USING (id) LEFT JOIN mine.tiers m USING (id);
--> Maria Lopez | gold | NULL; Finn Weber | iron | iron
SELECT count(*) FROM eu.orders a, eu.orders b, tiers;  --> 27
SELECT email FROM eu.customers, tiers;  --! 42703 "email" not found
FROM eu.invoices, tiers;  --! 42P01 Table with name invoices does not exist
EXPLAIN FROM eu.customers JOIN tiers USING (id);  --- region
SELECT o.rowid FROM eu.orders o, tiers;  --! 42703 rowid
SELECT id, 'sad'::eu.mood FROM tiers WHERE id = 2;  --> 2 | sad
SELECT eu.doubled(id) FROM tiers;  --> 2; 4; 6
SELECT id FROM eu.orders_over(200);  --> 12
-- as maria on eu
ATTACH '${tiers}';
SELECT name, tier FROM customers FULL JOIN tiers.tiers USING (id);  --> Maria Lopez | gold; Finn Weber | NULL; NULL | lead
SELECT id FROM orders_summary WHERE id - 9 IN (SELECT id FROM tiers.main.tiers);  --> 10; 12
SELECT c.rowid FROM customers c, tiers.tiers;  --! 42703 Referenced column "rowid" not found
-- as omar
REVOKE READ ON SHARE tiers FROM maria;  --~ can be read without a grant
DROP SHARE tiers;
-- as maria on eu
FROM customers JOIN tiers.tiers USING (id);  --! 42501 permission denied
SELECT count(*) FROM customers;  --> 2

-- case: a statement that mixes owners is as free as any other
CREATE SCHEMA reporting; CREATE TABLE reporting.days (day TIMESTAMPTZ, twice INT GENERATED ALWAYS AS (2 * n), n INT);
INSERT INTO reporting.days VALUES ('2026-01-01 23:00+00', 1), ('2026-01-02 01:00+00', 2);
CREATE VIEW reporting.nothing AS SELECT NULL AS n, 'x' AS x;
CREATE VIEW reporting.labels AS SELECT unnest(tags) AS tag FROM events ORDER BY ALL LIMIT 2;
CREATE SHARE more (ACCESS ORGANIZATION) WITH
    SECURE VIEW reporting.first_day AS (SELECT day, twice FROM days WHERE day::DATE = '2026-01-01'),
    SECURE VIEW brittle AS (SELECT region::INT AS n, region FROM accounts);  --= more
-- as maria
ATTACH '${eu}'; ATTACH '${more}';
SELECT count(*) FROM eu.orders JOIN more.orders USING (id);  --> 3
PIVOT (SELECT m.region FROM more.orders m ANTI JOIN eu.orders USING (id)) ON region;  --: APAC | US
--> 1 | 1
SELECT n, x, tag FROM more.reporting.nothing, more.reporting.labels, eu.orders WHERE id = 10;  --> NULL | x | a; NULL | x | b
SELECT DISTINCT tag FROM more.reporting.labels, eu.orders;  --> a; b
SET TimeZone = 'Asia/Tokyo';
SELECT day, twice FROM more.reporting.first_day, eu.orders WHERE id = 10;  --> 2026-01-02 08:00:00+09 | 2
FROM more.brittle, eu.orders;  --! 55000 can no longer be evaluated
--- 'EU'
USE more.reporting;
SELECT days.twice, eu.orders.id FROM days JOIN eu.orders ON id = n + 9;  --> 2 | 10; 4 | 11
PREPARE both_sides (INT) AS SELECT count(*) FROM days, eu.orders WHERE id > $1;
EXECUTE both_sides (11);  --> 2
-- as omar
CREATE DATABASE mine; USE mine; CREATE TABLE t (id INT PRIMARY KEY, amount INT); INSERT INTO t VALUES (10, 0);
ATTACH '${eu}';
BEGIN READ ONLY;
SELECT count(*) FROM t JOIN eu.orders USING (id);  --> 1
CREATE ROLE not_in_here;  --! 25006 read-only
ROLLBACK;
BEGIN;
SELECT count(*) FROM t JOIN eu.orders USING (id);  --> 1
-- Reading a share is no write.
CREATE SHARE late;  --~ commits by itself
UPDATE t SET amount = o.amount FROM eu.orders o WHERE o.id = t.id;
MERGE INTO t USING eu.orders o ON o.id = t.id WHEN NOT MATCHED AND o.id = 12 THEN INSERT VALUES (o.id, o.amount);
COMMIT;
FROM t;  --> 10 | 120; 12 | 300
INSERT INTO t SELECT id, 0 FROM eu.orders;  --! 23505 id
COPY eu.customers TO 'customers.csv'; COPY (FROM eu.orders) TO 'orders.parquet';
SELECT (SELECT count(*) FROM 'orders.parquet'), * FROM 'customers.csv' WHERE id = 1;  --> 3 | 1 | Maria Lopez | 6789
SELECT table_name FROM duckdb_tables() WHERE database_name <> 'eu' UNION ALL SELECT view_name FROM duckdb_views();
--> t; orders_summary

-- case: a copy holds what the share exposes
-- as omar
CREATE DATABASE mine; USE mine; ATTACH '${eu}';
CREATE TABLE copied AS SELECT * FROM eu.customers;
FROM copied;  --> 1 | Maria Lopez | 6789; 2 | Finn Weber | 7890
INSERT INTO copied SELECT id, region, NULL FROM eu.orders_summary;
DELETE FROM copied USING eu.customers c WHERE c.id = copied.id;
SELECT id FROM copied;  --> 10; 11; 12
CREATE TEMP TABLE masks AS SELECT DISTINCT length(ssn) FROM eu.customers;
FROM masks;  --> 4
CREATE MACRO live() AS TABLE FROM eu.orders;  --! 0A000 cannot refer to the share
CREATE TABLE hidden AS FROM eu.invoices;  --! 42P01 does not exist
BEGIN; CREATE TABLE undone AS FROM eu.orders; ROLLBACK;
USE eu;
CREATE TABLE mine.orders AS FROM orders;
CREATE TEMP TABLE scratch AS FROM orders;
SELECT count(*) FROM scratch JOIN mine.orders USING (id);  --> 3
SHOW TABLES FROM mine;  --> copied; orders
-- A copy stays when the share goes.
-- as olivia
DROP SHARE eu;
-- as omar
USE mine;
SELECT count(*) FROM orders;  --> 3

-- case: a share is read-only, for its owner too
ATTACH '${eu}';
DELETE FROM eu.orders;  --! 25006 read-only
CREATE TABLE eu.t (i INT);  --! 25006 read-only
CREATE SCHEMA eu.extra;  --! 25006 read-only
CREATE MACRO eu.m() AS 1;  --! 25006 read-only
-- as omar on eu
INSERT INTO orders (id) VALUES (1);  --! 25006 read-only
UPDATE orders SET amount = 0;  --! 25006 read-only
TRUNCATE orders;  --! 25006 read-only
DROP TABLE orders;  --! 25006 read-only
DROP VIEW orders_summary;  --! 25006 read-only
ALTER TABLE orders ADD COLUMN x INT;  --! 25006 read-only
CREATE VIEW v AS SELECT 1;  --! 25006 read-only
CREATE SEQUENCE ids;  --! 25006 read-only
CREATE TYPE t AS ENUM ('a');  --! 25006 read-only
DROP MACRO doubled;  --! 25006 read-only
COMMENT ON TABLE orders IS 'mine';  --! 25006 read-only
CREATE SHARE again FROM eu;  --! 42809 is a share
DROP DATABASE eu;  --! 42809 is a share
-- Whoever is no builder creates nothing that outlasts the connection.
-- as maria on eu
DELETE FROM orders;  --! 25006 read-only
WITH d AS (DELETE FROM orders RETURNING id) SELECT * FROM d;  --! 25006 read-only
SELECT * INTO scratch FROM orders;  --! 25006 read-only
CREATE TABLE scratch (i INT);  --! 25006 read-only
CREATE TEMP SEQUENCE ids;  --! 25006 read-only
COPY orders TO 'orders.csv';  --! 25006 read-only
CREATE DATABASE mine;  --! 25006 read-only
CREATE SHARE again;  --! 25006 read-only
SELECT count(*) FROM orders;  --> 3

-- case: every listing has what is visible, and no more
-- as maria on eu
SHOW TABLES;  --> customers; orders; orders_summary
SHOW TABLES FROM eu.main;  --> customers; orders; orders_summary
SHOW ALL TABLES;
--> eu | main | customers | {id,name,ssn} | {INTEGER,VARCHAR,VARCHAR} | f
--> eu | main | orders | * | * | f; eu | main | orders_summary | {id,region,amount} | * | f
SELECT database_name, table_name FROM duckdb_tables();  --> eu | customers; eu | orders
SELECT view_name FROM duckdb_views();  --> orders_summary
SELECT column_name FROM duckdb_columns() WHERE table_name = 'customers';  --> id; name; ssn
SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'main';
--> customers | BASE TABLE; orders | BASE TABLE; orders_summary | VIEW
SELECT column_name FROM information_schema.columns WHERE table_name = 'customers' ORDER BY ordinal_position;  --> id; name; ssn
SELECT tablename FROM pg_tables WHERE schemaname = 'main';  --> customers; orders
DESCRIBE customers;  --: column_name | column_type | null | key | default | extra
--> id | INTEGER | * | * | * | *; name | VARCHAR | * | * | * | *; ssn | VARCHAR | * | * | * | *
DESCRIBE eu.main.customers;  --- email
DESCRIBE SELECT ssn FROM customers;  --> ssn | VARCHAR | * | * | * | *
SHOW customers;  --- email
DESCRIBE invoices;  --! 42P01 does not exist
SELECT column_name, max FROM (SUMMARIZE customers);  --> id | 2; name | Maria Lopez; ssn | 7890
SELECT name FROM (SHOW TABLES);  --> customers; orders; orders_summary
SELECT count(*), min(database_name) FROM (SHOW ALL TABLES), (show databases);  --> 3 | eu
SELECT name FROM pragma_table_info('customers');  --> id; name; ssn
FROM duckdb_databases();  --- acme_sales
-- A builder's listings have their own tables too.
-- as omar
CREATE DATABASE mine; USE mine; CREATE TABLE notes (i INT); ATTACH '${eu}' AS theirs;
SELECT database_name, table_name FROM duckdb_tables();  --> mine | notes; theirs | customers; theirs | orders
SHOW TABLES;  --> notes
SHOW TABLES FROM theirs;  --> customers; orders; orders_summary
DESCRIBE theirs.customers;  --> id | * | * | * | * | *; name | * | * | * | * | *; ssn | * | * | * | * | *

-- case: a shared table is described with its keys and defaults
CREATE TABLE keyed (id INT PRIMARY KEY, label TEXT NOT NULL DEFAULT 'none');
ALTER SHARE eu SET INCLUDE_PATTERN 'keyed';
-- as maria on eu
DESCRIBE keyed;  --> id | INTEGER | NO | PRI | NULL | NULL; label | VARCHAR | NO | NULL | 'none' | NULL
