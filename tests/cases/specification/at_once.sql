-- A change of grants, identity or policy holds from the next statement of a connection that is already open.

-- as admin
CREATE ROLE analysts; CREATE USER nia PASSWORD 'nia-secret' EMAIL 'maria.b@acme.com'; GRANT ROLE analysts TO USER nia;
-- as olivia
CREATE DATABASE d; USE d;
CREATE TABLE t AS FROM (VALUES (1, 'analysts', 'maria.b@acme.com'), (2, 'explorer', 'nia@acme.com')) v (id, role, email);
CREATE SHARE s WITH
    SECURE VIEW by_role AS (SELECT id FROM t WHERE is_role_in_session(role)),
    SECURE VIEW by_email AS (SELECT id FROM t WHERE email = current_email());  --= url
GRANT READ ON SHARE s TO ROLE analysts;
-- as nia on s
PREPARE ids AS SELECT id FROM t;
EXECUTE ids;  --> 1; 2

-- case: a share that is taken away cannot be read, and one that is given back can
BEGIN;
SELECT count(*) FROM t;  --> 2
-- as olivia
REVOKE READ ON SHARE s FROM ROLE analysts;
-- as nia on s
EXECUTE ids;  --! 42501 permission denied
ROLLBACK;
SHOW TABLES;  --! 42501 permission denied
SELECT count(*) FROM information_schema.columns;  --! 42501 permission denied
-- as olivia
GRANT READ ON SHARE s TO ROLE analysts;
-- as nia on s
EXECUTE ids;  --> 1; 2
-- as admin
REVOKE ROLE analysts FROM USER nia;
-- as nia on s
FROM t;  --! 42501 permission denied
-- as admin
GRANT ROLE analysts TO USER nia; DROP ROLE analysts; CREATE ROLE analysts; GRANT ROLE analysts TO USER nia;
-- as nia on s
FROM t;  --! 42501 permission denied
-- as olivia
GRANT READ ON SHARE s TO USER nia;
-- as nia on s
EXECUTE ids;  --> 1; 2
-- A replaced share is another share.
-- as olivia
CREATE OR REPLACE SHARE s (ACCESS ORGANIZATION);
-- as nia on s
EXECUTE ids;  --! 42501 no longer exists
ATTACH '${url}' AS old;  --! 3D000 does not exist
-- connect as nia on s
SELECT count(*) FROM t;  --> 2
-- as olivia
DROP SHARE s;
-- as nia on s
FROM t;  --! 42501 no longer exists

-- case: edits of the policy and of the user reach an open transaction
BEGIN;
FROM by_role, by_email;  --> 1 | 1; 2 | 1
-- as olivia
GRANT READ ON SHARE s TO nia;
ALTER SHARE s ADD SECURE VIEW REPLACES t AS (FROM t WHERE id = 2);
-- as admin
REVOKE ROLE analysts FROM USER nia; ALTER USER nia EMAIL 'nia@acme.com';
-- as nia on s
EXECUTE ids;  --> 2
FROM by_role, by_email;  --> 2 | 2
-- as olivia
ALTER SHARE s SET INCLUDE_PATTERN ''; ALTER SHARE s DROP SECURE VIEW t;
-- as nia on s
EXECUTE ids;  --! 42P01 does not exist

-- case: an open cursor fails its next fetch once its policy or its reader changes
DECLARE edited CURSOR WITH HOLD FOR SELECT id FROM t ORDER BY id;
FETCH 1 FROM edited;  --> 1
-- as olivia
-- These affect no cursor of hers.
CREATE SHARE other; GRANT READ ON SHARE s TO maria; INSERT INTO t VALUES (3, 'x', 'x');
-- as nia on s
FETCH 1 FROM edited;  --> 2
DECLARE second CURSOR WITH HOLD FOR SELECT id FROM t ORDER BY id;
-- as olivia
ALTER SHARE s ADD SECURE VIEW REPLACES t AS (FROM t WHERE id < 3);
-- as nia on s
FETCH 1 FROM second;  --! 42501 has changed
FETCH 1 FROM second;  --! 42501 has changed
BEGIN; DECLARE revoked CURSOR FOR FROM t;
-- as olivia
REVOKE READ ON SHARE s FROM ROLE analysts; GRANT READ ON SHARE other TO nia;
-- as nia on s
FETCH ALL FROM revoked;  --! 42501 has changed
ROLLBACK;
-- as olivia
GRANT READ ON SHARE s TO nia;
-- as nia on s
BEGIN; DECLARE demoted CURSOR FOR FROM by_role;
-- as admin
REVOKE ROLE analysts FROM USER nia;
-- as nia on s
FETCH ALL FROM demoted;  --! 42501 has changed
ROLLBACK;
-- A cursor over the catalog holds the names of tables.
BEGIN; DECLARE names CURSOR FOR SELECT table_name FROM information_schema.tables;
-- as olivia
REVOKE READ ON SHARE s FROM nia;
-- as nia on s
FETCH ALL FROM names;  --! 42501 has changed
-- as olivia
ATTACH '${url}';
BEGIN; DECLARE names CURSOR FOR FROM duckdb_tables();
DROP SHARE s;
FETCH ALL FROM names;  --! 42501 has changed

-- case: a dropped token, a disabled user and a dropped user lose their connections
CREATE TOKEN laptop;  --= laptop
CREATE TOKEN phone;  --= phone
-- as nia on s with ${laptop}
BEGIN; DECLARE c CURSOR FOR FROM t;
-- as nia on s with ${phone}
DROP TOKEN laptop;
-- as nia on s with ${laptop}
FETCH 1 FROM c;  --! FATAL
-- connect as nia on s with ${laptop}
--! FATAL authentication failed
-- as admin
ALTER USER nia DISABLE;
-- as nia on s with ${phone}
FROM t;  --! FATAL
-- as nia on s
EXECUTE ids;  --! FATAL
-- connect as nia on s
--! FATAL
-- connect as nia on s with ${phone}
--! FATAL
-- as admin
ALTER USER nia ENABLE;
-- connect as nia on s with ${phone}
SELECT count(*) FROM t;  --> 2
-- as admin
DROP USER nia; CREATE USER nia PASSWORD 'nia-secret';
-- as nia on s with ${phone}
FROM t;  --! FATAL
-- Whoever gets the name next inherits no token, role or grant.
-- connect as nia with ${phone}
--! FATAL authentication failed
-- connect as nia on s
--! FATAL database "s" does not exist

-- case: a builder who loses the role or the login stops writing, and their shares keep serving
-- as admin
CREATE USER bea PASSWORD 'bea-secret'; GRANT ROLE builder TO USER bea;
-- as bea
CREATE DATABASE b; CREATE TABLE b.t AS SELECT 1 AS id; CREATE SHARE beas FROM b (ACCESS ORGANIZATION);
BEGIN; INSERT INTO b.t VALUES (2);
-- as admin
REVOKE ROLE builder FROM USER bea;
-- as bea
COMMIT;  --! 25006 read-only
INSERT INTO b.t VALUES (3);  --! 25006 read-only
-- as admin
ALTER USER bea DISABLE;
-- as maria on beas
FROM t;  --> 1
-- as admin
DROP USER bea;  --! 2BP01 bea
