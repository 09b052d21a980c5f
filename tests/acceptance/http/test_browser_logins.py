import socket

import psycopg
import pytest


@pytest.fixture
def admin(server):
    admin = server.connect("admin")
    admin.execute("CREATE USER dee PASSWORD 'dee-secret'")
    return admin


def log_in(client, user, password, **headers):
    return client.post("/session", json={"user_name": user, "password": password}, headers=headers)


def test_cookie_is_out_of_reach_of_scripts_and_other_sites(api):
    reply = log_in(api(), "maria", "maria-secret")
    assert {"HttpOnly", "SameSite=strict"} <= set(reply.headers["Set-Cookie"].split("; "))
    for page in (reply, api().get(reply.url.join("/")), api().get(reply.url.join("/static/main.js"))):
        policy = page.headers["Content-Security-Policy"]
        assert page.status_code == 200
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_change_by_cookie_needs_the_csrf_token_and_our_own_page(admin, api):
    dee, token = api("dee"), {"token_name": "t"}
    foreign = [{"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}]
    for headers in (*foreign, {"X-CSRF-Token": ""}, {"X-CSRF-Token": api("maria").headers["X-CSRF-Token"]}):
        assert dee.post("/tokens", json=token, headers=headers).status_code == 403
    assert {log_in(api(), "dee", "dee-secret", **headers).status_code for headers in foreign} == {403}
    assert dee.get("/tokens").json() == []
    assert dee.post("/tokens", json=token, headers={"Origin": str(dee.base_url.join("/"))[:-1]}).status_code == 200


@pytest.mark.parametrize(
    "change",
    [
        "ALTER USER dee PASSWORD 'other'; ALTER USER dee PASSWORD 'dee-secret'",
        "ALTER USER dee DISABLE; ALTER USER dee ENABLE",
        "DROP USER dee; CREATE USER dee PASSWORD 'dee-secret'",
    ],
)
def test_login_ends_for_good_with_its_password_or_its_user(admin, api, change):
    dee = api("dee")
    admin.execute(change)
    assert dee.get("/session").status_code == 401


def test_copy_of_a_cookie_is_of_no_use_after_logout(admin, api):
    dee, thief = api("dee"), api()
    thief.cookies = dict(dee.cookies)
    assert thief.get("/session").status_code == 200
    dee.delete("/session")
    assert thief.get("/session").status_code == 401


def test_login_by_token_has_that_tokens_rights_and_life(server, admin, api):
    dee, browser = server.connect("dee"), api()
    session = log_in(browser, "dee", dee.value("CREATE TOKEN t READ ONLY")).json()
    assert session["read_only"]
    refusal = browser.patch("/users/dee", json={"password": "new"}, headers={"X-CSRF-Token": session["csrf_token"]})
    assert refusal.json()["sqlstate"] == "25006"
    dee.execute("DROP TOKEN t")
    assert browser.get("/session").status_code == 401


def test_guesses_look_alike_count_against_the_wire_and_reach_no_log(server, api):
    server.connect("admin").execute("CREATE USER eve PASSWORD 'eve-secret'")
    stranger = api()
    assert log_in(stranger, "typed-password", "x").json() == log_in(stranger, "eve", "guessed-password").json()
    assert {log_in(stranger, "eve", "guessed-password").status_code for _ in range(19)} == {401}
    assert log_in(stranger, "eve", "eve-secret").status_code == 429
    with pytest.raises(psycopg.OperationalError, match="too many failed logins"):
        server.connect("eve")
    assert "-password" not in server.log_file.read_text()


@pytest.mark.parametrize(
    "body",
    [rb'{"password": "hunter2"}', rb'{"user_name": "a", "password": "hunter2\ud800"}', b'{"hunter2', rb'["\u0000"]'],
)
def test_malformed_login_is_refused_without_being_quoted(api, body):
    reply = api().post("/session", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == 422
    assert "hunter2" not in reply.text


@pytest.mark.parametrize(
    ("route", "header", "status"),
    [
        ("POST /api/v1/session", "Content-Length: 10001", 413),
        ("POST /api/v1/session", "Transfer-Encoding: chunked", 411),
        ("POST /api/v1/roles", "Content-Length: 5", 401),
        ("PUT /api/v1/databases/d", "Content-Length: 5", 401),
    ],
)
def test_strangers_body_is_refused_before_it_is_read(server, route, header, status):
    with socket.create_connection(("127.0.0.1", server.http_port), 5) as stranger:
        stranger.sendall(f"{route} HTTP/1.1\r\nHost: x\r\n{header}\r\n\r\n".encode())
        assert stranger.recv(12) == f"HTTP/1.1 {status}".encode()
