from datetime import UTC, datetime

import duckdb

from policy.rewrite.analyze import read_references
from server.engine.duck.connection import Connection
from server.engine.history_request import history_request
from server.ipc.callbacks import NeedHistory


def test_front_is_asked_for_only_the_named_columns_times_shares_and_users():
    sql = """SELECT outcome FROM md_information_schema.access_history
        WHERE ts >= DATE '2026-03-01' AND ts < '2026-03-02 00:00+00'
        AND share_name = 'it''s' AND user_name IN ('a', 'b')"""
    connection = Connection(duckdb.connect())
    connection.set_time_zone("Asia/Kolkata")
    [table] = read_references(sql, False, 1000, None).tables
    assert history_request("access_history", table.demand, sql, connection) == NeedHistory(
        "access_history",
        ("ts", "user_name", "share_name", "outcome"),
        datetime(2026, 2, 28, 18, 30, tzinfo=UTC),
        datetime(2026, 3, 2, 0, 0, 0, 1, tzinfo=UTC),
        {"share_name": ("it's",), "user_name": ("a", "b")},
    )
