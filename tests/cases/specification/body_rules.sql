-- What a secure view's body may use, and what happens when its source changes.

-- as olivia
CREATE DATABASE acme_sales; USE acme_sales;
-- load acme_sales.sql
CREATE SHARE s (ACCESS ORGANIZATION);

-- case: a body may be any one deterministic query of the shared database
ALTER SHARE s
    ADD SECURE VIEW joined AS (SELECT name, amount FROM orders o JOIN customers c ON c.id = customer_id WHERE c.id = 2),
    ADD SECURE VIEW grouped AS (SELECT region, count(*) AS n FROM orders GROUP BY region HAVING n > 1),
    ADD SECURE VIEW regions AS (SELECT DISTINCT region FROM orders WHERE id < 14),
    ADD SECURE VIEW united AS (SELECT id FROM invoices UNION SELECT id FROM accounts),
    ADD SECURE VIEW ranked AS (SELECT id, rank() OVER (ORDER BY amount) AS place FROM orders WHERE region = 'EU'),
    ADD SECURE VIEW latest AS (SELECT id FROM orders QUALIFY row_number() OVER (PARTITION BY region ORDER BY id DESC) = 1),
    ADD SECURE VIEW with_cte AS (WITH eu AS (FROM orders WHERE region = 'EU') SELECT max(id) AS id FROM eu),
    ADD SECURE VIEW counted AS (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2) FROM n),
    ADD SECURE VIEW scalar AS (SELECT id, (SELECT count(*) FROM orders WHERE customer_id = c.id) AS n FROM customers c),
    ADD SECURE VIEW existing AS (SELECT id FROM customers c WHERE EXISTS (FROM invoices WHERE customer_id = c.id)),
    ADD SECURE VIEW sorted AS (SELECT id FROM invoices ORDER BY amount DESC),
    ADD SECURE VIEW with_macro AS (SELECT doubled(id) AS a, scaled(id, factor := 3) AS b FROM invoices),
    ADD SECURE VIEW timely AS (SELECT id FROM invoices WHERE now() > '2001-01-01' AND current_date > DATE '2001-01-01'),
    ADD SECURE VIEW tagged AS (SELECT tag FROM events, unnest(tags) t (tag) WHERE region = 'EU'),
    ADD SECURE VIEW qualified AS (SELECT id FROM acme_sales.main.invoices UNION ALL SELECT id FROM acme_sales.accounts),
    ADD SECURE VIEW listed AS (VALUES (1), (2)),
    ADD SECURE VIEW remaining AS (SELECT id FROM customers EXCEPT SELECT customer_id FROM invoices),
    ADD SECURE VIEW rolled AS (SELECT region, count(*) AS n FROM invoices GROUP BY ROLLUP (region)),
    ADD SECURE VIEW newest AS (SELECT DISTINCT ON (region) id FROM orders ORDER BY region, id DESC),
    ADD SECURE VIEW starred AS (SELECT * EXCLUDE (name, account_owner) REPLACE (arr // 1000 AS arr) FROM accounts WHERE id = 30),
    ADD SECURE VIEW nested AS (SELECT [upper(t) FOR t IN tags] AS tags, place.city, payload ->> 'n' AS n FROM events WHERE id = 41),
    ADD SECURE VIEW aliased AS (SELECT id * 2 AS big FROM invoices WHERE big > 40),
    ADD SECURE VIEW halved AS (SELECT 7 / 2 AS half -- DuckDB's meaning, whatever the reader's dialect.
    );
-- as maria on s
FROM joined;  --> Finn Weber | 300.00
FROM grouped;  --> EU | 3
FROM regions;  --> EU; US
FROM united;  --> 20; 21; 30; 31
FROM ranked WHERE id = 12;  --> 12 | 3
FROM latest;  --> 12; 13; 14
FROM with_cte;  --> 12
FROM counted;  --> 1; 2
FROM scalar;  --> 1 | 2; 2 | 1; 3 | 1; 4 | 1
FROM existing;  --> 1; 3
FROM sorted;  --> 20; 21
FROM with_macro;  --> 40 | 60; 42 | 63
FROM timely;  --> 20; 21
FROM tagged;  --> a; b; c
FROM qualified;  --> 20; 21; 30; 31
FROM listed;  --> 1; 2
FROM remaining;  --> 2; 4
FROM rolled;  --> EU | 1; US | 1; NULL | 2
FROM newest;  --> 12; 13; 14
FROM starred;  --> 30 | EU | 0
FROM nested;  --> {X} | Reno | 2
FROM aliased;  --> 42
SET dialect = 'postgres';
SELECT half, 7 / 2 FROM halved;  --> 3.5 | 3

-- case: a body that breaks a rule is refused
CREATE DATABASE other; CREATE TABLE other.t AS SELECT 1 AS id; CREATE MACRO other.m(x) AS x;
CREATE SHARE lent FROM other;  --= url
ATTACH '${url}' AS borrowed;
CREATE TEMP TABLE scratch AS SELECT 1 AS id; CREATE SEQUENCE ids;
ALTER SHARE s ADD SECURE VIEW v AS (SELECT 1; SELECT 2);  --! 42601 syntax error
ALTER SHARE s ADD SECURE VIEW v AS (DELETE FROM orders RETURNING id);
--! 42P17 Secure view "v" may not use anything but exactly one SELECT
ALTER SHARE s ADD SECURE VIEW v AS (WITH d AS (DELETE FROM orders RETURNING id) FROM d);  --! 42P17 may not use
ALTER SHARE s ADD SECURE VIEW v AS (DESCRIBE orders);  --! 42P17 may not use
ALTER SHARE s ADD SECURE VIEW v AS (FROM other.t);
--! 3D000 Secure view "v" cannot be evaluated against the shared database: Catalog "other" does not exist
--! 3D000 may not use another database
ALTER SHARE s ADD SECURE VIEW v AS (FROM other.main.t);  --! 3D000 Catalog "other" does not exist
ALTER SHARE s ADD SECURE VIEW v AS (SELECT other.main.m(id) FROM orders);  --! 3D000 Catalog "other" does not exist
ALTER SHARE s ADD SECURE VIEW v AS (SELECT other.m(id) FROM orders);  --! 3D000 Catalog "other" does not exist
ALTER SHARE s ADD SECURE VIEW v AS (FROM borrowed.main.t);  --! 3D000 Catalog "borrowed" does not exist
ALTER SHARE s ADD SECURE VIEW v AS (FROM scratch);  --! 42P01 cannot be evaluated against the shared database
ALTER SHARE s ADD SECURE VIEW v AS (FROM 'a.csv');  --! 42P01 cannot be evaluated against the shared database
ALTER SHARE s ADD SECURE VIEW v AS (FROM information_schema.tables);  --! 3D000 may not use
ALTER SHARE s ADD SECURE VIEW v AS (FROM read_csv('a.csv'));  --! 42P17 may not use the table function read_csv()
ALTER SHARE s ADD SECURE VIEW v AS (FROM range(3));  --! 42P17 may not use the table function range()
ALTER SHARE s ADD SECURE VIEW v AS (FROM duckdb_tables());  --! 42P17 may not use the table function duckdb_tables()
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders_over(1));  --! 42P17 may not use the table macro orders_over()
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders WHERE id = $1);  --! 42P17 may not use parameters
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders WHERE id = ?);  --! 42P17 may not use parameters
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders WHERE random() < 0.5);  --! 42P17 may not use the volatile function random()
ALTER SHARE s ADD SECURE VIEW v AS (SELECT uuid() AS id);  --! 42P17 may not use the volatile function uuid()
ALTER SHARE s ADD SECURE VIEW v AS (SELECT nextval('ids') AS id);  --! 42P17 may not use
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders USING SAMPLE 2);  --! 42P17 may not use SAMPLE
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders TABLESAMPLE 10%);  --! 42P17 may not use SAMPLE
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders LIMIT 2);  --! 42P17 may not use LIMIT
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders LIMIT 10%);  --! 42P17 may not use LIMIT
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders FETCH FIRST 2 ROWS ONLY);  --! 42P17 may not use LIMIT
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders WHERE id IN (SELECT id FROM orders LIMIT 1));  --! 42P17 may not use LIMIT
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders OFFSET 2);  --! 42P17 may not use OFFSET
ALTER SHARE s ADD SECURE VIEW v AS (SELECT current_setting('TimeZone'));  --! 42P17 may not use current_setting
ALTER SHARE s ADD SECURE VIEW v AS (SELECT getvariable('x'));  --! 42P17 may not use getvariable
ALTER SHARE s ADD SECURE VIEW v AS (SELECT current_database());  --! 42P17 may not use current_database
ALTER SHARE s ADD SECURE VIEW v AS (SELECT current_schema());  --! 42P17 may not use current_schema
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders WHERE region = current_role);  --! 42P17 may not use current_role
ALTER SHARE s ADD SECURE VIEW v AS (FROM orders WHERE pg_has_role('hr', 'member'));  --! 42P17 may not use pg_has_role
ALTER SHARE s ADD SECURE VIEW v AS (SELECT current_role());  --! 42P17 may not use current_role
ALTER SHARE s ADD SECURE VIEW v AS (SELECT current_schema);  --! 42P17 may not use current_schema
ALTER SHARE s ADD SECURE VIEW v AS (SELECT pg_catalog.current_setting('x'));  --! 42P17 may not use current_setting
SHOW SECURE VIEWS ON SHARE s;  --> (none)
SELECT count(*) FROM orders;  --> 5

