"""The routes behind a column's page."""

from datetime import UTC, datetime, timedelta

import pytest

MASK = "CASE WHEN is_role_in_session('clerks') THEN value ELSE '***' END"
COLUMN = {"schema_name": "main", "table_name": "Customers", "column_name": "SSN"}


@pytest.fixture
def route(server, owner, api):
    server.connect("admin").execute("CREATE ROLE clerks; CREATE USER ada PASSWORD 'ada-secret' GUEST")
    api("admin").put("/identity-grants/user/ada/share/*").raise_for_status()
    owner.execute(f"""
        CREATE MACRO mask(value) AS {MASK};
        CREATE SHARE s (INCLUDE_PATTERN 'customers') WITH RULE ids MASK COLUMNS 'ssn' USING (mask(value))""")
    return "/audit/shares/" + owner.value("SELECT share_id FROM (SHOW ALL SHARES) WHERE dropped_ts IS NULL")


def period(start_hours, end_hours):
    now = datetime.now(UTC)
    return COLUMN | {"start": now + timedelta(hours=start_hours), "end": now + timedelta(hours=end_hours)}


def seen(sight):
    return sight and sight["exposure"]


def test_column_has_each_span_and_each_change_that_bears_on_it(server, owner, api, route):
    admin = server.connect("admin")
    owner.execute("GRANT READ ON SHARE s TO maria; CREATE TABLE unrelated (n INTEGER)")
    admin.execute("GRANT ROLE clerks TO maria, finn; DROP ROLE clerks")
    owner.execute("CREATE OR REPLACE MACRO mask(value) AS value")
    owner.execute("ALTER SHARE s ADD RULE gone HIDE COLUMNS 'ssn'; DROP SHARE s")
    past = api("ada").get(f"{route}/column", params=period(-1, 1)).raise_for_status().json()
    spans = [span for span in past["spans"] if span["user_name"] == "maria"]
    assert [seen(span["sight"]) for span in spans] == ["masked", "visible", "masked", "visible"]
    assert [span["end"] for span in spans[:-1]] == [span["start"] for span in spans[1:]]
    assert [
        (
            change["actor"]["user_name"],
            change["details"][0].partition(': ("')[0],
            [(seen(each["before"]), seen(each["after"]), each["user_names"]) for each in change["effects"]],
        )
        for change in reversed(past["changes"])
    ] == [
        ("olivia", "The share was made.", [(None, "masked", ["olivia"])]),
        ("olivia", "READ was granted to maria.", [(None, "masked", ["maria"])]),
        (
            "admin",
            "The user maria was changed: roles ['explorer'] → ['clerks', 'explorer'].",
            [("masked", "visible", ["maria"])],
        ),
        ("admin", "The role clerks was dropped.", [("visible", "masked", ["maria"])]),
        ("olivia", "The macro main.mask was changed", [("masked", "visible", ["maria", "olivia"])]),
        ("olivia", "The policy gained RULE gone HIDE COLUMNS 'ssn'", [("visible", None, ["maria", "olivia"])]),
    ]
    assert "finn" not in str(past)


def test_policy_and_macro_that_are_applied_together_show_no_state_between(owner, api, route):
    script = """
        CREATE OR REPLACE MACRO acme_sales.main.mask(value) AS value;
        CREATE OR REPLACE MACRO acme_sales.main.other(value) AS '*';
        CREATE OR ALTER SHARE s FROM acme_sales (INCLUDE_PATTERN 'customers')
        WITH RULE ids MASK COLUMNS 'ssn' USING (other(value));"""
    owner.execute(f"APPLY POLICY $${script}$$")
    past = api("olivia").get(f"{route}/column", params=period(-1, 1)).json()
    assert [seen(span["sight"]) for span in past["spans"]] == ["masked"]


@pytest.mark.slow
def test_only_the_owner_and_auditors_get_an_answer(api, route):
    for user, status in (("olivia", 200), ("ada", 200), ("omar", 404), ("admin", 404), ("maria", 404)):
        caller = api(user)
        replies = caller.get(route, params={"search": "SSN"}), caller.get(f"{route}/column", params=period(-1, 1))
        assert [reply.status_code for reply in replies] == [status] * 2
        assert (route.rpartition("/")[2] in caller.get("/audit/shares").text) == (status == 200)
    policy = api("ada").get(route, params={"search": "SSN"}).json()
    assert policy["tables"] == [{"schema_name": "main", "table_name": "customers", "column_names": ["ssn"]}]
    assert len(policy["macros"]) == 1 and policy["clauses"][1].startswith("RULE ids")
    assert "records of share" in api("ada").get(f"{route}/column", params=period(-48, -24)).text
    assert api("ada").get(f"{route}/column", params=period(24, 48)).json()["spans"] == []
