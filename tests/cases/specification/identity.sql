-- Who a policy takes the reader to be.

-- as olivia
CREATE DATABASE d; USE d;
CREATE TABLE desks AS FROM (VALUES (1, 'finance'), (2, 'EXPLORER'), (3, 'nobody'), (4, NULL)) v (id, role);
CREATE SHARE s (ACCESS ORGANIZATION) WITH
    SECURE VIEW me AS (SELECT current_user AS a, session_user AS b, user AS c, current_email() AS email, session_roles() AS roles),
    SECURE VIEW my_desks AS (SELECT id FROM desks WHERE is_role_in_session(role));  --= url

-- case: the identity functions describe whoever runs the query
-- as admin on s
CREATE SERVICE ACCOUNT loader; CREATE USER Nia PASSWORD 'nia-secret' EMAIL 'Nia@ACME.com';
CREATE TOKEN t FOR loader;  --= token
FROM me;  --> admin | admin | admin | NULL | {admin,builder,explorer}
SELECT is_role_in_session('builder'), is_role_in_session('explorer');  --> t | t
-- as olivia
GRANT READ ON SHARE s TO gus;
ATTACH '${url}';
FROM s.me;  --> olivia | olivia | olivia | olivia@acme.com | {builder,explorer}
SELECT current_user, current_email(), session_roles(), is_role_in_session('admin');
--> olivia | olivia@acme.com | {builder,explorer} | f
-- as maria on s
FROM me;  --> maria | maria | maria | maria@acme.com | {explorer}
SELECT current_user, session_user, user, current_email();  --> maria | maria | maria | maria@acme.com
-- as loader on s with ${token}
FROM me;  --> loader | loader | loader | NULL | {explorer}
-- as gus on s
FROM me;  --> gus | gus | gus | gus@partner.io | {}
FROM my_desks;  --> (none)
-- as Nia on s with nia-secret
SELECT email FROM me;  --> nia@acme.com

-- case: a role is held through other roles, and is tested by a string, a list or a column
-- as admin
CREATE ROLE Finance; CREATE ROLE controllers; CREATE ROLE cfo;
GRANT ROLE finance TO ROLE controllers; GRANT ROLE controllers TO ROLE cfo; GRANT ROLE cfo TO USER finn;
-- as finn on s
SELECT roles FROM me;  --> {cfo,controllers,explorer,finance}
FROM my_desks;  --> 1; 2
SELECT is_role_in_session('finance'), is_role_in_session('FINANCE'), is_role_in_session('fin' || 'ance');  --> t | t | t
SELECT is_role_in_session('admin'), is_role_in_session('no_such_role'), is_role_in_session('');  --> f | f | f
SELECT is_role_in_session(['admin', 'Finance']), is_role_in_session(['admin', 'hr']), is_role_in_session([]);  --> t | f | f
SELECT is_role_in_session([NULL, 'finance']), is_role_in_session([NULL, 'admin']) IS TRUE;  --> t | f
SELECT is_role_in_session(NULL) IS TRUE, is_role_in_session(NULL::TEXT[]) IS TRUE;  --> f | f
SELECT id FROM desks WHERE is_role_in_session([role, 'admin']);  --> 1; 2
SELECT is_role_in_session('finance'::ENUM('finance', 'hr'));  --> t
SELECT list_has_any(session_roles(), ['Finance']), list_has_any(session_roles(), ['finance']);  --> f | t
-- as maria on s
FROM my_desks;  --> 2
-- as admin
REVOKE ROLE finance FROM ROLE controllers;
-- as finn on s
FROM my_desks;  --> 2

-- case: a read-only token reads and changes nothing
CREATE TOKEN reader READ ONLY EXPIRES IN '30 days';  --= token
--: token
-- as olivia on d with ${token}
SELECT count(*) FROM desks;  --> 4
ATTACH '${url}' AS checked;
SELECT a FROM checked.me;  --> olivia
SHOW SECURE VIEWS ON SHARE s;  --> main | me | * | f | *; main | my_desks | * | f | *
CREATE SHARE other;  --! 25006 read-only
ALTER SHARE s DROP SECURE VIEW me;  --! 25006 read-only
ALTER SHARE s SET INCLUDE_PATTERN '';  --! 25006 read-only
GRANT READ ON SHARE s TO gus;  --! 25006 read-only
UPDATE SHARE s;  --! 25006 read-only
DROP SHARE s;  --! 25006 read-only
CREATE DATABASE other;  --! 25006 read-only
DROP DATABASE d CASCADE;  --! 25006 read-only
CREATE TOKEN writer;  --! 25006 read-only
ALTER USER olivia PASSWORD 'stolen-secret';  --! 25006 read-only
DELETE FROM desks;  --! 25006 read-only
COPY desks TO 'desks.csv';  --! 25006 read-only
BEGIN READ WRITE; CREATE TABLE t (i INT);  --! 25006 read-only
-- as olivia
DROP TOKEN reader;
SELECT count(*) FROM desks;  --> 4
