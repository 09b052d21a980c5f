-- Include patterns: which tables and views a share has.

-- as olivia
CREATE DATABASE sales; USE sales;
CREATE SCHEMA reporting; CREATE SCHEMA finance; CREATE SCHEMA staging;
CREATE TABLE orders AS SELECT 1 AS id; CREATE TABLE customers AS SELECT 2 AS id;
CREATE TABLE reporting.orders AS SELECT 3 AS id; CREATE TABLE reporting.fact_sales AS SELECT 4 AS id;
CREATE VIEW reporting.fact_view AS SELECT 5 AS id; CREATE TABLE finance.salaries AS SELECT 90000 AS pay;
CREATE SHARE s (ACCESS ORGANIZATION);
-- as maria on s
PREPARE visible AS SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_catalog = 's';
PREPARE schemas AS SELECT schema_name FROM duckdb_schemas() WHERE database_name = 's';
-- as olivia
PREPARE stored AS SELECT include_pattern FROM md_information_schema.owned_shares WHERE name = 's';

-- case: no pattern shares everything, an empty one nothing, and a list what it matches
EXECUTE stored;  --> NULL
-- as maria on s
EXECUTE visible;
--> main.orders; main.customers; finance.salaries; reporting.orders; reporting.fact_sales; reporting.fact_view
EXECUTE schemas;  --> main; reporting; finance; staging
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN '';
EXECUTE stored;  --> {}
-- as maria on s
EXECUTE visible;  --> (none)
EXECUTE schemas;  --> main
USE s.main;
SELECT current_schema();  --> main
FROM orders;  --! 42P01 Table with name orders does not exist
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'reporting.*, , finance.salaries,';
EXECUTE stored;  --> {reporting.*,finance.salaries}
LIST SHARES;  --> s | * | sales | * | ORGANIZATION | DISCOVERABLE | AUTOMATIC | * | * | {reporting.*,finance.salaries}
SELECT name, include_pattern FROM MD_INFORMATION_SCHEMA.OWNED_SHARES;  --> s | {reporting.*,finance.salaries}
-- as maria on s
EXECUTE visible;  --> finance.salaries; reporting.orders; reporting.fact_sales; reporting.fact_view
-- as olivia
ALTER SHARE s RESET INCLUDE_PATTERN;
EXECUTE stored;  --> NULL
-- as maria on s
FROM orders;  --> 1

-- case: a star matches within one segment, in any letter case, and no dot means main
ALTER SHARE s SET INCLUDE_PATTERN 'reporting.*';
-- as maria on s
EXECUTE visible;  --> reporting.orders; reporting.fact_sales; reporting.fact_view
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'main.orders';
-- as maria on s
EXECUTE visible;  --> main.orders
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'orders';
-- as maria on s
EXECUTE visible;  --> main.orders
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN '*.orders';
-- as maria on s
EXECUTE visible;  --> main.orders; reporting.orders
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'reporting.fact_*';
-- as maria on s
EXECUTE visible;  --> reporting.fact_sales; reporting.fact_view
FROM reporting.fact_view;  --> 5
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN '*';
-- as maria on s
EXECUTE visible;  --> main.orders; main.customers
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN '*.*';
-- as maria on s
EXECUTE visible;
--> main.orders; main.customers; finance.salaries; reporting.orders; reporting.fact_sales; reporting.fact_view
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'REPORTING.Fact_S*, "FINANCE"."Salaries"';
-- as maria on s
EXECUTE visible;  --> reporting.fact_sales; finance.salaries
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'rep*orders';  --! 42P01 matches no table or view

