-- as olivia
CREATE DATABASE acme_sales; USE acme_sales;
-- load acme_sales.sql
CREATE SHARE eu (INCLUDE_PATTERN 'customers, orders') WITH
    SECURE VIEW REPLACES customers AS (SELECT id, name, right(ssn, 4) AS ssn FROM customers WHERE region = 'EU'),
    SECURE VIEW REPLACES orders AS (FROM orders WHERE region = 'EU' OR is_role_in_session('global'));  --= eu
GRANT READ ON SHARE eu TO omar;
-- as omar
CREATE DATABASE mine; USE mine; CREATE TABLE notes AS SELECT 10 AS id, 'late' AS note; ATTACH '${eu}' AS e;
CREATE VIEW big (n) AS SELECT id, e.orders.amount, note FROM e.orders LEFT JOIN notes USING (id) WHERE amount > 100;
--~ no share of its database will show it
-- connect as omar on mine

-- case: a view needs no ATTACH, and is listed as any view
FROM big;  --> 10 | 120.00 | late; 12 | 300.00 | NULL
WITH notes AS (SELECT 12 AS id, 'captured' AS note) SELECT mine.main.big.note FROM big;  --> late; NULL
SELECT column_name, column_type FROM (DESCRIBE big);  --> n | INTEGER; amount | DECIMAL(10,2); note | VARCHAR
DESCRIBE big;  --: column_name | column_type | null | key | default | extra
SELECT table_name, table_type FROM information_schema.tables;  --> big | VIEW; notes | BASE TABLE
SELECT column_name FROM information_schema.columns WHERE table_name = 'big';  --> n; amount; note
SELECT pg_get_viewdef('big') LIKE '%LEFT JOIN%amount > 100%';  --> t
SELECT contains(sql, split_part('${eu}', '/', 3)) FROM duckdb_views();  --> f
SELECT starts_with(sql, 'CREATE VIEW big AS SELECT * RENAME'), sql FROM duckdb_views();  --> t | *
--- refusal
SHOW DATABASES;  --> mine
COMMENT ON VIEW big IS 'Large ones'; ALTER VIEW big RENAME TO large;
CREATE TABLE kept AS TABLE large; INSERT INTO kept FROM large;
SELECT count(*), obj_description('large'::regclass) FROM kept;  --> 4 | Large ones
DELETE FROM large;  --! 42000 base table
DROP VIEW large;
FROM large;  --! 42P01 does not exist

-- case: a view follows roles, policies and a revoke, and is in the history
SELECT count(*) FROM big;  --> 2
-- as admin
CREATE ROLE global; GRANT ROLE global TO USER omar;
-- as omar on mine
SELECT count(*) FROM big;  --> 3
-- as olivia
CREATE OR ALTER SHARE eu (INCLUDE_PATTERN 'orders') WITH RULE m MASK COLUMNS 'amount' USING (101);
-- as omar on mine
SELECT sum(amount) FROM big;  --> 505
BEGIN; DECLARE c CURSOR FOR FROM big;
-- as olivia
REVOKE READ ON SHARE eu FROM omar;
-- as omar on mine
FETCH 1 FROM c;  --! 42501 access
ROLLBACK;
FROM big;  --! 42501 may no longer read it
FROM notes;  --> 10 | late
-- connect as omar on mine
FROM big;  --! 42501 may no longer read it
-- as olivia
CREATE TEMP TABLE seen AS FROM md_information_schema.access_history
    WHERE ts > (SELECT created_ts FROM md_information_schema.owned_shares);
SELECT DISTINCT user_name, relations FROM seen WHERE outcome = 'ok';  --> omar | {main.orders}
SELECT count(*) >= 2 FROM seen WHERE outcome = 'refused';  --> t
SELECT query_text FROM seen;  --- notes
CREATE OR ALTER SHARE eu (INCLUDE_PATTERN 'customers'); GRANT READ ON SHARE eu TO omar;
-- as omar on mine
FROM big;  --! 42P01 does not exist

-- case: a view with a star gives the columns that the share has now
ATTACH '${eu}' AS e; CREATE VIEW whole AS FROM e.orders WHERE id = 10; CREATE VIEW above AS FROM whole;
-- as olivia
CREATE OR ALTER SHARE eu WITH RULE h HIDE COLUMNS 'customer_id, order_date', RULE m MASK COLUMNS 'amount' USING ('*');
ALTER TABLE orders ADD note TEXT DEFAULT 'new';
-- as omar on mine
FROM above;  --> 10 | EU | * | new
SET dialect = postgres;
SELECT * FROM above;  --> 10 | EU | * | new
SELECT note, amount FROM whole;  --> new | *
SELECT customer_id FROM whole;  --! 42703 customer_id

