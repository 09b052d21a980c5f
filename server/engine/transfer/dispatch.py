"""Requests that make or copy whole database files."""

from policy.sql.quoting import quote_identifier, quote_literal
from server.engine.connections import Connections
from server.engine.duck.connection import Connection
from server.engine.engine import Engine
from server.engine.front_client import FrontClient
from server.engine.sandbox.duckdb_config import open_sandbox
from server.engine.transfer.apply_ddl import private_catalog
from server.engine.transfer.change_databases import change_databases
from server.engine.transfer.copies import run_copy
from server.engine.transfer.import_file import import_file
from server.engine.transfer.macros import export_macros
from server.ipc import file_requests, policy_requests
from server.ipc.callbacks import Paused


def run_file_request(request: object, engine: Engine, connections: Connections, front: FrontClient) -> object:
    match request:
        case file_requests.PauseCommits(database_id):
            with engine.sources.holding_files([database_id] if database_id else None):
                return front.ask(Paused())
        case file_requests.CreateFile(path):
            engine.disk.require_room()
            with private_catalog(engine.sources, path):
                return None
        case file_requests.CheckpointFile(path, name):
            engine.disk.require_room()  # The new file counts, and is removed if this fails.
            with open_sandbox(engine.config) as instance:
                connection = Connection(instance)
                connection.run(f"ATTACH {quote_literal(path)} AS {quote_identifier(name)} (TYPE duckdb)")
                connection.run(f"CHECKPOINT {quote_identifier(name)}")
                connection.close()
            return None
        case file_requests.ImportFile():
            engine.disk.require_room()
            return import_file(request, engine.config, connections)
        case policy_requests.ChangeDatabases():
            change_databases(request, engine, connections, front)
            return None
        case policy_requests.ExportMacros():
            return export_macros(request, engine, connections)
        case file_requests.CopyToDatabase() | file_requests.CopyToFile() | file_requests.CopyToFolder():
            return run_copy(request, engine, connections, front)
    raise TypeError(f"unknown request {type(request).__name__}")
