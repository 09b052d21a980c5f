"""What the explorer is told of a share: its comments, and how fresh it is."""

from datetime import UTC, datetime


def freshness(client, url):
    found = client.post("/explorer/freshness", json={"url": url}).raise_for_status().json()
    return found["kind"], found["as_of"] and datetime.fromisoformat(found["as_of"])


def test_reader_is_told_no_hidden_comment_and_no_time_of_a_commit(owner, api):
    owner.execute("""COMMENT ON TABLE customers IS 'Who buys'; COMMENT ON COLUMN customers.name IS 'As printed';
        COMMENT ON COLUMN customers.ssn IS 'private'; COMMENT ON TABLE orders IS 'private'""")
    url = owner.value("""CREATE SHARE s (INCLUDE_PATTERN 'customers', ACCESS ORGANIZATION)
        WITH RULE m MASK COLUMNS 'ssn' USING ('*')""")
    maria = api("maria")
    [table] = maria.post("/explorer/schemas", json={"url": url}).json()[0]["tables"]
    assert (table["comment"], table["column_comments"]) == ("Who buys", [["name", "As printed"]])
    names = {"source": {"url": url}, "schema_name": "main", "table_name": "customers"}
    columns = maria.post("/explorer/columns", json=names).json()["columns"]
    assert [column["comment"] for column in columns if column["comment"]] == ["As printed"]
    answer = maria.post("/explorer/freshness", json={"url": url}).json()
    assert answer == {"kind": "live", "as_of": None, "age_seconds": None, "is_replica": False}
    assert api("gus").post("/explorer/freshness", json={"url": url}).status_code == 404


def test_manual_share_is_as_old_as_its_snapshot(owner, api):
    before, maria = datetime.now(UTC), api("maria")
    url = owner.value("CREATE SHARE s (UPDATE MANUAL, ACCESS ORGANIZATION)")
    kind, taken = freshness(maria, url)
    assert (kind, taken > before) == ("snapshot", True)
    owner.execute("DELETE FROM orders")
    owner.execute("CREATE OR ALTER SHARE s (UPDATE MANUAL, ACCESS ORGANIZATION, INCLUDE_PATTERN 'orders')")
    assert freshness(maria, url) == ("snapshot", taken)
    owner.execute("UPDATE SHARE s")
    assert freshness(maria, url)[1] > taken
    owner.execute("CREATE OR ALTER SHARE s (UPDATE AUTOMATIC, ACCESS ORGANIZATION)")
    assert freshness(maria, url) == ("live", None)


def test_mirror_is_as_old_as_its_latest_refresh_whether_or_not_anything_changed(server, api):
    olivia, maria = server.connect("olivia"), api("maria")
    (server.files("olivia") / "export").mkdir(parents=True)
    olivia.execute("COPY (SELECT 1 AS id) TO 'export/orders.parquet'")
    owner = api("olivia")
    owner.post("/sources", json={"database_name": "lake", "url": "export/"}).raise_for_status()
    following = olivia.value("CREATE SHARE following FROM lake (ACCESS ORGANIZATION)")
    frozen = olivia.value("CREATE SHARE frozen FROM lake (ACCESS ORGANIZATION, UPDATE MANUAL)")
    kind, first = freshness(maria, following)
    assert kind == "mirror"
    owner.post("/sources/lake/refresh").raise_for_status()
    assert freshness(maria, following)[1] > first
    assert freshness(maria, frozen) == ("snapshot", first)
