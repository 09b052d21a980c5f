-- as olivia
CREATE DATABASE acme_sales; USE acme_sales;
-- load acme_sales.sql
COMMENT ON TABLE customers IS 'Who buys'; COMMENT ON COLUMN customers.name IS 'As printed';
COMMENT ON COLUMN customers.region IS 'Where they are. #area See #12'; COMMENT ON COLUMN customers.email IS 'private';
COMMENT ON COLUMN customers.ssn IS 'private #secret'; COMMENT ON TABLE orders IS 'private';
COMMENT ON COLUMN orders.amount IS 'In euros'; COMMENT ON TABLE region_access IS 'private';
COMMENT ON COLUMN region_access.member IS 'private'; COMMENT ON COLUMN region_access.region IS 'private';

-- case: a ruled table has its comments, less masked ones and tags
CREATE SHARE s (ACCESS ORGANIZATION) WITH RULE r FILTER TAG 'AREA' USING (value = 'EU'), RULE h HIDE TAG 'secret',
    RULE m MASK COLUMNS 'email' USING ('***');  --= s
-- as maria on s
SELECT column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL;  --> name | As printed; region | Where they are. See #12
SELECT table_name, comment FROM duckdb_tables();  --> customers | Who buys
SELECT obj_description('customers'::regclass), col_description('customers'::regclass, 2);  --> Who buys | As printed
SELECT description FROM pg_description;  --> Who buys; As printed; Where they are. See #12
-- as olivia
COMMENT ON COLUMN customers.region IS '#area'; COMMENT ON TABLE customers IS NULL;
-- as maria on s
SELECT description FROM pg_description;  --> As printed
-- as olivia
COMMENT ON TABLE customers IS 'Some are #secret';
-- as maria on s
SELECT obj_description('customers'::regclass), count(*) FROM customers;  --> Some are #secret | 2

-- case: a view that rules restrict has its own comments
COMMENT ON VIEW orders_summary IS 'In brief'; COMMENT ON COLUMN orders_summary.id IS 'Its number';
COMMENT ON COLUMN orders_summary.amount IS 'private'; COMMENT ON COLUMN orders_summary.region IS '#zone Where';
CREATE SHARE s (INCLUDE_PATTERN 'orders*', ACCESS ORGANIZATION) WITH RULE o OPEN TABLES 'orders',
    RULE m MASK COLUMNS 'orders_summary.amount' USING (0), RULE f FILTER TAG 'zone' USING (value = 'EU');
-- as maria on s
SELECT description FROM pg_description WHERE objoid = 'orders_summary'::regclass;  --> In brief; Its number; Where

-- case: a secure view has the comments of what it passes on
CREATE SHARE s (INCLUDE_PATTERN '', ACCESS ORGANIZATION, UPDATE MANUAL) WITH
    SECURE VIEW REPLACES customers AS (
        SELECT c.id, c.name AS who, right(ssn, 4) AS ssn, a.member, a.region
        FROM customers c JOIN region_access a ON a.region = c.region WHERE member = current_email()),
    SECURE VIEW big AS (SELECT id, amount FROM orders WHERE amount > 100);  --= s
COMMENT ON COLUMN customers.name IS 'Later';
-- as maria on s
SELECT table_name, comment FROM duckdb_tables();  --> big | NULL; customers | Who buys
SELECT table_name, column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL;
--> big | amount | In euros; customers | who | As printed
SELECT col_description(table_name::regclass, ordinal_position) FROM information_schema.columns WHERE table_name = 'big';
--> NULL; In euros
-- as olivia
UPDATE SHARE s;
-- as omar
ATTACH '${s}' AS s; CREATE DATABASE mine; COPY FROM DATABASE s TO mine; DETACH s;
SELECT comment FROM duckdb_columns() WHERE comment IS NOT NULL;  --> In euros; Later
SELECT comment FROM duckdb_tables();  --> NULL; Who buys

-- case: a secure view gets nothing from a namesake, and no tag
CREATE SHARE s (INCLUDE_PATTERN '', ACCESS ORGANIZATION) WITH
    SECURE VIEW places AS (SELECT DISTINCT region FROM customers), RULE h HIDE TAG 'area';
CREATE TABLE places (region TEXT); COMMENT ON TABLE places IS 'private'; COMMENT ON COLUMN places.region IS 'private';
-- as maria on s
SELECT description FROM pg_description;  --> Where they are. See #12
