"""Calls each route as each kind of caller."""

import re

import pytest

from server.http import api_description as needs

TABLE = {"schema_name": "main", "table_name": "customers"}
SETTINGS = TABLE | {"row_filter": None, "columns": [{"name": "ssn"}]}
EDIT = {"database": "acme_sales", "version": None, "include_pattern": None, "access": "ORGANIZATION"}
SOURCE = {"database": "acme_sales"}
COLUMN = "schema_name=s&table_name=t&column_name=c&start=2026-01-01T00:00Z&end=2026-01-02T00:00Z"
PUBLIC = {("GET", "/healthz"), ("GET", "/readyz"), ("GET", "/metrics"), ("POST", "/api/v1/session")}
PUBLIC |= {("GET", "/api/v1/sso"), *(("POST", f"/api/v1/sso/{step}") for step in ("start", "finish", "token"))}

# A stranger gets 401 from each. The statuses are those of a guest, a reader, an admin and the owner's read-only token.
# What an admin may do is aimed at `spare`, and undone by the routes after it.
ROUTES = [
    ("GET /session", None, "200 200 200 200"),
    ("GET /session/identities", None, "200 200 200 200"),
    ("POST /query", SOURCE | {"sql": "SELECT count(*) FROM customers"}, "404 404 404 200"),
    ("GET /databases", None, "200 200 200 200"),
    ("DELETE /databases/acme_sales?cascade=true", None, "403 403 404 403"),
    ("PUT /databases/acme_sales?replace=true", b"no database", "403 403 400 403"),
    ("PUT /databases/acme_sales/tables/customers?format=csv&replace=true", b"", "403 403 400 403"),
    ("POST /uploads/preview", b"n\n1\n", "403 403 200 403"),
    ("DELETE /uploads/spare", None, "404 404 404 404"),
    ("GET /sources", None, "200 200 200 200"),
    ("POST /source-tables", {"url": "ftp:x"}, "403 403 400 403"),
    ("POST /sources", {"database_name": "spare", "url": "ftp:x"}, "403 403 400 403"),
    ("PATCH /sources/acme_sales", {"refresh_seconds": 60}, "403 403 404 403"),
    ("POST /sources/acme_sales/refresh", None, "404 404 404 404"),
    ("PUT /secrets/spare", {"type": "s3"}, "403 403 200 403"),
    ("GET /secrets", None, "200 200 200 200"),
    ("DELETE /secrets/spare", None, "403 403 200 403"),
    ("POST /explorer/schemas", SOURCE, "404 404 404 200"),
    ("POST /explorer/freshness", SOURCE, "404 404 404 200"),
    ("POST /explorer/columns", TABLE | {"source": SOURCE}, "404 404 404 200"),
    ("POST /explorer/rows", TABLE | {"source": SOURCE}, "404 404 404 200"),
    ("POST /databases/acme_sales/patterns", {"patterns": ["*"]}, "404 404 404 200"),
    ("POST /databases/acme_sales/preview", {"table": SETTINGS}, "404 404 404 403"),
    ("POST /databases/acme_sales/rule-matches", {"name": "r", "action": "HIDE", "patterns": ["*"]}, "404 404 404 403"),
    ("POST /shares/open/outline", EDIT, "403 403 404 403"),
    ("POST /shares/open/preview", {"edit": EDIT, "table": TABLE}, "403 403 404 403"),
    ("GET /shares/eu/exposure", None, "404 404 404 200"),
    ("GET /shares/eu/publish-findings", None, "404 404 404 200"),
    ("GET /shares", None, "200 200 200 200"),
    ("GET /shares/eu", None, "404 404 404 200"),
    ("POST /shares/open/review", EDIT, "403 403 404 403"),
    ("PUT /shares/open", EDIT, "403 403 404 403"),
    ("DELETE /shares/eu", None, "404 404 404 403"),
    ("GET /shares/eu/findings", None, "404 404 404 200"),
    ("POST /shares/eu/publish", None, "404 404 404 403"),
    ("POST /shares/eu/rotate-url", None, "404 404 404 403"),
    ("GET /shares/eu/grants", None, "404 404 404 200"),
    ("PUT /shares/eu/grants/user/gus", None, "404 404 404 403"),
    ("DELETE /shares/eu/grants/user/maria", None, "404 404 404 403"),
    ("GET /shares/eu/history", None, "404 404 404 200"),
    # test_history.py has the owner and an auditor, with a share's real id.
    *((f"GET /history/none/{part}", None, "404 404 404 404") for part in ("accesses", "counts", "choices", "changes")),
    ("GET /history/none/accesses.csv", None, "404 404 404 404"),
    ("GET /history/none/readers?column=c", None, "404 404 404 404"),
    ("GET /audit/shares", None, "200 200 200 200"),
    ("GET /audit/shares/none", None, "404 404 404 404"),
    (f"GET /audit/shares/none/column?{COLUMN}", None, "404 404 404 404"),
    ("GET /saved-queries", None, "200 200 200 200"),
    ("POST /saved-queries", {"name": " refused", "database": "", "sql": ""}, "400 400 400 403"),
    ("PUT /saved-queries/spare", {"name": "spare", "database": "", "sql": ""}, "404 404 404 403"),
    ("DELETE /saved-queries/spare", None, "404 404 404 403"),
    ("GET /tokens", None, "200 200 200 200"),
    ("POST /tokens", {"token_name": "spare"}, "200 200 200 403"),
    ("DELETE /tokens/spare", None, "200 200 200 403"),
    ("GET /users", None, "200 200 200 200"),
    ("POST /users", {"user_name": "spare", "user_type": "service account"}, "403 403 200 403"),
    ("GET /tokens?account=spare", None, "403 403 200 403"),
    ("POST /tokens?account=spare", {"token_name": "t"}, "403 403 200 403"),
    ("DELETE /tokens/t?account=spare", None, "403 403 200 403"),
    ("PATCH /users/spare", {"disabled": True}, "403 403 200 403"),
    ("GET /users/spare/databases", None, "403 403 200 403"),
    ("PUT /users/olivia/databases/acme_sales/owner", {"user_name": "omar"}, "403 403 403 403"),
    ("PUT /users/spare/attributes/region", {"value": "EU"}, "403 403 200 403"),
    ("GET /users/spare/attributes", None, "403 403 200 403"),
    ("DELETE /users/spare/attributes/region", None, "403 403 200 403"),
    ("GET /roles", None, "200 200 200 200"),
    ("POST /roles", {"role_name": "spare"}, "403 403 200 403"),
    ("PUT /roles/spare/holders/user/spare", None, "403 403 200 403"),
    ("DELETE /roles/spare/holders/user/spare", None, "403 403 200 403"),
    ("PUT /identity-grants/user/spare/role/spare", None, "403 403 200 403"),
    ("GET /identity-grants", None, "200 200 200 200"),
    ("DELETE /identity-grants/user/spare/role/spare", None, "403 403 200 403"),
    ("GET /roles/spare/shares", None, "403 403 200 403"),
    ("DELETE /roles/spare", None, "403 403 200 403"),
    ("DELETE /users/spare", None, "403 403 200 403"),
    ("DELETE /session", None, "204 204 204 204"),
]
# A caller who only reads shares gets these statuses, and is refused by every other route. It has no database.
READING = {"GET /session": 200, "GET /shares": 200, "DELETE /session": 204}
READING |= {"POST /query": 404}
READING |= {f"POST /explorer/{part}": 404 for part in ("schemas", "freshness", "columns", "rows")}
SHARE = """CREATE SHARE eu (UPDATE MANUAL, INCLUDE_PATTERN '')
    WITH SECURE VIEW REPLACES customers AS (SELECT id FROM customers WHERE region = 'EU')"""