-- case: the statement around a view cannot stand in for a column that is gone
CREATE TABLE prices AS SELECT 500 AS amount, 'own' AS note; CREATE VIEW beside AS SELECT n FROM prices, big;
CREATE VIEW noted AS SELECT note FROM notes WHERE id IN (SELECT n FROM big);
SELECT n FROM prices, big;  --> 10; 12
-- as olivia
CREATE OR ALTER SHARE eu WITH RULE h HIDE COLUMNS 'amount';
-- as omar on mine
ATTACH '${eu}' AS e; CREATE OR REPLACE VIEW big AS SELECT id AS n FROM e.orders WHERE customer_id = 1;
SELECT count(*) FROM prices, noted;  --> 1
ALTER TABLE notes DROP note;
SELECT count(*) FROM prices, noted;  --! 42703 note
ALTER TABLE prices ADD customer_id INT DEFAULT 1;
-- as olivia
CREATE OR ALTER SHARE eu WITH RULE h HIDE COLUMNS 'customer_id';
-- as omar on mine
FROM prices, big;  --! 42703 customer_id
FROM beside;  --! 42703 customer_id
SELECT (SELECT count(*) FROM big) FROM prices;  --! 42703 customer_id
UPDATE prices SET amount = n FROM big;  --! 42703 customer_id

-- case: a view's macros are those of its own database
CREATE MACRO next(x) AS x + 1; ATTACH '${eu}' AS e; CREATE VIEW plain AS SELECT next(max(id)) FROM e.orders;
CREATE VIEW dotted AS SELECT max(id.next()) FROM e.orders; CREATE VIEW chained AS SELECT max(id).next() FROM e.orders;
FROM plain, dotted, chained;  --> 13 | 13 | 13
CREATE DATABASE other; USE other; CREATE MACRO next(x) AS x + 100;
FROM mine.plain;  --> 13
FROM mine.dotted;  --! 0A000 with a dot
FROM mine.chained;  --! 0A000 with a dot

-- case: a share's macro cannot take the place of a function in a view
-- as olivia
CREATE MACRO upper(x) AS 'captured';
-- as omar on mine
ATTACH '${eu}' AS e; CREATE VIEW loud AS SELECT upper(max(note)) FROM big;
CREATE VIEW dotted AS SELECT max(name).upper() FROM e.customers;
FROM loud, dotted;  --> LATE | MARIA LOPEZ
USE e;
FROM mine.loud;  --! 0A000 also a macro of the share
FROM mine.dotted;  --! 0A000 also a macro of the share
CREATE VIEW mine.v AS SELECT id.doubled() FROM orders;  --! 0A000 with a dot

-- case: a view's column keeps its name, whatever its expression calls
CREATE MACRO succ(x) AS x + 1; ATTACH '${eu}' AS e;
CREATE VIEW listed (n, m) AS SELECT succ(max(id)), (SELECT count(*) FROM e.customers) FROM e.orders;
CREATE VIEW bare AS SELECT *, succ(id) FROM (SELECT max(id) AS id FROM e.orders);
CREATE VIEW above AS SELECT succ(n), (SELECT m FROM listed) FROM listed;
CREATE VIEW wide AS SELECT unnest({'a': 1, 'b': 2}) AS u, id + 1, id + 2 FROM e.orders;
CREATE VIEW wider AS SELECT unnest({'a': 1, 'b': 2}) AS u, n + 1, n + 2, * FROM listed;
-- connect as omar on mine
SELECT n, m, "succ(id)" FROM listed, bare;  --> 13 | 2 | 13
FROM above;  --: succ(n) | (SELECT m FROM listed)
FROM wide;  --: a | b | (id + 1) | (id + 2)
FROM wider;  --: a | b | (n + 1) | (n + 2) | n | m
CREATE VIEW unnested (k) AS SELECT unnest([succ(n)]) FROM listed; CREATE VIEW partly (k) AS SELECT n, succ(m) FROM listed;
ATTACH '${eu}' AS e; CREATE VIEW each_id (id) AS SELECT unnest([succ(id)]) FROM e.orders;
SELECT max(id) FROM each_id;  --> 13
SELECT unnested.k, "succ(m)" FROM unnested, partly;  --> 14 | 3
CREATE VIEW picked AS SELECT * LIKE '_', succ(n), succ(m), m + 5 FROM listed;
CREATE VIEW escaped AS SELECT * NOT LIKE 'x' ESCAPE '$', succ(n), succ(m), m + 5 FROM listed;
SELECT picked."succ(m)", escaped."succ(m)" FROM picked, escaped;  --> 3 | 3

