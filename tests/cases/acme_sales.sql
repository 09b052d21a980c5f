-- The sample database that most tests share. All that is not of the EU is what the tests keep hidden.
CREATE TABLE customers (
    id INTEGER PRIMARY KEY, name VARCHAR NOT NULL, region VARCHAR, email VARCHAR, ssn VARCHAR, lifetime_value DECIMAL(10, 2)
);
INSERT INTO customers VALUES
    (1, 'Maria Lopez', 'EU', 'maria@acme.com', '123-45-6789', 1200.50),
    (2, 'Finn Weber', 'EU', 'finn@acme.com', '234-56-7890', 480.00),
    (3, 'Uma Stone', 'US', 'uma@example.com', '345-67-8901', 9100.00),
    (4, 'Akira Sato', 'APAC', 'akira@example.com', '456-78-9012', 75.25);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, region VARCHAR, amount DECIMAL(10, 2), order_date DATE);
INSERT INTO orders VALUES
    (10, 1, 'EU', 120.00, '2025-12-30'), (11, 1, 'EU', 80.50, '2026-01-15'), (12, 2, 'EU', 300.00, '2026-02-01'),
    (13, 3, 'US', 999.00, '2026-02-02'), (14, 4, 'APAC', 15.00, '2026-03-01');
CREATE TABLE invoices (id INTEGER, customer_id INTEGER, region VARCHAR, amount DECIMAL(10, 2), due_date DATE);
INSERT INTO invoices VALUES (20, 1, 'EU', 200.50, '2026-02-15'), (21, 3, 'US', 999.00, '2026-03-02');
CREATE TABLE accounts (id INTEGER, name VARCHAR, region VARCHAR, account_owner VARCHAR, arr INTEGER);
INSERT INTO accounts VALUES (30, 'Nordwind', 'EU', 'maria@acme.com', 500), (31, 'Sunbelt', 'US', 'finn@acme.com', 900);
CREATE TABLE region_access (member VARCHAR, region VARCHAR);
INSERT INTO region_access VALUES ('maria@acme.com', 'EU'), ('finn@acme.com', 'US');
CREATE TABLE events (id INTEGER, region VARCHAR, tags VARCHAR[], place STRUCT(city VARCHAR, zip INTEGER), payload JSON);
INSERT INTO events VALUES
    (40, 'EU', ['a', 'b', 'c'], {'city': 'Lyon', 'zip': 69001}, '{"n": 1}'),
    (41, 'US', ['x'], {'city': 'Reno', 'zip': 89501}, '{"n": 2}');
CREATE VIEW orders_summary AS SELECT id, region, amount FROM orders;
CREATE VIEW order_totals AS SELECT region, sum(amount), count(*) AS order_count FROM orders GROUP BY region;
CREATE TYPE mood AS ENUM ('sad', 'happy');
CREATE MACRO doubled(x) AS x * 2;
CREATE MACRO scaled(x, factor := 10) AS x * factor;
CREATE MACRO orders_over(least) AS TABLE SELECT id FROM orders WHERE amount > least;
