"""What goes into the access history: columns, catalog queries, refusals, and an owner's own statements."""

from datetime import UTC, datetime

import httpx
import psycopg
import pytest

from tests.support.harness import wait_until

SHARE = """
    CREATE VIEW contacts AS SELECT id, name, ssn AS tax_id FROM customers;
    CREATE VIEW owners AS SELECT name, account_owner, arr FROM accounts;
    CREATE MACRO ssn_of(wanted) AS (SELECT ssn FROM customers WHERE id = wanted);
    CREATE TABLE cards (number TEXT, holder TEXT, last AS (right(number, 4)));
    CREATE SHARE s (ACCESS ORGANIZATION) WITH
        RULE ids MASK COLUMNS 'customers.ssn' USING (CASE WHEN current_email() = 'finn@acme.com' THEN value END),
        RULE mails MASK COLUMNS 'customers.email' USING (if(value = current_email(), value, '***')),
        RULE sizes MASK COLUMNS 'owners.arr' USING (0),
        SECURE VIEW REPLACES invoices AS (
            SELECT id, round(amount, -2), due_date AS day, CASE WHEN amount > 99 THEN 'high' END AS band
            FROM invoices WHERE region IN (SELECT region FROM region_access)
        )"""
CUSTOMER = "customers.email customers.id customers.lifetime_value customers.name customers.region"


class History:
    """Gives the rows that came since it was last asked. Earlier tests leave their history behind."""

    def __init__(self, owner):
        self._owner, self._since = owner, owner.value("SELECT now()")

    def new(self, columns):
        sql = f"SELECT {columns} FROM md_information_schema.access_history WHERE ts >= %s ORDER BY ts, share_name"
        rows, self._since = self._owner.rows(sql, [self._since]), self._owner.value("SELECT now()")
        return rows

    def columns(self):
        """Returns each row's clear columns, and after a `|` its masked ones."""
        rows = self.new("clear_columns, masked_columns")
        return [" ".join((*clear, *["|"] * bool(masked), *masked)).replace("main.", "") for clear, masked in rows]


@pytest.fixture
def history(owner):
    owner.execute(SHARE)
    return History(owner)


def post(server, user, path, **body):
    with httpx.Client(base_url=f"http://127.0.0.1:{server.http_port}/api/v1", timeout=60) as client:
        token = server.connect(user).value(f"CREATE TOKEN t{abs(hash(str(body)))}")
        return client.post(path, json=body, headers={"Authorization": f"Bearer {token}"})


def test_a_row_lists_the_columns_that_were_clear_and_masked_for_its_reader(server, history):
    maria = server.connect("maria", "s")
    expected = {
        "SELECT name FROM customers": "customers.name",
        "SELECT * FROM customers": f"{CUSTOMER} | customers.ssn",
        "SELECT count(*) FROM customers WHERE ssn LIKE '1%'": "| customers.ssn",
        "SELECT name FROM contacts": "customers.name",
        "SELECT tax_id FROM contacts": "| customers.ssn",
        "SELECT ssn_of(1)": "customers.id | customers.ssn",
        "SELECT last FROM cards": "cards.last cards.number",
        "SELECT name, arr FROM owners": "accounts.name | accounts.arr",
        "FROM invoices": "invoices.due_date invoices.id | invoices.amount",
        "SELECT band FROM invoices": "| invoices.amount",
        "SELECT day FROM invoices": "invoices.due_date",
        "PIVOT customers ON ssn USING count(*) GROUP BY region": "customers.region | customers.ssn",
        "SELECT COLUMNS('holder') FROM cards": "cards.holder",
        "SELECT COLUMNS('number') FROM cards": "cards.number",
        "EXPLAIN SELECT email FROM customers": "",
        "EXPLAIN ANALYZE SELECT email FROM customers": "customers.email",
        "BEGIN; DECLARE c CURSOR FOR SELECT ssn FROM customers; FETCH 1 c; COMMIT": "| customers.ssn",
    }
    for sql in expected:
        maria.execute(sql)
    assert dict(zip(expected, history.columns(), strict=True)) == expected


def test_a_kept_result_or_shape_is_judged_for_each_reader(server, owner, history, one_quarter_hour):
    url = owner.value("SELECT url FROM md_information_schema.owned_shares")
    owner.execute(f"ATTACH '{url}' AS as_finn (AS USER finn); ATTACH '{url}' AS as_maria (AS USER maria)")
    hits = server.metric("result_cache_lookups_total", outcome="hit")
    for reader in (server.connect("maria", "s"), server.connect("finn", "s")):
        for key in (1, 1, 2):
            reader.execute(f"SELECT ssn FROM customers WHERE id = {key}")
    assert server.metric("result_cache_lookups_total", outcome="hit") == hits + 2
    owner.execute("SELECT id, ssn FROM as_maria.customers; SELECT id, ssn FROM as_finn.customers")
    masked, clear = "customers.id | customers.ssn", "customers.id customers.ssn"
    assert history.columns() == [*[masked] * 3, *[clear] * 3, masked, clear]


