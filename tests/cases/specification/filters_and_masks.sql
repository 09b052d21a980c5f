-- The usual row filters and masks, each seen by several readers.

-- as admin
CREATE ROLE finance; CREATE ROLE hr; CREATE ROLE sales_eu; CREATE ROLE sales_us;
GRANT ROLE finance TO USER finn; GRANT ROLE sales_us TO USER finn; GRANT ROLE hr TO USER maria; GRANT ROLE sales_eu TO USER maria;
CREATE SERVICE ACCOUNT loader;
CREATE TOKEN t FOR loader;  --= token
-- as olivia
CREATE DATABASE crm; USE crm;
CREATE TABLE t (
    id INT, region TEXT, order_date DATE, customer_id INT, lifetime_value DECIMAL(10, 2), account_owner TEXT,
    email TEXT, customer_domain TEXT, loaded_by TEXT, ssn TEXT
);
INSERT INTO t VALUES
    (1, 'EU', '2026-09-17', 41, 1200.50, 'finn@acme.com', 'maria@acme.com', 'acme.com', 'loader', '123-45-6789'),
    (2, 'EU', '2025-12-31', 42, 480.00, 'maria@acme.com', 'finn@acme.com', 'acme.com', 'other', '234-56-7890'),
    (3, 'US', '2026-01-01', 43, 9100.00, 'maria@acme.com', 'mo@example.com', 'partner.io', 'other', '345-67-8901'),
    (4, 'APAC', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE region_access AS FROM (VALUES ('maria@acme.com', 'US'), ('gus@partner.io', 'APAC')) v (member, region);
CREATE SHARE s (ACCESS ORGANIZATION, INCLUDE_PATTERN '');
GRANT READ ON SHARE s TO gus;

-- case: a filter shares the rows for which it is true
ALTER SHARE s
    ADD SECURE VIEW one_region AS (SELECT id FROM t WHERE region = 'EU'),
    ADD SECURE VIEW two_regions AS (SELECT id FROM t WHERE region IN ('EU', 'US')),
    ADD SECURE VIEW since AS (SELECT id FROM t WHERE order_date >= DATE '2026-01-01'),
    ADD SECURE VIEW all_but_one AS (SELECT id FROM t WHERE customer_id <> 42),
    ADD SECURE VIEW two_conditions AS (SELECT id FROM t WHERE region = 'EU' AND lifetime_value > 500),
    ADD SECURE VIEW owned AS (SELECT id FROM t WHERE account_owner = current_email()),
    ADD SECURE VIEW about_me AS (SELECT id FROM t WHERE email = current_email()),
    ADD SECURE VIEW my_company AS (SELECT id FROM t WHERE customer_domain = split_part(current_email(), '@', 2)),
    ADD SECURE VIEW for_named AS (SELECT id FROM t WHERE current_email() IN ('maria@acme.com', 'finn@acme.com')),
    ADD SECURE VIEW loaded AS (SELECT id FROM t WHERE loaded_by = current_user),
    ADD SECURE VIEW for_role AS (SELECT id FROM t WHERE is_role_in_session('finance')),
    ADD SECURE VIEW for_roles AS (SELECT id FROM t WHERE is_role_in_session(['finance', 'admin'])),
    ADD SECURE VIEW my_region AS (SELECT id FROM t WHERE is_role_in_session('sales_' || lower(region))),
    ADD SECURE VIEW all_or_mine AS (SELECT id FROM t WHERE is_role_in_session('admin') OR account_owner = current_email()),
    ADD SECURE VIEW mapped AS (SELECT id FROM t WHERE region IN (SELECT region FROM region_access WHERE member = current_email()));
-- as maria on s
FROM one_region;  --> 1; 2
FROM two_regions;  --> 1; 2; 3
FROM since;  --> 1; 3
FROM all_but_one;  --> 1; 3
FROM two_conditions;  --> 1
FROM owned;  --> 2; 3
FROM about_me;  --> 1
FROM my_company;  --> 1; 2
FROM for_named;  --> 1; 2; 3; 4
FROM loaded;  --> (none)
FROM for_role;  --> (none)
FROM for_roles;  --> (none)
FROM my_region;  --> 1; 2
FROM all_or_mine;  --> 2; 3
FROM mapped;  --> 3
FROM region_access;  --! 42P01 does not exist
-- as finn on s
FROM one_region;  --> 1; 2
FROM owned;  --> 1
FROM about_me;  --> 2
FROM for_role;  --> 1; 2; 3; 4
FROM for_roles;  --> 1; 2; 3; 4
FROM my_region;  --> 3
FROM mapped;  --> (none)
-- as gus on s
FROM my_company;  --> 3
FROM for_named;  --> (none)
FROM mapped;  --> 4
-- as admin on s
FROM for_role;  --> (none)
FROM for_roles;  --> 1; 2; 3; 4
FROM all_or_mine;  --> 1; 2; 3; 4
-- A service account has no email, which matches no row, not even one without an email.
-- as loader on s with ${token}
FROM loaded;  --> 1
FROM owned UNION ALL FROM about_me UNION ALL FROM my_company UNION ALL FROM for_named UNION ALL FROM mapped;  --> (none)
-- A mapping table's rows count from their commit.
-- as olivia
BEGIN; UPDATE region_access SET region = 'EU' WHERE member = 'maria@acme.com';
-- as maria on s
FROM mapped;  --> 3
-- as olivia
COMMIT;
-- as maria on s
FROM mapped;  --> 1; 2

-- case: a mask replaces a column's values
ALTER SHARE s ADD SECURE VIEW masked AS (
    SELECT
        id,
        '***' AS fixed,
        'XXX-XX-' || right(ssn, 4) AS last_four,
        left(email, 1) || '***@' || split_part(email, '@', 2) AS initial,
        md5(email) AS hashed,
        round(lifetime_value, -2) AS rounded,
        date_trunc('month', order_date) AS month,
        CASE WHEN is_role_in_session('hr') THEN ssn ELSE 'XXX-XX-' || right(ssn, 4) END AS for_hr,
        CASE WHEN email = current_email() THEN ssn ELSE '***' END AS for_self,
        CASE WHEN is_role_in_session(['hr', 'admin']) THEN lifetime_value END AS for_roles
    FROM t
);
-- as finn on s
SELECT fixed, last_four, rounded, month::DATE FROM masked WHERE id = 1;  --> *** | XXX-XX-6789 | 1200 | 2026-09-01
SELECT initial, hashed = md5('mo@example.com') FROM masked WHERE id = 3;  --> m***@example.com | t
SELECT for_hr, for_self, for_roles FROM masked WHERE id < 3;  --> XXX-XX-6789 | *** | NULL; XXX-XX-7890 | 234-56-7890 | NULL
-- as maria on s
SELECT for_hr, for_self, for_roles FROM masked WHERE id < 3;  --> 123-45-6789 | 123-45-6789 | 1200.50; 234-56-7890 | *** | 480.00
-- as admin on s
SELECT for_hr, for_self, for_roles FROM masked WHERE id = 1;  --> XXX-XX-6789 | *** | 1200.50

-- case: one view branches on the reader in its filter and in its masks
CREATE VIEW employees AS SELECT id, 'Name ' || id AS name, region, ssn FROM t;
ALTER SHARE s
    ADD SECURE VIEW REPLACES employees AS (
        SELECT
            id,
            name,
            region,
            CASE WHEN is_role_in_session('hr') THEN ssn
                 ELSE 'XXX-XX-' || right(ssn, 4) END AS ssn
        FROM employees
        WHERE is_role_in_session(['finance', 'admin'])
           OR region IN (SELECT region FROM region_access WHERE member = current_email())
    );
-- as maria on s
FROM employees;  --> 3 | Name 3 | US | 345-67-8901
-- as finn on s
SELECT ssn FROM employees;  --> XXX-XX-6789; XXX-XX-7890; XXX-XX-8901; NULL
-- The owner is a reader like any other.
-- as olivia on s
FROM employees;  --> (none)
