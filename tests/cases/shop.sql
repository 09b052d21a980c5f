-- What the share `shop` passes on whole. DuckDB and PostgreSQL both run this.
CREATE TABLE products (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, price DECIMAL(10, 2), weight FLOAT8, in_stock BOOLEAN, released DATE,
    updated TIMESTAMPTZ, tags TEXT[], code UUID, image BYTEA, specs JSON, lead_time INTERVAL
);
INSERT INTO products VALUES
    (1, 'Café "Crème", 1 kg', 12.50, 1.25, true, '1999-01-01', '2024-03-10 12:30:00.25+00', ARRAY['a,b', 'c'],
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'abc', '{"n": 1}', '2 days 03:00:00'),
    (2, 'may', -0.05, -1e-7, false, '2026-02-28', '1969-12-31 23:59:59+00', ARRAY['NULL', NULL],
        '00000000-0000-0000-0000-000000000001', '', '[]', '00:00:01.5'),
    (3, 'O''Neil\', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE stock (product_id INTEGER REFERENCES products (id), site TEXT, quantity BIGINT, PRIMARY KEY (product_id, site));
INSERT INTO stock VALUES (1, 'Lyon', 5000000000), (2, 'Lyon', -1);
COMMENT ON TABLE products IS 'What we sell';
COMMENT ON COLUMN products.price IS 'In euros';
CREATE SCHEMA reporting;
CREATE VIEW reporting.prices AS SELECT name, price FROM products;
