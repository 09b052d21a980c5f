import httpx
import pytest

from tests.support.harness import password_of


@pytest.fixture
def api(server):
    """Makes a client: a stranger's, a user's who has logged in as a browser does, or a token's."""
    clients = []

    def make(user=None, token=None):
        client = httpx.Client(base_url=f"http://127.0.0.1:{server.http_port}/api/v1", timeout=60, verify=False)
        clients.append(client)
        if token:
            client.headers["Authorization"] = f"Bearer {token}"
        elif user:
            session = client.post("/session", json={"user_name": user, "password": password_of(user)})
            client.headers["X-CSRF-Token"] = session.raise_for_status().json()["csrf_token"]
        return client

    yield make
    for client in clients:
        client.close()
