"""Requests that make or copy whole database files."""

from dataclasses import dataclass

from policy.sql.quoting import quote_identifier, quote_literal
from server.engine.connections import Connections
from server.engine.duck.connection import Connection
from server.engine.engine import Engine
from server.engine.front_client import FrontClient
from server.engine.sandbox.duckdb_config import open_sandbox
from server.engine.transfer.copies import CopyToDatabase, CopyToFile, CopyToFolder, run_copy
from server.engine.transfer.import_file import AdoptFile, adopt_file
from server.engine.transfer.swap import SwapFile, swap_file
from server.ipc.requests import Question


@dataclass(frozen=True)
class PauseCommits:
    """The engine asks Paused, and commits nothing until it has the answer."""


@dataclass(frozen=True)
class Paused(Question):
    pass


@dataclass(frozen=True)
class SettleFile:
    """Make the file if there is none, and fold its WAL into it."""

    path: str
    name: str
    needs_room: bool = True


def run_file_request(request: object, engine: Engine, connections: Connections, front: FrontClient) -> object:
    match request:
        case PauseCommits():
            with engine.sources.committing(changes_definitions=False):
                return front.ask(Paused())
        case SettleFile(path, name, needs_room):
            if needs_room:
                engine.disk.require_room()  # The new file counts, and is removed if this fails.
            with open_sandbox(engine.config) as instance:
                connection = Connection(instance)
                connection.run(f"ATTACH {quote_literal(path)} AS {quote_identifier(name)} (TYPE duckdb)")
                connection.run(f"CHECKPOINT {quote_identifier(name)}")
                connection.close()
            return None
        case AdoptFile():
            engine.disk.require_room()
            return adopt_file(request, engine.config, connections)
        case SwapFile():
            return swap_file(request, engine, connections, front)
        case CopyToDatabase() | CopyToFile() | CopyToFolder():
            return run_copy(request, engine, connections, front)
    raise TypeError(f"unknown request {type(request).__name__}")
