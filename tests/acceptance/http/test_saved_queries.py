import pytest

from catalog.accounts.saved_queries import MAX_SAVED_QUERIES_PER_USER, MAX_SAVED_SQL_BYTES
from catalog.errors import StatementError
from catalog.store.store import Store

QUERY = {"name": "Große <Kunden>", "database": "olivia.eu", "sql": "SELECT '🦆'\n-- 'as typed'"}


@pytest.fixture
def kim(server, api):
    server.connect("admin").execute("CREATE USER kim PASSWORD 'kim-secret'")
    return api("kim")


def save(caller, **changes):
    return caller.post("/saved-queries", json=QUERY | changes)


def listed(caller, field="name"):
    return [query[field] for query in caller.get("/saved-queries").raise_for_status().json()]


def test_query_is_saved_as_typed_then_renamed_and_deleted(kim):
    saved = save(kim).json()
    assert QUERY.items() <= saved.items()
    assert kim.get("/saved-queries").json() == [saved]
    save(kim, name="also")
    assert listed(kim) == ["also", QUERY["name"]]
    route = f"/saved-queries/{saved['id']}"
    assert kim.put(route, json=QUERY | {"name": "Zeta", "sql": "FROM t"}).json()["id"] == saved["id"]
    assert (listed(kim), listed(kim, "sql")) == (["also", "Zeta"], [QUERY["sql"], "FROM t"])
    assert [kim.delete(route).status_code for _ in range(2)] == [204, 404]
    assert listed(kim) == ["also"]


def test_refused_change_leaves_the_saved_query(kim):
    saved, _ = save(kim).json(), save(kim, name="taken")
    for changes, status, words in [
        ({"name": "TAKEN"}, 409, "already exists"),
        ({"name": "taken "}, 400, "end with a space"),
        ({"name": "n" * 256}, 400, "longer than 255 bytes"),
        ({"name": "new", "sql": "é" * (MAX_SAVED_SQL_BYTES // 2 + 1)}, 400, "longer than 65536 bytes"),
        ({"name": "new", "sql": "\0"}, 422, "NUL"),
        ({"name": "new", "database": "d" * 1001}, 422, "at most 1000"),
    ]:
        for reply in (save(kim, **changes), kim.put(f"/saved-queries/{saved['id']}", json=QUERY | changes)):
            assert (reply.status_code, words in reply.json()["detail"]) == (status, True), reply.text
    assert kim.get("/saved-queries").json()[0] == saved


def test_nobody_else_sees_or_changes_a_saved_query(server, kim, api):
    saved, admin, own = save(kim).json(), server.connect("admin"), server.connect("kim")
    admin.execute("""
        CREATE USER pool PASSWORD 'pool-secret'; CREATE SERVICE ACCOUNT team; GRANT SET ON ATTRIBUTE tenant TO kim;
        GRANT IMPERSONATE ON USER kim TO pool; GRANT IMPERSONATE ON USER team TO kim""")
    route = f"/saved-queries/{saved['id']}"
    for other in (api("admin"), api("pool"), api("kim", role="team")):
        assert listed(other) == []
        assert (other.put(route, json=QUERY).status_code, other.delete(route).status_code) == (404, 404)
    customer = api(token=own.value("CREATE TOKEN customer ATTRIBUTE tenant = '1'"))
    read_only = api(token=own.value("CREATE TOKEN bi READ ONLY"))
    for limited, status in ((customer, 403), (api("pool", role="kim"), 403), (read_only, 200)):
        assert limited.get("/saved-queries").status_code == status
        changes = save(limited, name="new"), limited.put(route, json=QUERY), limited.delete(route)
        assert [reply.status_code for reply in changes] == [403] * 3
    assert kim.get("/saved-queries").json() == [saved]
    admin.execute("DROP USER kim; CREATE USER kim PASSWORD 'kim-secret'")
    assert listed(api("kim")) == []


def test_user_at_the_limit_can_change_a_query_but_add_none(tmp_path):
    with Store(tmp_path / "catalog.sqlite") as store, store.write() as catalog:
        full, other = (catalog.users.create(name).id for name in ("full", "other"))
        queries = catalog.saved_queries
        made = [queries.create(full, f"q{n}", "d", "") for n in range(MAX_SAVED_QUERIES_PER_USER)]
        with pytest.raises(StatementError, match="more than 200 saved queries"):
            queries.create(full, "more", "d", "")
        assert queries.replace(full, made[0].id, "q0", "d", "FROM t") in queries.of_user(full)
        assert [queries.create(other, "q0", "d", "")] == queries.of_user(other)