def send(caller, route, body):
    return caller.request(*route.split(), **{"content" if isinstance(body, bytes) else "json": body})


def test_every_route_is_listed_here(api):
    listed = [route.split("?")[0].replace(" ", " /api/v1") for route, _, _ in ROUTES]
    for path, methods in api().get("/openapi.json").json()["paths"].items():
        for method in map(str.upper, methods):
            pattern = re.sub(r"\{\w+\}", "[^/]+", f"{method} {path}")
            assert (method, path) in PUBLIC or any(re.fullmatch(pattern, route) for route in listed), (method, path)


def test_api_page_says_what_each_route_needs_of_a_token(api):
    allowed = {
        needs.ANY_TOKEN: "(?!.*403)",
        needs.ANY_WRITING: "((?!403)... ){3}403",
        needs.READER: "404 404 404 200",
        needs.BUILDER: "403 403 (200|400) 403",
        needs.OWNER: "404 404 404 200",
        needs.OWNER_WRITING: "40[34] 40[34] 404 40[34]",
        needs.AUDITOR: "404 404 404 (200|404)",
        needs.ADMIN: "403 403 200 403",
        needs.ADMIN_WRITING: "403 403 (200|403) 403",
    }
    for path, methods in api().get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            said, pattern = operation["x-needs"], re.sub(r"\{\w+\}", "[^/]+", f"{method.upper()} {path}")
            assert said, f"add {method} {path} to server/http/api_description.py"
            assert (said == needs.NO_TOKEN) == ((method.upper(), path) in PUBLIC), path
            for route, _, statuses in ROUTES:
                if re.fullmatch(pattern, route.split("?")[0].replace(" ", " /api/v1")) and "account=" not in route:
                    assert any(said.startswith(need) and re.match(allowed[need], statuses) for need in allowed), route
                    assert said.endswith("no attributes.") == (route not in READING), route


