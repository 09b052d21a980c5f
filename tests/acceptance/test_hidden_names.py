"""What is hidden fails exactly as it does once it is gone from the source."""

import psycopg
import pytest

FIELDS = [name for name in dir(psycopg.errors.Diagnostic) if not name.startswith("_")]

STATEMENTS = [
    "FROM invoices",
    "FROM invoice",
    "SELECT 1 FROM orders JOIN s.main.INVOICES USING (id)",
    "FROM acme_sales.main.invoices",
    "DESCRIBE invoices",
    "SUMMARIZE invoices",
    "EXPLAIN FROM invoices",
    "COPY invoices TO STDOUT",
    "DELETE FROM invoices",
    "SELECT 'invoices'::regclass",
    "SELECT has_table_privilege('invoices', 'select')",
    "FROM pragma_table_info('invoices')",
    "FROM invoice_ids",
    "FROM hr.salaries",
    "USE s.hr",
    "SELECT hr.raised(1)",
    "SELECT NULL::hr.band",
    "SELECT email FROM customers",
    "SELECT emai FROM customers",
    "SELECT c.email FROM customers c",
    "SELECT id FROM customers WHERE email LIKE 'u%'",
    "SELECT * EXCLUDE (email) FROM customers",
    "SELECT COLUMNS('email') FROM customers",
    "FROM customers a JOIN customers b USING (email)",
    "COPY customers (email) TO STDOUT",
    "SELECT has_column_privilege('customers', 'email', 'select')",
]


def failure_of(connection, sql):
    with pytest.raises(psycopg.Error) as raised:
        if sql.startswith("COPY"):
            with connection.cursor().copy(sql) as rows:
                list(rows)
        else:
            connection.execute(sql)
    assert raised.value.sqlstate not in (None, "XX000"), sql
    return {name: getattr(raised.value.diag, name) for name in FIELDS}


def test_hidden_table_or_column_fails_in_every_field_as_an_absent_one(server, owner):
    owner.execute("""
        CREATE SCHEMA hr; CREATE TABLE hr.salaries (pay INT);
        CREATE MACRO hr.raised(x) AS x + 1; CREATE TYPE hr.band AS ENUM ('low');
        CREATE VIEW invoice_ids AS SELECT id FROM invoices;
        CREATE SHARE s (ACCESS ORGANIZATION, INCLUDE_PATTERN 'orders, invoice_ids')
        WITH SECURE VIEW REPLACES customers AS (SELECT id, name FROM customers)
    """)
    readers = [server.connect(user, "s") for user in ("maria", "omar")]
    hidden = [{sql: failure_of(reader, sql) for sql in STATEMENTS} for reader in readers]
    owner.execute("DROP TABLE invoices; DROP SCHEMA hr CASCADE; ALTER TABLE customers DROP COLUMN email")
    assert hidden == [{sql: failure_of(reader, sql) for sql in STATEMENTS} for reader in readers]


def test_share_without_a_grant_fails_as_an_absent_one(server, owner):
    url = owner.value("CREATE SHARE s")
    maria = server.connect("maria")

    def failures():
        found = [failure_of(maria, sql) for sql in (f"ATTACH '{url}'", f"DESCRIBE SHARE '{url}'", "DROP SHARE s")]
        for database in ("s", "olivia.s", url, "acme_sales"):
            with pytest.raises(psycopg.OperationalError, match="does not exist") as raised:
                server.connect("maria", database)
            found.append(str(raised.value))
        return found

    without_a_grant = failures()
    owner.execute("DROP DATABASE acme_sales CASCADE")
    assert without_a_grant == failures()
