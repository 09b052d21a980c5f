-- Each case is the body of a secure view over this database, followed by what the compiler must make of it:
--   path     "direct" if any reader may read it in place, "direct in UTC" if only one in UTC may, or else "slices"
--   barrier  the SQL of the SECURE VIEW that holds the filter
--   above    the SQL that reads that view
--   columns  the names that readers see
--   rows     what it gives
CREATE TABLE t (id INT, region TEXT, ssn TEXT, tags TEXT[]);
INSERT INTO t VALUES (1, 'EU', '111', ['a']), (2, 'US', 'SECRET', []);
CREATE TABLE events (id INT, ts TIMESTAMPTZ);
INSERT INTO events VALUES (1, '2026-01-01 12:00+00');
CREATE TABLE access (member TEXT, region TEXT, ssn INT);
INSERT INTO access VALUES ('maria', 'EU', 111);
CREATE TABLE pairs (id INT, a TEXT, b TEXT);
INSERT INTO pairs VALUES (1, 'x', 'x'), (2, 'x', NULL), (3, 'y', 'x'), (4, NULL, NULL), (5, NULL, 'y');
CREATE TABLE denied (id INT, until TEXT, version INT);
INSERT INTO denied VALUES (2, 'for ever', 2), (2, '2000-01-01', 1);
CREATE MACRO is_listed(x) AS EXISTS (FROM access WHERE ssn = x + 1);
CREATE MACRO padded(x) AS lpad(x, 9, '*');
CREATE MACRO last_two(x) AS right(x, 2);
CREATE MACRO typed(x INT) AS x + 1;
CREATE MACRO day_of(x) AS x::DATE;
CREATE VIEW europe AS FROM t WHERE region = 'EU';

-- case: the filter goes in the barrier, and the masks above it
SELECT id, md5(ssn) AS ssn FROM t WHERE region = 'EU'
--> barrier: SELECT * FROM (SELECT * FROM db.main.t WHERE (region = 'EU')) AS t WHERE true
--> above: SELECT "id" AS "id", "ssn" AS "ssn" FROM (SELECT id, md5(ssn) AS ssn FROM barrier AS t)
--> path: direct

-- case: a comparison that needs a cast gets one that cannot fail
SELECT id FROM t WHERE ssn = 111
--> barrier: SELECT * FROM (SELECT id FROM db.main.t WHERE (TRY_CAST(ssn AS INTEGER) = 111)) AS t WHERE true
--> rows: 1

-- case: a call that may fail goes inside TRY
SELECT id FROM t WHERE isfinite(sqrt(1 - id))
--> barrier: SELECT * FROM (SELECT id FROM db.main.t WHERE TRY(CAST(isfinite(sqrt((1 - id))) AS BOOLEAN))) AS t WHERE true
--> rows: 1

-- case: a view under the body is inlined
SELECT id FROM europe
--> barrier: SELECT * FROM (SELECT id FROM (SELECT * FROM db.main.t WHERE (region = 'EU')) AS europe) AS t WHERE true
--> path: direct

-- case: a mapping table may be read in place
SELECT id FROM t WHERE region IN (SELECT region FROM access WHERE member = 'maria')
--> path: direct
--> rows: 1

-- case: so may a join
SELECT id FROM t JOIN access USING (region)
--> path: direct

-- case: so may an aggregate of the permitted rows
SELECT region, sum(id) AS total FROM t WHERE region = 'EU' GROUP BY region
--> path: direct
--> rows: EU | 1

-- case: so may a macro
SELECT last_two(ssn) AS ssn FROM t WHERE id = 1
--> path: direct
--> rows: 11

-- case: so may any function that sees only the shared rows
SELECT padded(ssn) AS ssn, timezone(region, now()) AS local FROM t WHERE id = 0
--> path: direct in UTC

-- case: so may a date function with a known unit
SELECT id FROM events WHERE ts >= date_trunc('year', now())
--> path: direct in UTC

-- case: a function whose errors TRY may not catch needs slices
SELECT id FROM t WHERE padded(ssn) <> ''
--> path: slices

-- case: so does one that a filter reaches through an alias
SELECT padded(ssn) AS long FROM t WHERE long <> ''
--> path: slices

-- case: so does a cast whose modifier changes its type
SELECT id FROM events WHERE ts::TIMESTAMP IN (SELECT ts::TIMESTAMP(9) FROM events)
--> path: slices

-- case: so does a set-returning function
SELECT id, unnest(tags) AS tag FROM t
--> path: slices
--> rows: 1 | a

-- case: so does an aggregate that may overflow before the filter
FROM (SELECT region, sum(id) AS total FROM t GROUP BY region) WHERE region = 'EU'
--> path: slices