def test_each_route_gives_each_caller_what_the_wire_would(server, owner, api):
    owner.execute(f"{SHARE}; GRANT READ ON SHARE eu TO maria")
    before = owner.rows("LIST SHARES"), owner.rows("SHOW CREATE SHARE eu"), owner.rows("FROM customers")
    callers = [api(), api("gus"), api("maria"), api("admin"), api(token=owner.value("CREATE TOKEN api READ ONLY"))]
    for route, body, statuses in ROUTES:
        replies = [send(caller, route, body) for caller in callers]
        assert " ".join(str(reply.status_code) for reply in replies) == f"401 {statuses}", route
        for reply in replies[:-1]:
            text = re.sub(r'token":"[\w-]+', "", reply.text)  # A random secret can spell any short word.
            assert not re.search("123-45|region|ssn", text) or "attributes" in route, route
        assert "olivia" not in replies[1].text, route
    assert (owner.rows("LIST SHARES"), owner.rows("SHOW CREATE SHARE eu"), owner.rows("FROM customers")) == before


@pytest.mark.slow
def test_caller_who_only_reads_is_refused_by_all_but_the_reading_routes(server, owner, api):
    owner.execute(SHARE)
    server.connect("admin").execute("""
        CREATE ROLE apps; GRANT ROLE admin TO ROLE apps; GRANT ROLE apps TO olivia; CREATE SERVICE ACCOUNT bot;
        GRANT ROLE apps TO bot; GRANT SET ON ATTRIBUTE tenant TO ROLE apps; GRANT IMPERSONATE ON ROLE apps TO ROLE apps;
        CREATE USER pool PASSWORD 'pool-secret'; GRANT ROLE apps TO pool""")
    token = owner.value("CREATE TOKEN customer ATTRIBUTE tenant = '1'")
    callers = [api(token=token), api("olivia", token), *(api("pool", role=role) for role in ("olivia", "apps", "bot"))]
    for route, body, _ in ROUTES:
        for reply in (send(caller, route, body) for caller in callers):
            assert reply.status_code == READING.get(route, 403), route
            assert route in READING or reply.json()["detail"].endswith("which only reads shares"), route
            assert "md:_share" not in reply.text, route


@pytest.mark.slow
def test_member_of_a_team_gets_from_each_route_what_the_service_account_would(server, owner, api):
    owner.execute(f"{SHARE}; GRANT READ ON SHARE eu TO maria")
    server.connect("admin").execute(
        "CREATE SERVICE ACCOUNT team; GRANT ROLE admin TO team; GRANT IMPERSONATE ON USER team TO olivia"
    )
    member = api("olivia", role="team")
    for route, body, statuses in ROUTES:
        assert str(send(member, route, body).status_code) == statuses.split()[2], route


def test_explorer_opens_a_share_as_attach_does(server, owner, api):
    url = owner.value(SHARE)
    owner.execute("GRANT READ ON SHARE eu TO maria")
    maria, as_finn = api("maria"), {"url": url, "view_as": {"type": "user", "name": "finn"}}
    assert maria.post("/explorer/rows", json=TABLE | {"source": {"url": url}}).json()["rows"] == [["1"], ["2"]]
    [schema] = maria.post("/explorer/schemas", json={"url": url}).json()
    assert [table["name"] for table in schema["tables"]] == ["customers"]
    for route in ("/explorer/rows", "/explorer/columns"):
        hidden, absent = (
            maria.post(route, json=TABLE | {"table_name": name, "source": {"url": url}})
            for name in ("orders", "ordres")
        )
        assert (hidden.status_code, hidden.text.replace("orders", "ordres")) == (400, absent.text)
    assert maria.post("/explorer/schemas", json=as_finn).status_code == 403
    assert {api(user).post("/explorer/schemas", json={"url": url}).status_code for user in ("gus", "admin")} == {404}
