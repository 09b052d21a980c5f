-- Each case is a statement, followed by what the rewriter must make of it:
--   reader    the SQL for a reader of the share "shop", whose share catalog is "engine"
--   builder   the SQL for a builder who has attached that share, whose tables come as temporary streams
--   pivot     the query that finds the values of an open PIVOT
--   written   the names of the tables that the statement writes
--   refused   the position and the message of the reader's error
--   problem   why the statement could not be read
-- The share exposes main.orders, main.customers and sales.targets, the macros doubled and orders_over, and the type mood.

-- case: a table gets its place in the share catalog
SELECT id FROM orders
--> reader: SELECT id FROM "engine"."main"."orders"

-- case: every spelling of a name finds the same table
FROM Orders a, main.orders b, shop.orders c, "SHOP" . main . "orders" d
--> reader: FROM "engine"."main"."orders" a, "engine"."main"."orders" b, "engine"."main"."orders" c, "engine"."main"."orders" d

-- case: a table of another schema keeps its schema
FROM sales.targets
--> reader: FROM "engine"."sales"."targets"

-- case: comments, strings and spacing stay as they are
SELECT 'é FROM orders',   "orders" /* FROM customers */ FROM orders
--> reader: SELECT 'é FROM orders',   "orders" /* FROM customers */ FROM "engine"."main"."orders"

-- case: tables are found in joins, subqueries and set operations
SELECT (FROM customers) FROM orders JOIN sales.targets USING (id) UNION ALL FROM (FROM orders)
--> reader: SELECT (FROM "engine"."main"."customers") FROM "engine"."main"."orders" JOIN "engine"."sales"."targets" USING (id) UNION ALL FROM (FROM "engine"."main"."orders")

-- case: a CTE hides a table of its name
WITH orders AS (SELECT 1) FROM orders, main.orders o
--> reader: WITH orders AS (SELECT 1) FROM orders, "engine"."main"."orders" o

-- case: a CTE does not hide the table from its own body
WITH orders AS (FROM orders) FROM orders
--> reader: WITH orders AS (FROM "engine"."main"."orders") FROM orders

-- case: a CTE does not hide the table from an earlier CTE
WITH a AS (FROM orders), orders AS (FROM a) FROM orders
--> reader: WITH a AS (FROM "engine"."main"."orders"), orders AS (FROM a) FROM orders

-- case: a CTE hides nothing outside its query
FROM (WITH orders AS (SELECT 1) FROM orders) a, orders
--> reader: FROM (WITH orders AS (SELECT 1) FROM orders) a, "engine"."main"."orders"

-- case: a recursive CTE hides the table in its recursive half only
WITH RECURSIVE orders AS (FROM orders UNION ALL FROM orders) FROM orders
--> reader: WITH RECURSIVE orders AS (FROM "engine"."main"."orders" UNION ALL FROM orders) FROM orders

-- case: a qualified column follows its table
SELECT shop.main.orders.id, main.orders.id, shop.orders.id, orders.id FROM shop.orders
--> reader: SELECT "engine"."main".orders.id, "engine"."main".orders.id, "engine"."main".orders.id, orders.id FROM "engine"."main"."orders"
--> builder: SELECT orders.id, orders.id, orders.id, orders.id FROM "temp"."main"."orders_stream" AS "orders"

-- case: a field of a struct is not taken for a qualified column
SELECT o.place.city FROM orders o
--> reader: SELECT o.place.city FROM "engine"."main"."orders" o

-- case: a stream keeps the name that the builder wrote, unless it has an alias
FROM shop.orders, shop.customers c, mine
--> builder: FROM "temp"."main"."orders_stream" AS "orders", "temp"."main"."customers_stream" c, mine

-- case: TABLE takes no alias
TABLE shop.orders
--> reader: TABLE "engine"."main"."orders"
--> builder: TABLE "temp"."main"."orders_stream"

-- case: SHOW becomes DESC, at the same offsets
SHOW orders
--> reader: DESC "engine"."main"."orders"

-- case: SUMMARIZE reads its table
SUMMARIZE orders
--> reader: SUMMARIZE "engine"."main"."orders"