@pytest.mark.slow
def test_every_way_of_reading_lists_its_columns(server, history):
    finn, omar = server.connect("finn", "s"), server.connect("omar", "s")
    with finn.cursor().copy("COPY customers (ssn) TO STDOUT") as copy:
        assert list(copy)
    finn.execute("CREATE TEMP VIEW mine AS FROM contacts; SELECT tax_id FROM mine")
    assert finn.described("PIVOT customers ON ssn USING count(*) GROUP BY id")[1] == "123-45-6789"
    assert "123-45-6789" in str(finn.error("SELECT ssn::INTEGER FROM customers"))
    finn.error("SELECT nmae FROM customers")
    ssn = "customers.ssn"
    assert history.columns() == [ssn, "", ssn, f"customers.id {ssn}", ssn, ""]
    omar.execute("CREATE DATABASE own; CREATE TABLE own.t AS SELECT name, ssn FROM customers")
    assert history.columns() == [f"customers.name | {ssn}"]
    omar.execute("EXPORT DATABASE s TO 'out'")
    assert f"{CUSTOMER} | {ssn}" in history.columns()


@pytest.mark.slow
def test_only_a_statement_that_reads_no_rows_is_a_catalog_query(server, history):
    maria = server.connect("maria", "s")
    maria.execute("CREATE TEMP TABLE kept AS SELECT ssn FROM customers")
    history.new("1")
    expected = {
        "SELECT 1": True,
        "SELECT relname FROM pg_class": True,
        "SHOW TABLES": True,
        "DESCRIBE customers": True,
        "SUMMARIZE customers": False,
        "SELECT count(*) FROM customers": False,
        "SELECT relname, (SELECT max(name) FROM contacts) FROM pg_catalog.pg_class": False,
        "WITH pg_class AS (FROM customers) FROM pg_class": False,
        "SELECT ssn_of(1) FROM pg_namespace": False,
        "DESCRIBE PIVOT customers ON name": False,
        "FROM kept": False,
    }
    for sql in expected:
        maria.execute(sql)
    assert dict(zip(expected, (flag for (flag,) in history.new("is_catalog_query")), strict=True)) == expected
    maria.error("DELETE FROM pg_class")
    maria.error("SELECT * FROM read_text('x')")
    assert history.new("outcome, is_catalog_query") == [("refused", False)] * 2


@pytest.mark.slow
def test_listing_a_temporary_view_whose_columns_are_values_is_a_read(server, owner, history):
    finn = server.connect("finn", "s")
    finn.execute("CREATE TEMP VIEW turned AS PIVOT customers ON ssn USING count(*) GROUP BY id")
    owner.execute("UPDATE customers SET ssn = 'new' WHERE id = 1")
    history.new("1")
    assert "new" in finn.column("SELECT column_name FROM information_schema.columns WHERE table_name = 'turned'")
    assert history.columns() == ["customers.id customers.ssn", ""]


@pytest.mark.slow
def test_text_about_a_listing_or_another_owners_rows_stays_from_the_chosen_share(server, history):
    omar, maria = server.connect("omar"), server.connect("maria", "s")
    omar.execute("CREATE DATABASE own; USE own; CREATE TABLE deals (x TEXT); CREATE SHARE theirs (ACCESS ORGANIZATION)")
    maria.execute("ATTACH 'omar.theirs'; CREATE TEMP TABLE t AS FROM theirs.deals")
    maria.execute("CREATE TEMP VIEW v AS FROM md_information_schema.access_history; CREATE TEMP TABLE mine (x TEXT)")
    history.new("1")
    maria.execute("INSERT INTO t VALUES ('secret')")
    for source in ("t", "v", "(SHOW TOKENS)"):
        maria.error(f"FROM {source} WHERE nmae = 'secret'")
        maria.error(f"FROM {source} WHERE 'secret' AND")
    maria.execute("SELECT name AS t FROM customers")
    maria.error("FROM mine WHERE AND")
    shown = ["INSERT …", *["FROM …"] * 6, "SELECT name AS t FROM customers", "FROM mine WHERE AND"]
    assert [text for (text,) in history.new("query_text")] == shown


def test_a_mistyped_history_is_a_missing_table(server, history):
    for user in ("maria", "omar"):
        assert server.connect(user, "s").error("FROM md_information_schema.acces_history").sqlstate == "42P01"