-- case: quotes make dots, stars, commas and spaces literal, and nothing else is special
CREATE SCHEMA weird; CREATE SCHEMA hello; CREATE SCHEMA "reporting*ten"; CREATE SCHEMA reporting_often;
CREATE TABLE weird."a?b" (i INT); CREATE TABLE weird.a_b (i INT); CREATE TABLE weird.axb (i INT);
CREATE TABLE weird."[x]" (i INT); CREATE TABLE weird.x (i INT); CREATE TABLE weird."c\d" (i INT);
CREATE TABLE "hello.world" AS SELECT 'dotted'; CREATE TABLE hello.world (i INT);
CREATE TABLE reporting."hello.world" (i INT); CREATE TABLE "reporting*ten"."hello.world" AS SELECT 'starred';
CREATE TABLE reporting_often."hello.world" (i INT);
CREATE TABLE reporting." q1 sales " AS SELECT 'spaced'; CREATE TABLE reporting."q1 sales" (i INT);
CREATE TABLE "a,b" (i INT); CREATE TABLE "say ""hi""" AS SELECT 'quoted'; CREATE TABLE "*" (i INT);
ALTER SHARE s SET INCLUDE_PATTERN 'weird.a?b, weird.a_b, weird.[x], weird.c\d';
-- as maria on s
EXECUTE visible;  --> weird.a?b; weird.a_b; weird.[x]; weird.c\d
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN '"hello.world", "a,b", "say ""hi""", "*"';
-- as maria on s
EXECUTE visible;  --> main.hello.world; main.a,b; main.say "hi"; main.*
FROM "hello.world", "say ""hi""";  --> dotted | quoted
FROM hello.world;  --! 42P01 does not exist
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'reporting."hello.world"';
-- as maria on s
EXECUTE visible;  --> reporting.hello.world
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'reporting." q1 sales ", "reporting*ten"."hello.world"';
-- as maria on s
EXECUTE visible;  --> reporting. q1 sales ; reporting*ten.hello.world
FROM reporting." q1 sales ", "reporting*ten"."hello.world";  --> spaced | starred

-- case: a list with one bad pattern is refused whole
ALTER SHARE s SET INCLUDE_PATTERN 'orders';
ALTER SHARE s SET INCLUDE_PATTERN 'customers, oders';  --! 42P01 'oders' matches no table or view
ALTER SHARE s SET INCLUDE_PATTERN 'salaries';  --! 42P01 matches no table or view
ALTER SHARE s SET INCLUDE_PATTERN 'customers, nowhere.*';  --! 3F000 schema that does not exist
ALTER SHARE s SET INCLUDE_PATTERN 'stag*.*';  --! 42P01 matches no table or view
ALTER SHARE s SET INCLUDE_PATTERN ' , ';  --! 22023 must contain at least one pattern
ALTER SHARE s SET INCLUDE_PATTERN ' ';  --! 22023 must contain at least one pattern
ALTER SHARE s SET INCLUDE_PATTERN '"orders';  --! 22023 unterminated quote
ALTER SHARE s SET INCLUDE_PATTERN 'sales.main.orders';  --! 22023 at most two segments
ALTER SHARE s SET INCLUDE_PATTERN '"ord"ers';  --! 22023 text after a closing quote
CREATE SHARE other (INCLUDE_PATTERN 'orders, oders');  --! 42P01 matches no table or view
CREATE SHARE other (INCLUDE_PATTERN 'nowhere.*');  --! 3F000 schema that does not exist
CREATE OR REPLACE SHARE s (INCLUDE_PATTERN 'oders');  --! 42P01 matches no table or view
SELECT name, include_pattern FROM md_information_schema.owned_shares;  --> s | {orders}
-- These need no table.
ALTER SHARE s SET INCLUDE_PATTERN 'staging.*';
CREATE DATABASE blank;
CREATE SHARE everything FROM blank (INCLUDE_PATTERN '*.*');
CREATE SHARE nothing FROM blank (INCLUDE_PATTERN '');
CREATE SHARE bare FROM blank (INCLUDE_PATTERN '*');
CREATE SHARE some_orders FROM blank (INCLUDE_PATTERN '*.orders');  --! 42P01 matches no table or view
CREATE TABLE staging.raw (i INT);
ALTER SHARE s SET INCLUDE_PATTERN 'stag*.*';
-- Only the owner sets a pattern.
-- as omar
ALTER SHARE s SET INCLUDE_PATTERN '*.*';  --! 42704 No share named "s" is owned by current user
-- as admin
ALTER SHARE s RESET INCLUDE_PATTERN;  --! 42704 No share named "s" is owned by current user

