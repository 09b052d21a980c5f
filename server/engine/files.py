"""Requests that make or copy whole database files."""

from dataclasses import dataclass

from policy.quoting import quote_identifier, quote_literal
from server.engine.connection import Connection
from server.engine.front import Front
from server.engine.messages import Question
from server.engine.sandbox import open_sandbox
from server.engine.state import EngineState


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


def run_file_request(request: object, state: EngineState, front: Front) -> object:
    match request:
        case PauseCommits():
            with state.sources.committing(changes_definitions=False):
                return front.ask(Paused())
        case SettleFile(path, name):
            with open_sandbox(state.config) as instance:
                connection = Connection(instance)
                connection.run(f"ATTACH {quote_literal(path)} AS {quote_identifier(name)} (TYPE duckdb)")
                connection.run(f"CHECKPOINT {quote_identifier(name)}")
                connection.close()
            return None
    raise TypeError(f"unknown request {type(request).__name__}")
