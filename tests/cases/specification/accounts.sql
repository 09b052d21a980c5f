-- Users, service accounts, tokens and roles.

-- as admin

-- case: an admin makes users, who start as explorers
CREATE USER ana PASSWORD 'ana-secret' EMAIL 'Ana@Acme.com';
CREATE USER ana;  --! 42710 already exists
CREATE USER IF NOT EXISTS ana PASSWORD 'other-secret';  --~ already exists, skipping
CREATE USER twin EMAIL 'ANA@acme.com';  --! 42710 already belongs
CREATE SERVICE ACCOUNT etl; CREATE SERVICE ACCOUNT IF NOT EXISTS feed GUEST;
SHOW ROLES TO USER etl;  --> explorer | preset | t
SHOW ROLES TO USER feed;  --> (none)
SHOW USERS;  --- secret
--- twin
-- as ana
SELECT current_email(), session_roles();  --> ana@acme.com | {explorer}
CREATE USER friend;  --! 42501 permission denied
GRANT ROLE admin TO USER ana;  --! 42501 permission denied
ALTER USER ana EMAIL 'ceo@acme.com';  --! 42501 permission denied
ALTER USER maria PASSWORD 'stolen-secret';  --! 42501 permission denied
ALTER USER ana PASSWORD 'second-secret';
-- connect as ana
--! FATAL password authentication failed
-- as ana with second-secret
-- as admin
ALTER USER ana PASSWORD 'third-secret'; ALTER USER ana EMAIL 'ANA.B@acme.com';
-- as ana with third-secret
SELECT current_email();  --> ana.b@acme.com
-- as olivia
CREATE ROLE mine;  --! 42501 permission denied
-- as admin
DROP USER ana;
DROP USER ana;  --! 42704 does not exist
DROP USER IF EXISTS ana;  --~ does not exist, skipping
CREATE USER ana;  --~ was used before
DROP USER admin;  --! 55000 last admin
-- A guest sees no other user.
-- as gus
SHOW USERS;  --> gus | gus@partner.io | user | t | f | {} | *
SELECT rolname FROM pg_roles;  --> gus
SHOW ROLES TO USER maria;  --! 42704 does not exist

-- case: roles nest, without cycles
CREATE ROLE Sales; CREATE ROLE sales_leads;
CREATE ROLE SALES;  --! 42710 already exists
CREATE ROLE IF NOT EXISTS sales;  --~ already exists, skipping
GRANT ROLE sales TO ROLE sales_leads; GRANT ROLE sales_leads TO USER maria; GRANT ROLE sales TO USER finn;
GRANT ROLE sales_leads TO ROLE sales;  --! 0LP01 sales
GRANT ROLE sales TO ROLE sales;  --! 0LP01 sales
GRANT ROLE explorer TO USER gus;  --! 0LP01 guest
DROP ROLE builder;  --! 42939 cannot be dropped
SHOW ALL ROLES;  --: role_name | role_type | included_roles | created_at
--> admin | preset | {builder} | *; builder | preset | {explorer} | *; explorer | preset | {} | *
--> sales | custom | {} | *; sales_leads | custom | {sales} | *
SHOW USERS OF ROLE sales;  --> finn | finn@acme.com | user | t; maria | maria@acme.com | user | f
SHOW ROLES OF ROLE sales;  --> sales_leads | custom | t
SHOW ROLES TO ROLE sales_leads;  --> sales | custom | t
SHOW ROLES TO USER maria;  --> explorer | preset | t; sales | custom | f; sales_leads | custom | t
DROP ROLE sales;
DROP ROLE IF EXISTS sales;  --~ does not exist, skipping
CREATE ROLE sales;  --~ was used before
SHOW USERS OF ROLE sales;  --> (none)

-- case: a token's secret is shown once, and logs in its holder alone
CREATE SERVICE ACCOUNT etl;
CREATE TOKEN nightly FOR etl EXPIRES IN '30 days';  --= token
CREATE TOKEN nightly FOR etl;  --! 42710 already exists
CREATE TOKEN t FOR maria;  --! 42809 not a service account
CREATE TOKEN t EXPIRES IN 'soon';  --! 22007 invalid token lifetime
-- as etl with ${token}
SHOW TOKENS;  --> nightly | f | * | *
--- ${token}
-- connect as maria with ${token}
--! FATAL password authentication failed
-- as olivia
CREATE TOKEN t FOR etl;  --! 42501 permission denied
DROP TOKEN nightly FOR etl;  --! 42501 permission denied
-- as admin
DROP TOKEN nightly FOR etl;
DROP TOKEN nightly FOR etl;  --! 42704 does not exist
-- connect as etl with ${token}
--! FATAL password authentication failed
