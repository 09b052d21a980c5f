-- The queries of bi_tools/ read these rows. PostgreSQL runs this, and DuckDB runs it with a JSON column.
CREATE TYPE size AS ENUM ('small', 'large');
CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL UNIQUE, price numeric(10, 2), fit size);
COMMENT ON TABLE products IS 'For sale'; COMMENT ON COLUMN products.price IS 'In euros';
INSERT INTO products VALUES (1, 'Tent', 279, 'large'), (2, '50%_off', 9.5, 'small'), (3, 'Stove', NULL, NULL);
CREATE TABLE reviews (id integer PRIMARY KEY, product_id integer REFERENCES products (id), stars int2 DEFAULT 3);
CREATE INDEX by_stars ON reviews (stars);
CREATE TABLE sales (
    id integer, region text, quantity integer, cents bigint, amount numeric(10, 2), weight float8, sold date,
    placed timestamp, shipped timestamptz, wait interval, paid boolean, note text, tags text[], doc jsonb);
INSERT INTO sales VALUES
    (1, 'EU', 1, 1001, 10.25, 2.5, '2021-01-03', '2021-01-03 23:47:09.75', '2021-01-04 02:30+00', '1 day 02:00:00',
        true, 'Ab-12 c', ARRAY['a', 'b c'], '{"n": 1, "s": {"t": "x"}, "l": [1, 2]}'),
    (2, 'EU', 2, 2000, -3.5, 3, '2024-03-31', '2024-03-31 00:05:00', '2024-03-31 01:15+00', '00:45:00',
        false, ' é_% ', ARRAY['a'], '{"n": 2.5, "z": null}'),
    (3, 'EU', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
