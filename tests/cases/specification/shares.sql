-- Making shares, who may connect to them, and how they are listed.

-- as olivia
CREATE DATABASE sales; USE sales; CREATE TABLE t AS SELECT 'olivia' AS whose;

-- case: a share is made with defaults, listed, granted, replaced and dropped
CREATE SHARE;  --= url
SELECT '${url}' LIKE 'md:_share/sales/_%';  --> t
LIST SHARES;  --> sales | ${url} | sales | * | RESTRICTED | DISCOVERABLE | AUTOMATIC | * | [] | NULL
--: name | url | source_db_name | source_db_uuid | access | visibility | update | created_ts | grants | include_pattern
FROM md_information_schema.owned_shares;  --> sales | ${url} | sales | * | RESTRICTED | DISCOVERABLE | AUTOMATIC | * | [] | NULL
--: name | url | source_db_name | source_db_uuid | access | visibility | update | created_ts | grants | include_pattern
DESCRIBE SHARE sales;  --> sales | ${url} | sales | * | RESTRICTED | DISCOVERABLE | AUTOMATIC | *
--: name | url | source_db_name | source_db_uuid | access | visibility | update | created_ts
CREATE SHARE Sales;  --! 42710 already exists
CREATE SHARE IF NOT EXISTS sales (ACCESS ORGANIZATION);  --> ${url}
--~ already exists, skipping
CREATE SHARE other FROM nope;  --! 3D000 database "nope" does not exist
GRANT READ ON SHARE sales TO gus, nobody;  --! 42704 user "nobody" does not exist
GRANT READ ON SHARE sales TO maria, USER finn, ROLE builder;
SHOW GRANTS ON SHARE sales;  --: share_owner | grantee_name | grantee_type | privilege | granted_at
--> olivia | maria | user | READ | *; olivia | finn | user | READ | *; olivia | builder | role | READ | *
REVOKE READ ON SHARE sales FROM USER finn, ROLE builder;
SELECT unnest(grants).grantee_name FROM md_information_schema.owned_shares;  --> maria
-- as maria
FROM md_information_schema.shared_with_me;  --> sales | ${url} | olivia | DISCOVERABLE | * | * | AUTOMATIC | RESTRICTED
--: name | url | owner | visibility | created_ts | updated_ts | update | access
DESCRIBE SHARE '${url}';  --> sales | ${url} | * | * | RESTRICTED | DISCOVERABLE | AUTOMATIC | *
LIST SHARES;  --> (none)
SHOW GRANTS ON SHARE sales;  --! 42704 is owned by current user
GRANT READ ON SHARE sales TO finn;  --! 42704 is owned by current user
-- No role gives access to data.
-- as admin
FROM md_information_schema.shared_with_me;  --> (none)
ATTACH '${url}';  --! 3D000 does not exist
DESCRIBE SHARE '${url}';  --! 3D000 does not exist
FROM sales.main.t;  --! 42P01 does not exist
GRANT READ ON SHARE sales TO admin;  --! 42704 is owned by current user
DROP SHARE sales;  --! 42704 is owned by current user
DROP DATABASE sales CASCADE;  --! 3D000 does not exist
-- connect as admin on sales
--! FATAL database "sales" does not exist
-- as olivia
CREATE OR REPLACE SHARE sales;  --- ${url}
SHOW GRANTS ON SHARE sales;  --> (none)
DROP DATABASE sales;  --! 2BP01 "sales"
DROP SHARE sales;
DROP SHARE sales;  --! 42704 No share named "sales" is owned by current user
DROP SHARE IF EXISTS sales;  --~ does not exist, skipping
CREATE SHARE again;
DROP DATABASE sales CASCADE;
LIST SHARES;  --> (none)

