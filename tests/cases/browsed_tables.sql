-- The tests of the system tables browse these empty tables. DuckDB and PostgreSQL both run this.
-- The constraints have the names that DuckDB gives them, whatever it is told.
CREATE SCHEMA sales;
CREATE TABLE customers (id integer, "Full Name" text NOT NULL, tags text[], seen timestamptz,
    CONSTRAINT customers_id_pkey PRIMARY KEY (id));
COMMENT ON TABLE customers IS 'Who buys';
COMMENT ON COLUMN customers."Full Name" IS 'As printed';
CREATE TABLE orders (day date, id bigint, customer integer, total numeric(10,2), items integer DEFAULT 1,
    CONSTRAINT orders_id_day_pkey PRIMARY KEY (id, day),
    CONSTRAINT orders_items_check CHECK (items > 0),
    CONSTRAINT orders_customer_id_fkey FOREIGN KEY (customer) REFERENCES customers (id));
CREATE INDEX by_total ON orders (total, customer);
CREATE VIEW sales.ones AS SELECT 1 AS one;