def refused_connection(server, user, database, **options):
    with pytest.raises(psycopg.OperationalError) as refusal:
        server.connect(user, database, **options)
    return str(refusal.value).replace(database, "…")


def test_refused_connections_and_attaches_are_recorded(server, owner):
    old_url = owner.value("CREATE SHARE s")
    url, history, maria = owner.value("ALTER SHARE s ROTATE URL"), History(owner), server.connect("maria")
    for name, unknown in (("s", "zq"), ("olivia.s", "olivia.zq"), (url, "md:_share/zq/1"), (old_url, "md:_share/zq/1")):
        assert str(maria.error(f"ATTACH '{name}'")) == str(maria.error(f"ATTACH '{unknown}'"))
        if len(name) > 1:
            assert refused_connection(server, "maria", name) == refused_connection(server, "maria", unknown)
    refused_connection(server, "finn", "s", options="-c role=maria")
    refused_connection(server, "finn", "s", password="wrong")
    table = {"source": {"url": url}, "schema_name": "main", "table_name": "orders"}
    assert post(server, "omar", "/explorer/rows", **table).is_client_error
    assert post(server, "omar", "/query", database="s", sql="FROM orders").is_client_error
    rows = history.new("user_name || ' ' || query_text, outcome, share_name, client_address")
    assert [text for text, *_ in rows] == [
        *("maria ATTACH", "maria ATTACH", "maria CONNECT", "maria ATTACH", "maria CONNECT"),
        *("maria ATTACH (wrong URL)", "maria CONNECT (wrong URL)", "finn CONNECT", "omar ATTACH", "omar CONNECT"),
    ]
    assert {tuple(rest) for _, *rest in rows} == {("refused", "s", "127.0.0.1")}


@pytest.mark.slow
def test_an_expired_token_is_a_refused_connection(server, owner, history):
    omar = server.connect("omar")
    token = omar.value("CREATE TOKEN brief EXPIRES IN '1 second'")
    [(*_, expires_at)] = omar.rows("SHOW TOKENS")
    wait_until(lambda: datetime.now(UTC) > expires_at)  # A token that expires during a login gives another SQLSTATE.
    refused_connection(server, "omar", "s", password=token)
    assert history.new("user_name, query_text, outcome, sqlstate") == [("omar", "CONNECT", "refused", "28P01")]


def test_a_refusal_does_not_go_to_a_share_that_was_made_after_it(server, owner):
    history = History(owner)
    server.connect("maria").error("ATTACH 's'")
    owner.execute("CREATE SHARE s")
    assert history.new("user_name") == []


@pytest.mark.parametrize("name", ["s", "olivia.s"])
def test_a_later_share_of_that_name_does_not_take_a_refusal_away(server, owner, name):
    owner.execute("CREATE SHARE s")
    omar, history = server.connect("omar"), History(owner)
    omar.execute("CREATE DATABASE own")
    server.connect("maria").error(f"ATTACH '{name}'")
    omar.execute(f'CREATE SHARE "{name}" FROM own')
    assert history.new("user_name, outcome") == [("maria", "refused")]


def test_a_refusal_goes_only_to_a_share_that_can_be_told_and_is_bounded(server, owner):
    omar, maria = server.connect("omar"), server.connect("maria")
    omar.execute("CREATE DATABASE own; CREATE SHARE s FROM own")
    owner.execute("CREATE SHARE s; GRANT READ ON SHARE s TO maria")
    olivias, omars = History(owner), History(omar)
    server.connect("finn").error("ATTACH 's'")
    server.connect("maria", "s").execute("FROM orders")
    assert olivias.new("user_name") == [("maria",)]
    owner.execute("REVOKE READ ON SHARE s FROM maria")
    for _ in range(60):
        maria.error("ATTACH 's'")
    assert 0 < len(olivias.new("1")) <= 40
    assert omars.new("1") == []


def test_a_share_attached_by_name_does_not_count_as_opened_by_its_url(server, owner):
    owner.execute("CREATE SHARE s (ACCESS UNRESTRICTED)")
    gus = server.connect("gus")
    assert gus.error("ATTACH 'olivia.s'").sqlstate == "42501"
    owner.execute("GRANT READ ON SHARE s TO gus")
    gus.execute("ATTACH 'olivia.s'; ATTACH 'Olivia.S' AS other")
    assert gus.value("SELECT count(*) FROM s.orders, other.invoices") == 10
    owner.execute("REVOKE READ ON SHARE s FROM gus")
    assert gus.error("FROM s.orders").sqlstate == "42501"