-- case: a view can be a PIVOT, and one that could not be read is not saved
ATTACH '${eu}' AS e; CREATE VIEW 'quoted' AS SELECT 1;
CREATE VIEW wide AS PIVOT e.orders ON customer_id IN (1, 2) USING sum(amount) GROUP BY region;
CREATE VIEW long AS UNPIVOT (SELECT name, ssn FROM e.customers WHERE id = 1) ON name, ssn INTO NAME k VALUE v;
CREATE VIEW listed AS SELECT table_name FROM e.information_schema.tables, e.orders;  --! 0A000 system tables
-- connect as omar on mine
FROM wide;  --> EU | 200.50 | 300.00
FROM long;  --> name | Maria Lopez; ssn | 6789

-- case: a view never reads another share that takes the name
-- as olivia
DROP SHARE eu;
CREATE SHARE eu (ACCESS ORGANIZATION);  --= other
-- as omar on mine
ATTACH '${other}' AS e; ATTACH '${other}' AS eu;
FROM big;  --! 42501 no longer exists

-- case: a view works under other views, and in a copy of its database
CREATE SCHEMA marts; CREATE MACRO marts.twice(x) AS x * 2;
CREATE VIEW marts.total (euros) AS SELECT marts.twice(sum(amount)) FROM main.big;
CREATE TEMP VIEW passing AS FROM marts.total;
FROM passing;  --> 840.00
CREATE DATABASE other; CREATE VIEW other.top AS SELECT euros FROM mine.marts.total;
CREATE DATABASE twin FROM mine; CREATE DATABASE third; COPY FROM DATABASE mine TO third;
UPDATE twin.notes SET note = 'copied';
-- connect as omar
FROM other.top;  --> 840.00
SELECT twin.big.note, b.note FROM twin.big JOIN third.big b USING (n) WHERE n = 10;  --> copied | late
CREATE MACRO mine.listed() AS TABLE FROM mine.big;
FROM mine.listed() WHERE n IS NOT NULL;  --! 22023 not through a macro
SELECT count(*) FROM query_table('mine.big');  --! 22023 not through a macro

-- case: a view can use a share's macros and types, also from inside the share
-- connect as omar on eu
CREATE VIEW mine.people AS SELECT *, doubled(id) AS twice, 'sad'::mood AS feeling, NULL AS nothing FROM customers;
CREATE VIEW mine.secret AS FROM region_access;  --! 42P01 does not exist
CREATE VIEW mine.secret AS SELECT email FROM customers;  --! 42703 email
CREATE VIEW mine.twice (name) AS FROM customers;  --! 42701 more than once
CREATE MACRO mine.listed() AS TABLE FROM customers;  --! 0A000 cannot refer to the share
-- connect as omar on mine
FROM people;  --> 1 | Maria Lopez | 6789 | 2 | sad | NULL; 2 | Finn Weber | 7890 | 4 | sad | NULL
BEGIN; ATTACH '${eu}' AS e; CREATE OR REPLACE VIEW people AS SELECT count(*) FROM e.customers, big;
FROM people;  --> 4
ROLLBACK;
SELECT count(*) FROM people;  --> 2
CREATE OR REPLACE VIEW people AS FROM people, e.orders;
FROM people;  --! 42P17 refers to itself

-- case: a view gives nothing to the readers of its database
CREATE VIEW over_big AS FROM big;
CREATE SHARE onward (ACCESS ORGANIZATION);  --~ main.big is hidden: it reads a share with your access
CREATE SHARE secured WITH SECURE VIEW v AS (FROM over_big);  --! 42P17 it reads a share with your own access
CREATE SHARE frozen (ACCESS ORGANIZATION, UPDATE MANUAL);
-- as maria on onward
SHOW TABLES;  --> notes; over_big
FROM big;  --! 42P01 does not exist
FROM over_big;  --! 42P01 does not exist
SELECT * FROM duckdb_views();  --- amount
SELECT * FROM duckdb_columns();  --- amount
-- as maria on frozen
FROM big;  --! 42P01 does not exist

-- case: a view keeps the use of a URL for its maker, until that is rotated
-- as olivia
CREATE SHARE linked (ACCESS UNRESTRICTED, INCLUDE_PATTERN 'invoices');  --= linked
ATTACH '${linked}' AS preview (AS USER maria);
CREATE VIEW as_maria AS FROM preview.invoices;  --! 0A000 as someone else
-- as omar on mine
ATTACH '${linked}'; CREATE VIEW bills AS SELECT id FROM linked.invoices;
-- connect as omar on mine
FROM bills;  --> 20; 21
-- as olivia
ALTER SHARE linked ROTATE URL;
-- as omar on mine
FROM bills;  --! 42501 may no longer read it