-- case: a pattern is checked once, and follows the tables that come and go
ALTER SHARE s SET INCLUDE_PATTERN 'reporting.fact_*, customers, staging.*, *.later*, *.orders';  --! 42P01 *.later*
ALTER SHARE s SET INCLUDE_PATTERN 'reporting.fact_*, customers, staging.*, *.orders';
-- as maria on s
EXECUTE schemas;  --> main; reporting; staging
-- as olivia
DROP TABLE customers; DROP TABLE reporting.orders; ALTER TABLE reporting.fact_sales RENAME TO old_sales;
CREATE TABLE reporting.fact_new AS SELECT 6; CREATE TABLE staging.raw AS SELECT 7; CREATE TABLE finance.orders AS SELECT 8;
CREATE TABLE unlisted (i INT);
-- as maria on s
EXECUTE visible;  --> main.orders; reporting.fact_view; reporting.fact_new; staging.raw; finance.orders
EXECUTE schemas;  --> main; reporting; staging; finance
FROM reporting.fact_new, staging.raw, finance.orders;  --> 6 | 7 | 8
FROM customers;  --! 42P01 does not exist
FROM reporting.old_sales;  --! 42P01 does not exist
-- as olivia
-- Another edit of the share does not check the pattern again.
ALTER SHARE s ADD SECURE VIEW one AS (SELECT 1 AS n);
CREATE TABLE customers AS SELECT 9; DROP TABLE finance.orders;
-- as maria on s
FROM customers;  --> 9
EXECUTE schemas;  --> main; reporting; staging
USE s.finance;  --! 3F000 schema "finance" does not exist
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN '*.*';
CREATE SCHEMA brand_new;
-- as maria on s
EXECUTE schemas;  --> main; reporting; staging; finance; brand_new

-- case: a pattern is checked against the live database, even for a frozen share
CREATE SHARE frozen (ACCESS ORGANIZATION, UPDATE MANUAL, INCLUDE_PATTERN 'customers');
DROP TABLE customers; CREATE TABLE newer AS SELECT 6;
-- as maria on frozen
FROM customers;  --> 2
-- as olivia
ALTER SHARE frozen SET INCLUDE_PATTERN 'customers';  --! 42P01 matches no table or view
ALTER SHARE frozen SET INCLUDE_PATTERN 'newer, orders';
-- as maria on frozen
SHOW TABLES;  --> orders
-- as olivia
UPDATE SHARE frozen;
-- as maria on frozen
SHOW TABLES;  --> newer; orders

-- case: a foreign key to a hidden table is stripped
CREATE TABLE secret_parents (id INT PRIMARY KEY); CREATE TABLE parents (id INT PRIMARY KEY);
CREATE TABLE children (id INT PRIMARY KEY, a INT REFERENCES secret_parents (id), b INT REFERENCES parents (id));
CREATE TABLE secret_children (id INT REFERENCES parents (id));
ALTER SHARE s SET INCLUDE_PATTERN 'parents, children';
-- as maria on s
SELECT table_name, referenced_table FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY';
--> children | parents
SELECT confrelid::regclass::text FROM pg_constraint WHERE contype = 'f';  --> parents
SELECT count(*) FROM information_schema.referential_constraints;  --> 1
FROM duckdb_tables();  --- secret
FROM duckdb_constraints();  --- secret
FROM information_schema.table_constraints;  --- secret
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint;  --- secret

