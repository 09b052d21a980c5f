-- Analytic queries in the manner of TPC-H, in SQL that DuckDB and PostgreSQL share. Each starts with its name.

-- pricing summary
SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice * (1 - l_discount)), avg(l_discount), count(*)
FROM lineitem WHERE l_shipdate <= DATE '1998-09-01' GROUP BY 1, 2 ORDER BY 1, 2;

-- discount forecast
SELECT sum(l_extendedprice * l_discount) FROM lineitem
WHERE l_shipdate >= DATE '1995-01-01' AND l_shipdate < DATE '1996-01-01'
    AND l_discount BETWEEN 0.04 AND 0.06 AND l_quantity < 20;

-- largest open orders
SELECT l_orderkey, o_orderdate, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
WHERE c_mktsegment = 'MACHINERY' AND o_orderdate < DATE '1996-04-01' AND l_shipdate > DATE '1996-04-01'
GROUP BY 1, 2 ORDER BY revenue DESC, 1 LIMIT 10;

-- late orders by priority
SELECT o_orderpriority, count(*) FROM orders
WHERE o_orderdate >= DATE '1996-01-01' AND o_orderdate < DATE '1996-04-01'
    AND EXISTS (SELECT 1 FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
GROUP BY 1 ORDER BY 1;

-- local supply
SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
    JOIN supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
    JOIN nation ON n_nationkey = s_nationkey JOIN region ON r_regionkey = n_regionkey
WHERE r_name = 'EUROPE' AND o_orderdate >= DATE '1995-01-01' AND o_orderdate < DATE '1996-01-01'
GROUP BY 1 ORDER BY revenue DESC;

-- trade between two nations
SELECT seller.n_name, buyer.n_name, extract(year FROM l_shipdate), sum(l_extendedprice)
FROM lineitem JOIN supplier ON s_suppkey = l_suppkey JOIN orders ON o_orderkey = l_orderkey
    JOIN customer ON c_custkey = o_custkey
    JOIN nation seller ON seller.n_nationkey = s_nationkey JOIN nation buyer ON buyer.n_nationkey = c_nationkey
WHERE seller.n_name IN ('JAPAN', 'FRANCE') AND buyer.n_name IN ('JAPAN', 'FRANCE') AND seller.n_name <> buyer.n_name
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- market share of a part type
SELECT extract(year FROM o_orderdate),
    sum(CASE WHEN s_nationkey = 7 THEN l_extendedprice ELSE 0 END), sum(l_extendedprice)
FROM part JOIN lineitem ON l_partkey = p_partkey JOIN supplier ON s_suppkey = l_suppkey
    JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
WHERE p_type = 'SMALL PLATED COPPER' GROUP BY 1 ORDER BY 1;

-- profit by nation
SELECT n_name, extract(year FROM o_orderdate), sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity)
FROM part JOIN lineitem ON l_partkey = p_partkey JOIN partsupp ON ps_partkey = l_partkey AND ps_suppkey = l_suppkey
    JOIN supplier ON s_suppkey = l_suppkey JOIN orders ON o_orderkey = l_orderkey JOIN nation ON n_nationkey = s_nationkey
WHERE p_name LIKE '%olive%' GROUP BY 1, 2 ORDER BY 1, 2;

-- customers with returns
SELECT c_custkey, c_name, c_phone, sum(l_extendedprice) AS returned
FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
WHERE o_orderdate >= DATE '1994-07-01' AND o_orderdate < DATE '1994-10-01' AND l_returnflag = 'R'
GROUP BY 1, 2, 3 ORDER BY returned DESC, 1 LIMIT 20;

-- late shipments by mode
SELECT l_shipmode, sum(CASE WHEN o_orderpriority = '1-URGENT' THEN 1 ELSE 0 END), count(*)
FROM orders JOIN lineitem ON l_orderkey = o_orderkey
WHERE l_shipmode IN ('RAIL', 'TRUCK') AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
    AND l_receiptdate >= DATE '1996-01-01' AND l_receiptdate < DATE '1997-01-01'
GROUP BY 1 ORDER BY 1;

-- orders for each customer
SELECT order_count, count(*) FROM (
    SELECT c_custkey, count(o_orderkey) AS order_count
    FROM customer LEFT JOIN orders ON o_custkey = c_custkey AND o_comment NOT LIKE '%express%deposits%' GROUP BY 1
) AS counted GROUP BY 1 ORDER BY 1;

-- promotion effect
SELECT sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice ELSE 0 END), sum(l_extendedprice)
FROM lineitem JOIN part ON p_partkey = l_partkey
WHERE l_shipdate >= DATE '1996-03-01' AND l_shipdate < DATE '1996-04-01';

-- best supplier
WITH revenue AS (
    SELECT l_suppkey, sum(l_extendedprice) AS total FROM lineitem
    WHERE l_shipdate >= DATE '1997-01-01' AND l_shipdate < DATE '1997-04-01' GROUP BY 1
)
SELECT s_name, total FROM supplier JOIN revenue ON l_suppkey = s_suppkey WHERE total = (SELECT max(total) FROM revenue);

-- small quantities
SELECT sum(l_extendedprice) FROM lineitem JOIN part ON p_partkey = l_partkey
WHERE p_brand = 'Brand#31' AND p_container = 'SM BOX'
    AND l_quantity < (SELECT 0.3 * avg(l_quantity) FROM lineitem other WHERE other.l_partkey = p_partkey);

-- bulk buyers
SELECT c_name, o_orderkey, o_totalprice FROM customer JOIN orders ON o_custkey = c_custkey
WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > 280)
ORDER BY o_totalprice DESC, o_orderkey LIMIT 50;

-- revenue of chosen parts
SELECT sum(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN part ON p_partkey = l_partkey
WHERE l_shipinstruct = 'COLLECT COD' AND (
    (p_brand = 'Brand#14' AND l_quantity BETWEEN 2 AND 12 AND p_size <= 8)
    OR (p_brand = 'Brand#42' AND l_quantity BETWEEN 20 AND 30 AND p_size <= 15));

-- customers who never ordered
SELECT c_nationkey, count(*), sum(c_acctbal) FROM customer
WHERE c_acctbal > (SELECT avg(c_acctbal) FROM customer WHERE c_acctbal > 0)
    AND NOT EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey)
GROUP BY 1 ORDER BY 1;

-- busiest masked clerks
SELECT o_clerk, count(*) AS handled FROM orders WHERE o_orderdate >= DATE '1998-01-01'
GROUP BY 1 ORDER BY handled DESC, 1 LIMIT 10;

-- dearest orders
SELECT o_orderkey, o_clerk, o_totalprice FROM orders ORDER BY o_totalprice DESC, o_orderkey LIMIT 10;

-- running monthly revenue
SELECT month, sum(total) OVER (ORDER BY month) FROM (
    SELECT CAST(date_trunc('month', o_orderdate) AS DATE) AS month, sum(o_totalprice) AS total FROM orders GROUP BY 1
) AS months ORDER BY 1;