-- case: access says who may read, and visibility only who sees it listed
CREATE SHARE restricted (VISIBILITY HIDDEN);  --= restricted
CREATE SHARE organization (ACCESS ORGANIZATION);  --= organization
CREATE SHARE quiet (ACCESS ORGANIZATION, VISIBILITY HIDDEN);
CREATE SHARE unrestricted (ACCESS UNRESTRICTED);  --= unrestricted
GRANT READ ON SHARE restricted TO maria;
SELECT visibility FROM md_information_schema.owned_shares WHERE access = 'UNRESTRICTED';  --> HIDDEN
CREATE SHARE loud (ACCESS UNRESTRICTED, VISIBILITY DISCOVERABLE);  --! 22023 always HIDDEN
-- as maria on restricted
SELECT name FROM md_information_schema.shared_with_me;  --> organization
SELECT datname FROM pg_database;  --- quiet
--- unrestricted
-- as finn on quiet
FROM t;  --> olivia
ATTACH '${restricted}';  --! 3D000 does not exist
-- connect as finn on ${restricted}
--! FATAL does not exist
-- connect as finn on unrestricted
--! FATAL database "unrestricted" does not exist
-- as gus on ${unrestricted}
FROM t;  --> olivia
FROM md_information_schema.shared_with_me;  --> (none)
ATTACH '${organization}';  --! 3D000 does not exist
-- connect as gus on organization
--! FATAL database "organization" does not exist

-- case: a database name is one's own database, then a share, then none
CREATE SHARE sales (ACCESS ORGANIZATION);  --= url
SELECT 'md:_share/any_name/' || split_part('${url}', '/', 3);  --= renamed
-- as maria on sales
SELECT current_database(), current_schema(), whose FROM t;  --> sales | main | olivia
-- as maria on ${renamed}
FROM t;  --> olivia
-- as omar
CREATE DATABASE sales; CREATE TABLE sales.t AS SELECT 'omar' AS whose;
-- as omar on sales
FROM t;  --> omar
CREATE SHARE sales (ACCESS ORGANIZATION); CREATE SHARE maria (ACCESS ORGANIZATION);
-- connect as maria on sales
--! FATAL connect to "olivia.sales" or "omar.sales"
-- as maria on omar.sales
FROM t;  --> omar
-- as maria on ${url}
FROM t;  --> olivia
-- as maria on maria
FROM t;  --> omar
-- A share that is asked for covers one's own database of that name, until it is detached.
-- as omar on olivia.sales
FROM sales.t;  --> olivia
DETACH sales;
FROM sales.t;  --> omar
-- as finn on finn
SHOW DATABASES;  --> (none)
-- as finn on md:
SELECT 1;  --> 1
-- connect as finn on sales with wrong-secret
--! FATAL password authentication failed for user "finn"
-- connect as nobody on sales
--! FATAL password authentication failed for user "nobody"

-- case: columns are named as in PostgreSQL, and the dialect is DuckDB's unless it is set
CREATE SHARE s (ACCESS ORGANIZATION);
SELECT count(*), 1 + 1, max(whose) FROM t;  --: count | ?column? | max
-- as maria on s
SELECT count(*), 1 + 1, max(whose) FROM t;  --: count | ?column? | max
SELECT 7 / 2, 'a_' LIKE 'a\_', format('{}!', whose), to_char(DATE '2026-01-02', 'YYYY') FROM t;  --> 3.5 | f | olivia! | 2026
SELECT x FROM (VALUES (1), (NULL)) v (x) ORDER BY x DESC;  --> 1; NULL
SELECT 7 / 2 FROM pg_namespace WHERE nspname LIKE 'pg\_catalog';  --> 3
SET dialect = 'postgres';
SELECT 7 / 2, 'a_' LIKE 'a\_', format('%s!', whose) FROM t;  --> 3 | t | olivia!
SELECT x FROM (VALUES (1), (NULL)) v (x) ORDER BY x DESC;  --> NULL; 1
RESET dialect;
SELECT 7 / 2;  --> 3.5
-- as admin
CREATE USER bi PASSWORD 'bi-secret'; ALTER USER bi SET dialect = 'postgres';
-- as bi on s
SELECT 7 / 2 FROM t;  --> 3

-- case: the server's own statements commit by themselves
BEGIN;
FROM t;  --> olivia
CREATE SHARE kept;  --~ commits by itself
GRANT READ ON SHARE kept TO maria;  --~ commits by itself
ROLLBACK;
SHOW GRANTS ON SHARE kept;  --> olivia | maria | user | READ | *
BEGIN; INSERT INTO t VALUES ('pending');
LIST SHARES;  --> kept | * | * | * | * | * | * | * | * | *
DROP SHARE kept;  --! 25001 has written
ROLLBACK;
BEGIN; CREATE TABLE u (i INT);
CREATE DATABASE other;  --! 25001 has written
ROLLBACK;
BEGIN; DELETE FROM t;
CREATE TOKEN t;  --! 25001 has written
ROLLBACK;
SELECT name, whose FROM md_information_schema.owned_shares, t;  --> kept | olivia
SHOW DATABASES;  --> sales