-- case: macros, sequences and types go with their schema
CREATE MACRO twice(x) AS x * 2; CREATE SEQUENCE ids; CREATE TYPE mood AS ENUM ('sad', 'happy');
CREATE MACRO finance.taxed(x) AS x * 3; CREATE SEQUENCE finance.payslips; CREATE TYPE finance.band AS ENUM ('low', 'top');
ALTER SHARE s SET INCLUDE_PATTERN '';
-- as maria on s
SELECT twice(2), 'happy'::mood;  --> 4 | happy
SELECT sequence_name FROM duckdb_sequences();  --> ids
SELECT function_name FROM duckdb_functions() WHERE database_name = 's';  --> twice
SELECT type_name FROM duckdb_types() WHERE database_name = 's' AND NOT internal;  --> mood
SELECT finance.taxed(1);  --! 42883 does not exist
SELECT 'top'::finance.band;  --! 42704 does not exist
SELECT nextval('ids');  --! 42501 permission denied
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN 'finance.salaries';
-- as maria on s
SELECT finance.taxed(1), 'top'::finance.band;  --> 3 | top
SELECT sequence_name FROM duckdb_sequences();  --> ids; payslips
-- as omar on s
SELECT nextval('s.main.ids');  --! 42501 permission denied
-- as olivia
SELECT nextval('ids');  --> 1

-- case: a view or a macro over a hidden table shows its text and fails
CREATE VIEW payroll AS SELECT pay FROM finance.salaries;
CREATE MACRO top_pay() AS (SELECT max(pay) FROM finance.salaries);
CREATE MACRO all_pay() AS TABLE FROM sales.finance.salaries;
ALTER SHARE s SET INCLUDE_PATTERN '*';
-- as maria on s
SELECT view_name FROM duckdb_views() WHERE sql LIKE '%finance.salaries%';  --> payroll
SELECT function_name FROM duckdb_functions() WHERE macro_definition LIKE '%finance.salaries%';  --> top_pay; all_pay
FROM payroll;  --! 42P01 Table with name salaries does not exist
SELECT top_pay();  --! 42P01 Table with name salaries does not exist
FROM all_pay();  --! 42P01 Table with name salaries does not exist
FROM finance.salarie;  --! 42P01 Table with name salarie does not exist
--- salaries
FROM customer;  --! 42P01 Did you mean "customers"?
-- as olivia
ALTER SHARE s RESET INCLUDE_PATTERN;
-- as maria on s
SELECT *, top_pay() FROM payroll, all_pay();  --> 90000 | 90000 | 90000

-- case: two audiences get their own tables, and the owner can check each
-- as admin
CREATE ROLE finance; GRANT ROLE finance TO USER finn;
-- as olivia
CREATE SHARE sales_share FROM sales (
    INCLUDE_PATTERN 'reporting.*, main.orders',
    ACCESS RESTRICTED,
    UPDATE AUTOMATIC
);  --= url
GRANT READ ON SHARE sales_share TO ROLE finance;
ATTACH '${url}' AS sales_check;
SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'sales_check' ORDER BY ALL;
--> main | orders; reporting | fact_sales; reporting | orders
FROM sales_check.customers;  --! 42P01 does not exist
FROM sales.customers;  --> 2
-- as finn on sales_share
SHOW TABLES;  --> orders
-- as maria on s
SHOW TABLES;  --> customers; orders
-- as olivia
ALTER SHARE sales_share SET INCLUDE_PATTERN 'reporting.*';
FROM sales_check.orders;  --! 42P01 does not exist
SELECT url FROM md_information_schema.owned_shares WHERE name = 'sales_share';  --> ${url}
-- as finn on sales_share
SHOW TABLES;  --> (none)
-- The pattern is the owner's secret.
DESCRIBE SHARE '${url}';  --- reporting
FROM md_information_schema.shared_with_me;  --- reporting
FROM md_information_schema.owned_shares;  --> (none)
