"""The description from which the API page is made."""

import json
import re
import shlex
from itertools import pairwise

import pytest


@pytest.fixture
def described(api):
    return api().get("/openapi.json").json()


def operations(described):
    return {f"{method.upper()} {path}": each for path, of in described["paths"].items() for method, each in of.items()}


def follow(client, operation, files):
    """Sends what the operation's example would."""
    words = shlex.split(operation["x-codeSamples"][0]["source"].replace("\\\n", ""))
    after = dict(pairwise(words))
    url = next(word for word in words if word.startswith("$URL")).replace("$URL", str(client.base_url.join("/"))[:-1])
    body = {"json": json.loads(after["-d"])} if "-d" in after else {"content": files.get(after.get("-T"))}
    return client.request(after.get("-X", "GET"), url, **body)


def test_every_route_and_every_option_is_described(described):
    found = operations(described)
    assert len({each["operationId"] for each in found.values()}) == len(found)
    assert [route for route, each in found.items() if not each.get("description")] == []
    lacking = [
        (route, p["name"]) for route, o in found.items() for p in o.get("parameters", ()) if "description" not in p
    ]
    waiting = [each.get("requestBody", {}) for each in found.values()]
    for part in waiting:
        for name in re.findall(r"#/components/schemas/([\w-]+)", json.dumps(part)):
            if (model := described["components"]["schemas"][name]) not in waiting:
                waiting.append(model)
                lacking += [(name, key) for key, field in model["properties"].items() if "description" not in field]
    assert lacking == []


@pytest.mark.slow
def test_every_example_is_a_valid_request(server, api, described):
    guest = api(token=(gus := server.connect("gus")).value("CREATE TOKEN examples READ ONLY"))
    for route, operation in operations(described).items():
        if route != "POST /api/v1/session":  # A failed login would count against this address in later tests.
            reply = follow(guest, operation, {})
            assert reply.status_code in (200, 204, 400, 401, 403, 404), (route, reply.text)
            assert "Not Found" not in reply.text, route
    gus.execute("DROP TOKEN examples")


def test_examples_upload_a_table_and_share_it(server, api, described):
    olivia, found = api(token=server.connect("olivia").value("CREATE TOKEN examples")), operations(described)
    for route in (
        "PUT /databases/{database}/tables/{table}",
        "PUT /shares/{share}",
        "PUT /shares/{share}/grants/{type}/{name}",
    ):
        reply = follow(olivia, found[route.replace(" ", " /api/v1")], {"orders.csv": b"id,region\n1,EU\n2,US\n"})
        assert reply.status_code == 200, reply.text
    assert server.connect("maria", "eu_sales").rows("FROM orders") == [(1, "EU")]