-- case: the rules hold inside the macros and views that a body uses
CREATE DATABASE other; CREATE TABLE other.t AS SELECT 1 AS id;
CREATE MACRO noisy(x) AS x + random(); CREATE MACRO wrapped(x) AS noisy(x); CREATE MACRO setting() AS getvariable('x');
CREATE MACRO role() AS current_role; CREATE MACRO first_id() AS (SELECT id FROM orders LIMIT 1);
CREATE MACRO series() AS (SELECT count(*) FROM range(3)); CREATE MACRO abroad() AS (SELECT id FROM other.main.t);
CREATE VIEW limited AS FROM orders LIMIT 1; CREATE VIEW above AS FROM limited; CREATE VIEW sampled AS FROM orders USING SAMPLE 1;
CREATE VIEW ranged AS FROM range(3); CREATE VIEW big AS FROM orders_over(1); CREATE VIEW noise AS SELECT wrapped(1) AS n;
CREATE VIEW zone AS SELECT current_setting('TimeZone') AS z; CREATE VIEW foreign_rows AS FROM other.main.t;
ALTER SHARE s ADD SECURE VIEW v AS (SELECT wrapped(id) FROM orders);  --! 42P17 may not use the volatile function random()
ALTER SHARE s ADD SECURE VIEW v AS (SELECT id.noisy() FROM orders);  --! 42P17 may not use the volatile function random()
ALTER SHARE s ADD SECURE VIEW v AS (SELECT setting());  --! 42P17 may not use getvariable
ALTER SHARE s ADD SECURE VIEW v AS (SELECT role());  --! 42P17 may not use current_role
ALTER SHARE s ADD SECURE VIEW v AS (SELECT first_id());  --! 42P17 may not use LIMIT
ALTER SHARE s ADD SECURE VIEW v AS (SELECT series());  --! 42P17 may not use the table function range()
ALTER SHARE s ADD SECURE VIEW v AS (SELECT abroad());  --! 3D000 may not use another database
ALTER SHARE s ADD SECURE VIEW v AS (FROM above);  --! 42P17 may not use LIMIT
ALTER SHARE s ADD SECURE VIEW v AS (FROM sampled);  --! 42P17 may not use SAMPLE
ALTER SHARE s ADD SECURE VIEW v AS (FROM ranged);  --! 42P17 may not use the table function range()
ALTER SHARE s ADD SECURE VIEW v AS (FROM big);  --! 42P17 may not use the table macro orders_over()
ALTER SHARE s ADD SECURE VIEW v AS (FROM noise);  --! 42P17 may not use the volatile function random()
ALTER SHARE s ADD SECURE VIEW v AS (FROM zone);  --! 42P17 may not use current_setting
ALTER SHARE s ADD SECURE VIEW v AS (FROM foreign_rows);  --! 3D000 may not use another database

