MODEL (name marts.total, kind VIEW);

SELECT sum(half) AS total FROM marts.numbers