-- case: a macro gets its generated name
SELECT doubled(1), shop.main.doubled(2), lower('A') FROM orders_over(3)
--> reader: SELECT "macro1"(1), "macro1"(2), lower('A') FROM "macro2"(3)

-- case: a scalar macro is not taken for a table function
FROM doubled(1)
--> reader: FROM doubled(1)

-- case: a built-in function loses its qualifier
SELECT pg_catalog.lower('A'), system.main.lower('B'), main.lower('C')
--> reader: SELECT "lower"('A'), "lower"('B'), "lower"('C')
--> builder: SELECT "lower"('A'), system.main.lower('B'), main.lower('C')

-- case: the receiver of a reader's method call goes in brackets
SELECT name.lower(), c.id.doubled(), (id + 1).doubled() FROM customers c
--> reader: SELECT ("name")."lower"(), ("c"."id")."macro1"(), (id + 1)."macro1"() FROM "engine"."main"."customers" c

-- case: a type is replaced by its definition
SELECT 'sad'::mood, CAST(NULL AS shop.main.mood[]), 1::INTEGER
--> reader: SELECT 'sad'::ENUM('sad', 'happy'), CAST(NULL AS ENUM('sad', 'happy')[]), 1::INTEGER

-- case: an open PIVOT gets an enum, whose values a query finds
PIVOT orders ON region USING sum(amount)
--> reader: PIVOT "engine"."main"."orders" ON (region) IN "duckshare$pivot22" USING sum(amount)
--> pivot: duckshare$pivot22 = SELECT DISTINCT CAST(region AS VARCHAR) FROM "engine"."main"."orders" WHERE CAST(region AS VARCHAR) IS NOT NULL ORDER BY 1

-- case: the query for a PIVOT's values keeps the CTEs
WITH o AS (FROM orders) FROM (PIVOT o ON region)
--> reader: WITH o AS (FROM "engine"."main"."orders") FROM (PIVOT o ON (region) IN "duckshare$pivot47")
--> pivot: duckshare$pivot47 = WITH o AS (FROM "engine"."main"."orders") SELECT DISTINCT CAST(region AS VARCHAR) FROM o WHERE CAST(region AS VARCHAR) IS NOT NULL ORDER BY 1

-- case: a PIVOT may take its values from a subquery
PIVOT orders ON region IN (SELECT region FROM customers)
--> reader: PIVOT "engine"."main"."orders" ON region IN "duckshare$pivot56"
--> pivot: duckshare$pivot56 = SELECT CAST(#1 AS VARCHAR) FROM (SELECT region FROM "engine"."main"."customers")

-- case: a PIVOT that lists its values needs no enum
PIVOT orders ON region IN ('EU', 'US')
--> reader: PIVOT "engine"."main"."orders" ON region IN ('EU', 'US')

-- case: a builder's PIVOT is left to DuckDB
PIVOT mine ON region
--> builder: PIVOT mine ON region

-- case: the target of INSERT is written, and its source is read
INSERT INTO mine (id) SELECT id FROM shop.orders
--> written: mine
--> builder: INSERT INTO mine (id) SELECT id FROM "temp"."main"."orders_stream" AS "orders"

-- case: the target of DELETE is written, and what it uses is read
DELETE FROM mine USING shop.orders WHERE mine.id = orders.id
--> written: mine
--> builder: DELETE FROM mine USING "temp"."main"."orders_stream" AS "orders" WHERE mine.id = orders.id

-- case: COPY FROM writes its table
COPY mine FROM 'in.csv'
--> written: mine
--> builder: COPY mine FROM 'in.csv'

-- case: COPY TO reads its table
COPY shop.orders TO 'out.csv'
--> builder: COPY "temp"."main"."orders_stream" TO 'out.csv'

-- case: an error points at the first name that does not resolve
FROM orders, salaries, payroll
--> refused: 14 no table salaries

-- case: a statement that cannot be read is passed on as it is
SELECT FROM orders WHERE (
--> problem: its syntax is not understood
--> reader: SELECT FROM orders WHERE (

-- case: so is one whose quote does not end
FROM orders WHERE region = 'EU
--> problem: its quoting is not understood
--> reader: FROM orders WHERE region = 'EU

-- case: so are two statements
FROM orders; FROM customers
--> problem: this kind of statement is not understood
--> reader: FROM orders; FROM customers