-- case: one macro in a hidden schema masks several tables, and editing it edits the policy
-- as admin
CREATE ROLE hr; GRANT ROLE hr TO USER finn;
-- as olivia
CREATE DATABASE acme_hr;
CREATE TABLE acme_hr.employees AS SELECT 1 AS id, 'Eve' AS name, '123-45-6789' AS ssn, 'eve@acme.com' AS email;
CREATE TABLE acme_hr.contractors AS SELECT 2 AS id, 'Cal' AS name, '234-56-7890' AS ssn, 'cal@temp.io' AS email;
CREATE SCHEMA acme_hr.policy;
CREATE MACRO acme_hr.policy.mask_ssn(x) AS 'XXX-XX-' || right(x, 4);
CREATE MACRO acme_hr.policy.mask_email(e) AS left(e, 1) || '***@' || split_part(e, '@', 2);
CREATE SHARE people_share FROM acme_hr (
    INCLUDE_PATTERN 'main.*',
    ACCESS RESTRICTED
)
WITH
    SECURE VIEW REPLACES employees AS (
        SELECT id, name, policy.mask_ssn(ssn) AS ssn, policy.mask_email(email) AS email
        FROM employees
    ),
    SECURE VIEW REPLACES contractors AS (
        SELECT id, name, policy.mask_ssn(ssn) AS ssn, policy.mask_email(email) AS email
        FROM contractors
    );
GRANT READ ON SHARE people_share TO maria, finn;
-- as finn on people_share
FROM employees UNION ALL FROM contractors;  --> 1 | Eve | XXX-XX-6789 | e***@acme.com; 2 | Cal | XXX-XX-7890 | c***@temp.io
SELECT policy.mask_ssn('1');  --! 42883 does not exist
SELECT function_name FROM duckdb_functions() WHERE database_name = 'people_share';  --> (none)
-- as olivia
CREATE OR REPLACE MACRO acme_hr.policy.mask_ssn(x) AS
    CASE WHEN is_role_in_session('hr') THEN x ELSE 'XXX-XX-' || right(x, 4) END;
