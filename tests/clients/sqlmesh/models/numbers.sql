MODEL (name marts.numbers, kind FULL);

SELECT n, n / 2 AS half FROM generate_series(1, 5) AS t (n)
