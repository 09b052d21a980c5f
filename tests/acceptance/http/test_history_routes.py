"""The routes behind the console's history."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

SSN = "main.customers.ssn"
PARTS = ("accesses", "accesses.csv", "counts", "choices", "changes", f"readers?column={SSN}")
SHARE = """CREATE SHARE s (ACCESS ORGANIZATION)
    WITH RULE ids MASK COLUMNS 'ssn' USING (CASE WHEN current_user = 'finn' THEN value ELSE '***' END)"""


@pytest.fixture
def history(owner, api):
    """Makes the share `s`, and returns a function that gets a part of its history as its owner."""
    owner.execute(SHARE)
    olivia = api("olivia")

    def get(part, **params):
        return olivia.get(f"/history/{get.share_id}/{part}", params=params or None)

    get.share_id = olivia.get("/shares").json()["owned_shares"][0]["id"]
    return get


def test_statements_are_found_by_user_table_column_and_outcome(server, history):
    maria, finn = server.connect("maria", "s"), server.connect("finn", "s")
    maria.execute("SELECT ssn FROM customers; SELECT id FROM orders; SELECT count(*) FROM pg_class")
    finn.execute("SELECT ssn AS seen FROM customers")
    finn.error("DELETE FROM orders")

    def texts(**params):
        return [row["query_text"].split(" FROM")[0] for row in history("accesses", **params).json()["accesses"]]

    assert texts() == ["DELETE", "SELECT ssn AS seen", "SELECT id", "SELECT ssn"]
    assert texts(user="MARIA", catalog_queries=True) == ["SELECT count(*)", "SELECT id", "SELECT ssn"]
    assert texts(table="main.customers") == texts(column=SSN) == ["SELECT ssn AS seen", "SELECT ssn"]
    assert texts(column=SSN, exposure="clear") == ["SELECT ssn AS seen"]
    assert (texts(outcome="refused"), texts(user="maria", column=SSN, exposure="clear")) == (["DELETE"], [])
    assert history("choices").json()["users"] == ["finn", "maria"]
    readers = history("readers", column=SSN).json()
    assert [(r["user_name"], r["clear_count"], r["masked_count"]) for r in readers] == [("finn", 1, 0), ("maria", 0, 1)]
    mistakes = [{"usr": "x"}, {"exposure": "clear"}, {"start": "2026-01-01T00:00"}, {"end": "0001-01-01T00:00+09:00"}]
    for params in mistakes:
        reply = history("accesses", **params)
        assert (reply.status_code, reply.json()["detail"].split(":")[0]) == (422, *params)


def test_changes_come_in_pages(owner, history):
    owner.execute("GRANT READ ON SHARE s TO maria; REVOKE READ ON SHARE s FROM maria")
    first = history("changes", limit=2).json()
    second = history("changes", limit=2, end=first["next_end"]).json()
    assert [[change["action"].split()[0] for change in page["changes"]] for page in (first, second)] == [
        ["REVOKE", "GRANT"],
        ["CREATE"],
    ]
    assert second["next_end"] is None


def test_only_the_owner_and_auditors_get_a_history_and_to_others_it_does_not_exist(server, owner, api, history):
    admin = server.connect("admin")
    admin.execute("CREATE USER ada PASSWORD 'ada-secret'; GRANT AUDIT TO USER ada")
    ada, others = api("ada"), [api(user) for user in ("maria", "omar", "admin")]
    for part in PARTS:
        assert (history(part).status_code, ada.get(f"/history/{history.share_id}/{part}").status_code) == (200, 200)
        for other in others:
            real, absent = (other.get(f"/history/{share_id}/{part}") for share_id in (history.share_id, "none"))
            assert (real.status_code, real.text) == (404, absent.text)
    admin.execute("REVOKE AUDIT FROM USER ada")
    owner.execute("ALTER DATABASE acme_sales OWNER TO omar")
    statuses = [each.get(f"/history/{history.share_id}/changes").status_code for each in (ada, others[1])]
    assert (statuses, history("changes").status_code) == ([404, 200], 404)


def test_new_share_does_not_show_the_history_of_a_dropped_one_of_its_name(server, owner, api, history):
    server.connect("maria", "s").execute("FROM orders")
    owner.execute("DROP SHARE s; CREATE SHARE s")
    new = api("olivia").get("/shares/s/history").json()
    assert (new["accesses"], [change["action"] for change in new["changes"]]) == ([], ["CREATE SHARE"])
    assert sum(period["ok"] for period in new["periods"]) == 0
    assert [access["query_text"] for access in history("accesses").json()["accesses"]] == ["FROM orders"]


@pytest.mark.parametrize(
    ("zone", "first", "hours"),
    [
        ("America/Los_Angeles", "2090-03-11T00:00-08:00", [24, 23, 24]),
        ("America/Los_Angeles", "2090-11-04T00:00-07:00", [24, 25, 24]),
        ("America/Havana", "2090-03-11T00:00-05:00", [24, 23, 24]),  # The second day has no midnight.
        ("Australia/Lord_Howe", "2090-09-30T00:00+10:30", [24, 23.5, 24]),
        ("Asia/Katmandu", "2090-01-01T00:00+05:45", [24, 24, 24]),
    ],
)
@pytest.mark.slow
def test_chart_counts_by_the_days_and_hours_of_a_time_zone(server, history, zone, first, hours, add_accesses):
    start = datetime.fromisoformat(first)
    days = [start + timedelta(hours=sum(hours[:n])) for n in range(4)]
    add_accesses("s", [{"ts": start + timedelta(minutes=15 * n)} for n in range(-4, 300)])

    def counts(start, end):
        periods = history("counts", start=start.isoformat(), end=end.isoformat(), time_zone=zone).json()["periods"]
        return [(datetime.fromisoformat(period["start"]), period["ok"]) for period in periods]

    assert counts(start, days[3]) == [(day, 4 * length) for day, length in zip(days, hours, strict=False)]
    by_hour = counts(days[1], days[2])
    assert (by_hour[0][0], len(by_hour), sum(ok for _, ok in by_hour)) == (days[1], -(-hours[1] // 1), 4 * hours[1])


def test_export_has_all_that_matches_and_its_text_stays_text(server, history, add_accesses):
    start, text = datetime.now(UTC) - timedelta(1), '=HYPERLINK("http://x", "a,\nb")'
    rows = [
        {"ts": start + timedelta(seconds=n), "row_count": n, "outcome": ["ok", "error"][n % 2]} for n in range(2400)
    ]
    add_accesses("s", [row | {"query_text": text, "user_name": "@maria"} for row in rows])
    reply = history("accesses.csv", outcome="ok")
    found = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    assert [int(row["row_count"]) for row in found] == list(range(2398, -1, -2))
    assert {(row["query_text"], row["user_name"], row["owner_name"]) for row in found} == {
        (f"'{text}", "'@maria", "olivia")
    }
    assert history("accesses.csv", user="nobody").content.decode("utf-8-sig").splitlines() == [",".join(found[0])]