-- as finn on people_share
SELECT ssn FROM employees UNION ALL SELECT ssn FROM contractors;  --> 123-45-6789; 234-56-7890
-- as maria on people_share
SELECT ssn FROM employees UNION ALL SELECT ssn FROM contractors;  --> XXX-XX-6789; XXX-XX-7890
-- as olivia
CREATE OR REPLACE MACRO acme_hr.policy.mask_ssn(x) AS coalesce(getvariable('mask'), x);
-- as maria on people_share
FROM employees;  --! 55000 Secure view "employees" can no longer be evaluated against the shared database
--- getvariable
SELECT id FROM contractors;  --! 55000 can no longer be evaluated
-- as olivia
DROP MACRO acme_hr.policy.mask_ssn;
-- as maria on people_share
FROM employees;  --! 55000 can no longer be evaluated
--- mask_ssn
-- as olivia
-- An edit counts from its commit.
BEGIN; CREATE MACRO acme_hr.policy.mask_ssn(x) AS '***';
-- as maria on people_share
FROM employees;  --! 55000 can no longer be evaluated
-- as olivia
COMMIT;
-- as maria on people_share
SELECT ssn FROM employees;  --> ***

-- case: a broken secure view fails closed and alone, and heals
ALTER SHARE s
    ADD SECURE VIEW REPLACES invoices AS (SELECT id, due_date FROM invoices WHERE region = 'EU'),
    ADD SECURE VIEW REPLACES accounts AS (SELECT * FROM accounts WHERE region = 'EU');
CREATE VIEW invoice_ids AS SELECT id FROM invoices;
ALTER TABLE invoices DROP COLUMN due_date;
-- as maria on s
SELECT id FROM invoices;  --! 55000 must be updated by the share owner
--- due_date
FROM invoice_ids;  --! 55000 can no longer be evaluated
SELECT id FROM accounts;  --> 30
SELECT count(*) FROM information_schema.tables WHERE table_name = 'invoices';  --> 1
-- as olivia
-- The broken one does not stand in the way of other edits.
ALTER SHARE s ADD SECURE VIEW one AS (SELECT 1 AS n);
ALTER TABLE invoices ADD COLUMN due_date DATE;
-- as maria on s
FROM invoices;  --> 20 | NULL
-- as olivia
ALTER TABLE invoices RENAME region TO area;
-- as maria on s
FROM invoices;  --! 55000 can no longer be evaluated
-- as olivia
ALTER SHARE s ADD OR REPLACE SECURE VIEW REPLACES invoices AS (SELECT id FROM invoices WHERE area = 'EU');
-- A star stands for the columns of the day that it was saved.
ALTER TABLE accounts ADD COLUMN secret INT DEFAULT 7;
-- as maria on s
FROM invoices;  --> 20
FROM accounts;  --: id | name | region | account_owner | arr

-- case: no raw table ever turns up under a secure view's name
ALTER SHARE s
    ADD SECURE VIEW REPLACES invoices AS (SELECT id FROM invoices WHERE region = 'EU'),
    ADD SECURE VIEW eu_accounts AS (SELECT id FROM accounts WHERE region = 'EU');
ALTER SHARE s SET INCLUDE_PATTERN 'invoices';
ALTER TABLE invoices RENAME TO old_invoices;
-- as maria on s
FROM invoices;  --! 55000 can no longer be evaluated
FROM old_invoices;  --! 42P01 does not exist
-- as olivia
CREATE VIEW INVOICES AS FROM old_invoices;
-- as maria on s
FROM invoices;  --> 20
-- as olivia
DROP VIEW invoices; CREATE TABLE invoices AS SELECT 'raw' AS other;
-- as maria on s
FROM invoices;  --! 55000 can no longer be evaluated
-- as olivia
DROP TABLE invoices; ALTER TABLE old_invoices RENAME TO invoices; CREATE TABLE eu_accounts AS FROM accounts;
ALTER SHARE s RESET INCLUDE_PATTERN;
-- as maria on s
FROM invoices;  --> 20
FROM eu_accounts;  --> 30

-- case: a frozen share takes a new secure view at once, but not a new mapping table
CREATE SHARE frozen (ACCESS ORGANIZATION, UPDATE MANUAL);
CREATE TABLE allowed AS SELECT 'US' AS region;
ALTER SHARE frozen
    ADD SECURE VIEW REPLACES invoices AS (SELECT id FROM invoices WHERE region = 'EU'),
    ADD SECURE VIEW REPLACES orders AS (SELECT id FROM orders WHERE region IN (FROM allowed));
-- as maria on frozen
FROM invoices;  --> 20
FROM orders;  --! 55000 can no longer be evaluated
-- as olivia
UPDATE SHARE frozen;
-- as maria on frozen
FROM orders;  --> 13
