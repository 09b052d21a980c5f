"""A body is parsed and checked on the thread that serves everyone's requests, so the work on one is bounded."""

import json

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_values_in_a_body_are_counted_before_it_is_parsed(api, encoding):
    maria, headers = api("maria"), {"Content-Type": "application/json"}
    never_closed = r'{"a": "\\", "b": "\"", "c": [' + '[], "", 1, {}, ' * 125_000
    reply = maria.post("/saved-queries", content=never_closed.encode(encoding), headers=headers)
    assert reply.json().get("sqlstate") == "54000" and "500,000" in reply.json()["detail"]
    reply = api("olivia").post("/saved-queries", content=never_closed.encode(encoding), headers=headers)
    assert reply.status_code == 422
    text = '\\"[1,' * 260_000
    query = json.dumps({"sql": "SELECT length($1)", "params": [text]})
    assert maria.post("/query", content=query.encode(encoding), headers=headers).json()["rows"] == [[len(text)]]


def test_checking_stops_at_the_first_bad_item_and_the_first_unknown_field(api):
    maria = api("maria")

    def faults(method, route, body):
        reply = maria.request(method, route, json=body)
        assert reply.status_code == 422
        return [fault.partition(":")[0] for fault in reply.json()["detail"].split("; ")]

    table = {"schema_name": "main", "table_name": "t", "row_filter": None, "columns": [{"name": "a"}, {}, {}]}
    edit = {"database": "d", "version": None, "include_pattern": [1, 2], "tables": [table, {}]}
    assert faults("PUT", "/shares/s", edit) == ["include_pattern.0", "tables.0.columns.1.name"]
    assert faults("POST", "/tokens", {"token_name": "t", "attributes": {"a": 1, "b": 2}}) == ["attributes.a"]
    assert faults("POST", "/query", {f"x{n}": n for n in range(100)} | {"sql": "SELECT 1"}) == ["x0"]
