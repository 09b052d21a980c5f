"""Holds a refresh that changes definitions to the guards of a swap."""

from collections.abc import Sequence
from dataclasses import replace

from catalog.records import Policy
from policy.sql.definitions import key_of
from policy.sql.quoting import fold
from server.engine.connections import Connections
from server.engine.duck.connection import Connection
from server.engine.duck.definitions_reader import read_relations
from server.engine.duck.mirror_record import mirrored_keys
from server.engine.engine import Engine
from server.engine.transfer.apply_ddl import working_connection
from server.engine.transfer.empty_tables import empty_source
from server.engine.transfer.swap_guards import examine, refusal
from server.ipc.mirror_requests import ShareEffect, UpdateMirror


def review_shares(
    request: UpdateMirror,
    shares: Sequence[tuple[str, str, Policy]],
    refreshing: Connection,
    engine: Engine,
    connections: Connections,
) -> tuple[ShareEffect, ...]:
    """Raises if the open transaction of `refreshing` would break a share or open it. No other commit may land."""
    if not shares:
        return ()
    old = engine.sources.live(request.database_id).source
    with working_connection(engine.instance, connections) as connection:
        replaced = mirrored_keys(connection, old.catalog) | mirrored_keys(refreshing, old.catalog)
    own, new = old.definitions, read_relations(refreshing, old.catalog)
    relations = {key: each for key, each in own.relations_by_key.items() if key not in replaced}
    relations |= {key: each for each in new.relations if (key := key_of(each.schema, each.name)) in replaced}
    schemas = {fold(schema.name): schema for schema in (*new.schemas, *own.schemas)}
    definitions = replace(
        own,
        schemas=tuple(schemas[name] for name in sorted(schemas)),
        relations=tuple(relations[key] for key in sorted(relations)),
    )
    # No other connection sees the refresh yet.
    with empty_source(old.database_name, definitions, engine, connections) as source:
        found = {share_id: examine(name, policy, old, source, engine, None) for share_id, name, policy in shares}
    if not request.force and (problems := [problem for each in found.values() for problem in each.problems]):
        hint = "Change the share, leave the table out with TABLES, or run REFRESH DATABASE … FORCE."
        raise refusal(f'refreshing "{old.database_name}"', problems, hint)
    return tuple(ShareEffect(share_id, each.findings, each.raw_before) for share_id, each in found.items())
