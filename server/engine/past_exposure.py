"""Works out what a share showed at some time, from the record of its policy and its definitions."""

from dataclasses import replace

from policy.lint.exposure_rows import ExposedColumn, reader_exposure_rows
from server.engine.connections import Connections
from server.engine.engine import Engine
from server.engine.transfer.apply_ddl import working_connection
from server.engine.transfer.empty_tables import empty_source
from server.ipc.audit_requests import FindPastExposure, ResolveTime


def find_past_exposure(
    request: FindPastExposure, engine: Engine, connections: Connections
) -> list[list[ExposedColumn]]:
    with (
        empty_source(request.database_name, request.definitions, engine, connections) as source,
        engine.policy_checks.surveying_apart("", request.policy, source) as survey,
    ):
        asked = replace(survey, only_tables=request.table and frozenset({request.table}))
        return reader_exposure_rows(asked, request.identities)


def resolve_time(request: ResolveTime, engine: Engine, connections: Connections) -> int | None:
    with working_connection(engine.instance, connections) as connection:
        connection.set_time_zone(request.time_zone)
        microseconds: int | None = connection.run(f"SELECT epoch_us({request.expression})")[0][0]
    return microseconds
