"""An error points at the word that caused it, in the text that the client sent."""

STATEMENTS = [
    "SELECT 'é', wrong FROM customers",
    "SELECT o.id FROM main.orders o JOIN customers c ON wrong",
    "SELECT 1; /* two */ FROM orders, wrong",
    "SELECT doubled(id), wrong(id) FROM orders",
    "SELECT 1 FROM orders WHERE 1 wrong",
    "EXPLAIN SELECT wrong FROM orders",
    "CREATE SHARE s (ACCESS wrong)",
]


def test_position_is_that_of_the_wrong_word(server, owner):
    owner.execute(
        "CREATE SHARE s (ACCESS ORGANIZATION) WITH SECURE VIEW REPLACES orders AS (FROM orders WHERE id < 12)"
    )
    for connection in (owner, server.connect("maria", "s")):
        positions = {sql: connection.error(sql).diag.statement_position for sql in STATEMENTS}
        assert positions == {sql: str(sql.index("wrong") + 1) for sql in STATEMENTS}
        bound = connection.error("SELECT id FROM orders WHERE id = %s AND wrong", [1])
        assert bound.diag.statement_position == "41"
