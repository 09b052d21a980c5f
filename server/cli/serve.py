"""`duckshare serve`."""

import sys

from server.base.logs import LogFormat, LogLevel, configure_logging
from server.base.settings import Settings
from server.commands.accounts.dispatch import FIRST_ADMIN
from server.node.node import Node


def set_up_process(log_format: LogFormat, log_level: LogLevel = "warning") -> None:
    """Prepares the process of a command that starts engines. Call it once the settings have been read."""
    configure_logging(log_format, log_level)
    del sys.argv[1:]  # multiprocessing hands them to each engine, and a URL among them may hold a password.


def start_node(settings: Settings) -> Node:
    set_up_process(settings.log_format, settings.log_level)
    return Node(settings)


def announce(node: Node) -> None:
    show_generated_password(node.generated_password)
    if not node.settings.replica:
        print(f"The console is at {node.http_url}/")
    print(f"The HTTP API is described at {node.http_url}/api/v1/openapi.json")
    # This comes last, since scripts wait for this line.
    print(f"duckshare is listening on {node.settings.host} port {node.port}", flush=True)


def show_generated_password(password: str | None) -> None:
    if password is not None:
        print(f'Created the user "{FIRST_ADMIN}". Its password is shown only this once: {password}', flush=True)
