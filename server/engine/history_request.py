"""Works out which rows and columns of a history a statement can need, so that the front reads no others."""

from datetime import UTC, datetime, timedelta

from policy.rewrite.pushdown import Demand
from server.engine.duck.connection import Connection
from server.ipc.callbacks import NeedHistory
from server.ipc.listings import HISTORIES

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# No row is as late as this, and Python's times end soon after.
_LATEST_MICROSECONDS = 250_000_000_000 * 10**6
_NAMES = ("share_id", "share_name", "owner_name", "user_name")


def history_request(name: str, demand: Demand | None, sql: str, connection: Connection) -> NeedHistory:
    """DuckDB reads the constants, in the statement's time zone. One that it cannot read narrows nothing."""
    columns = HISTORIES[name]
    if demand is None:
        return NeedHistory(name, tuple(column.name for column in columns))
    starts, ends, among = list[datetime](), list[datetime](), dict[str, tuple[str, ...]]()
    for column, operator, constants in demand.comparisons(columns, sql):
        if column in _NAMES and operator in ("=", "IN"):
            [(values,)] = connection.run(f"SELECT [{constants}]")
            among[column] = tuple(values)
        elif column == "ts" and operator in ("=", "<", "<=", ">", ">="):
            [(number,)] = connection.run(f"SELECT TRY(system.main.epoch_us(CAST({constants} AS TIMESTAMPTZ)))")
            if number is not None:
                moment = _EPOCH + timedelta(microseconds=min(max(number, 0), _LATEST_MICROSECONDS))
                starts += [moment] * (operator[0] != "<")
                ends += [moment + datetime.resolution] * (operator[0] != ">")
    return NeedHistory(name, demand.columns_among(columns), max(starts, default=None), min(ends, default=None), among)