@pytest.mark.slow
def test_an_owners_statements_show_in_each_share_without_their_values(owner, history):
    owner.execute("CREATE SHARE t; CREATE DATABASE private; CREATE TABLE private.t AS SELECT 'unshared' AS note")
    owner.execute("INSERT INTO cards VALUES ('4111', $$Ann$$), (-5500, E'Bo') /* 4111 */")
    owner.execute("UPDATE cards SET holder = %s WHERE number = '4111'", ["Cy"])
    with owner.cursor().copy("COPY cards (number, holder) FROM STDIN") as copy:
        copy.write_row(("1", "Di"))
    owner.execute("CREATE MACRO salt() AS 'pepper'; ALTER TABLE cards ADD COLUMN active BOOLEAN DEFAULT true")
    owner.execute("SELECT 1; FROM private.t; SHOW TABLES; DESCRIBE cards; CREATE TEMP TABLE scrap (a INTEGER)")
    owner.error("INSERT INTO cards VALUES (Ann, Lee)")
    owner.error("INSERT INTO orders (id) VALUES (10)")
    rows = history.new("share_name, policy_version, user_name, query_text, relations, row_count, outcome")
    assert [row[:3] for row in rows] == [("s", 0, "olivia"), ("t", 0, "olivia")] * 6
    assert [row[3:] for row in rows[::2]] == [
        ("INSERT INTO cards VALUES (?, ?), …", ["main.cards"], 2, "ok"),
        ("UPDATE cards SET holder = $1 WHERE number = ?", ["main.cards"], 1, "ok"),
        ('COPY "cards" FROM ?', ["main.cards"], 1, "ok"),
        ("CREATE MACRO salt() AS ?", [], 0, "ok"),
        ("ALTER TABLE cards ADD COLUMN active BOOLEAN DEFAULT ?", ["main.cards"], 0, "ok"),
        ("INSERT INTO orders (id) VALUES (?)", ["main.orders"], 0, "error"),
    ]


@pytest.mark.slow
def test_an_owners_reads_list_their_columns(owner, history):
    owner.execute("CREATE DATABASE private; CREATE VIEW private.v AS SELECT number FROM acme_sales.cards")
    owner.execute("CREATE TEMP VIEW brief AS SELECT number FROM cards")
    cards = "cards.holder cards.last cards.number"
    expected = {
        "SELECT name FROM customers": "customers.name",
        "SELECT tax_id FROM contacts WHERE id = 1": "customers.id customers.ssn",
        "SELECT ssn_of(1)": "customers.id customers.ssn",
        "CREATE TABLE private.t AS SELECT ssn FROM customers": "customers.ssn",
        "INSERT INTO private.t SELECT email FROM customers": "customers.email",
        "INSERT INTO cards SELECT ssn, 'x' FROM private.t RETURNING holder": "cards.holder",
        "DELETE FROM cards USING orders WHERE holder = region": "cards.holder orders.region",
        "MERGE INTO cards USING (SELECT 1) ON holder = '' WHEN MATCHED THEN DELETE": cards,
        "COPY (SELECT ssn FROM customers) TO 'out.csv'": "customers.ssn",
        "COPY cards TO 'out.csv'": cards,
        "WITH copied AS (COPY cards TO 'out.csv') FROM copied": cards,
        "SET VARIABLE v = (SELECT max(ssn) FROM customers)": "customers.ssn",
        "FROM private.v": cards,
        "FROM brief": cards,
        "FROM query_table('cards')": cards,
        "PIVOT cards ON holder": cards,
        "FROM histogram(cards, number)": cards,
        "FROM histogram_values('cards', number)": cards,
        "FROM pragma_storage_info('cards')": cards,
        "PRAGMA storage_info('cards')": cards,
        "SELECT histogram(holder) AS query FROM cards": "cards.holder",
        "CREATE TYPE holders AS ENUM (SELECT holder FROM cards)": cards,
    }
    history.new("1")
    for sql in expected:
        owner.execute(sql)
    assert dict(zip(expected, history.columns(), strict=True)) == expected
    owner.execute("EXPORT DATABASE acme_sales TO 'all'")
    owner.execute("CREATE DATABASE twin FROM acme_sales")
    owner.execute("CREATE DATABASE third")
    owner.execute("COPY FROM DATABASE acme_sales TO third")
    assert ["customers.ssn" in columns for columns in history.columns()] == [True] * 3


@pytest.mark.slow
def test_the_console_records_the_rows_that_an_owner_sees_and_not_its_own_queries(server, history):
    table = {"schema_name": "main", "table_name": "customers"}
    assert post(server, "olivia", "/explorer/rows", source={"database": "acme_sales"}, **table).is_success
    rules = {"row_filter": None, "columns": [{"name": "id", "setting": "visible"}, {"name": "ssn", "setting": "null"}]}
    assert post(server, "olivia", "/databases/acme_sales/preview", table=table | rules).json()["sample"]
    assert history.columns() == [f"{CUSTOMER} customers.ssn", "customers.id | customers.ssn"]