-- case: so does a join that casts its keys
SELECT id FROM (FROM t WHERE id = 1) JOIN access USING (ssn)
--> path: slices

-- case: so does a macro that casts its argument
SELECT id FROM t WHERE typed(id) = 2
--> path: slices
--> rows: 1

-- case: so does a set operation that casts
SELECT id FROM t WHERE id = 1 UNION SELECT member FROM access
--> path: slices

-- case: a zoned value may be passed on, or compared with the clock, in any zone
SELECT id, ts FROM events WHERE ts < now()
--> path: direct

-- case: a cast of a zoned value depends on the zone
SELECT id FROM events WHERE ts::DATE = DATE '2026-01-01'
--> path: direct in UTC

-- case: so does a cast inside a macro
SELECT day_of(ts) AS day FROM events
--> path: direct in UTC

-- case: so does a comparison with text
SELECT id FROM events WHERE ts > '2026-01-01'
--> path: direct in UTC

-- case: so does a whole row that holds a zoned value
SELECT e::TEXT AS line FROM events e
--> path: direct in UTC

-- case: so does today's date, even on a table with no zoned column
SELECT id FROM t WHERE current_date > DATE '2020-01-01'
--> path: direct in UTC

-- case: so does a function that is not known to ignore the zone
SELECT id, to_timestamp(id)::TEXT AS moment FROM t
--> path: direct in UTC

-- case: no column is named by the text of its expression
SELECT id + 1, * FROM (SELECT id, md5(ssn || 'PEPPER') FROM t)
--> columns: column1, id, md5

-- case: nor by a longer name that holds such a text
SELECT COLUMNS(*) AS '\0_masked' FROM (SELECT id, md5(ssn || 'PEPPER') FROM t)
--> columns: id_masked, md5

-- case: a star that picks columns by name keeps their names
SELECT * LIKE '%n' FROM t
--> columns: region, ssn

-- case: a row does not pass a filter because an inner column that the filter reads has failed
WITH typed AS (SELECT id, ssn::INT AS m, m AS n FROM t) SELECT id FROM (FROM typed) x WHERE (x.n < 0) IS NOT TRUE
--> rows: 1

-- case: nor because an alias has
SELECT id, ssn::INT AS n FROM t WHERE (alias.n < 0) IS NOT TRUE
--> rows: 1 | 111

-- case: a row that denies is not dropped because a column that no filter reads has failed
WITH d AS (SELECT id, until::INT AS ssn FROM denied) SELECT id FROM t WHERE ssn <> '' AND id NOT IN (SELECT id FROM d)
--> rows: 1

-- case: nor on the side of a join that may be missing
SELECT t.id FROM t LEFT JOIN (SELECT id, until::INT AS ssn FROM denied) d USING (id) WHERE d.id IS NULL AND t.ssn <> ''
--> rows: 1

-- case: nor where an older row would take its rank
WITH d AS (SELECT id, version, until::DATE AS until FROM denied QUALIFY rank() OVER (ORDER BY version DESC) = 1)
SELECT id FROM t WHERE id = 1 UNION ALL SELECT id FROM d WHERE until < current_date
--> rows: 1

-- case: a test that fails in a deny list counts as a match, also in a CTE
WITH d AS (FROM denied WHERE until::DATE > current_date) SELECT id FROM t ANTI JOIN d USING (id)
--> rows: 1

-- case: even if the same CTE also allows
WITH d AS (FROM denied WHERE until::DATE > current_date), e AS (FROM d)
SELECT id FROM t WHERE id IN (SELECT id FROM e) OR NOT EXISTS (FROM e WHERE e.id = t.id)
--> rows: 1

-- case: also where the subquery is compared with false
SELECT id FROM t WHERE EXISTS (FROM denied d WHERE d.id = t.id AND until::DATE > current_date) = false
--> rows: 1

-- case: or stands in a CASE
SELECT id FROM t
WHERE CASE WHEN id IN (SELECT id FROM denied WHERE until::DATE > current_date) THEN false ELSE true END
--> rows: 1

-- case: a row is not shared if what it gives to a macro fails
SELECT id FROM t WHERE NOT is_listed(ssn::INT)
--> rows: 1

-- case: or what it gives to IN
SELECT id FROM t WHERE (ssn::INT IN (SELECT 333)) IS NOT TRUE
--> rows: 1

-- case: unless the filter does not need that part
SELECT id FROM t WHERE CASE WHEN id = 1 THEN ssn::INT IN (SELECT 111) ELSE true END
--> rows: 1; 2
