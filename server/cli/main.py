"""The `duckshare` command."""

import signal
import threading

from server.logs import configure_logging
from server.node import Node
from server.settings import Settings


def main() -> None:
    configure_logging()
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with Node(Settings()) as node:
        print(f"duckshare is listening on 127.0.0.1 port {node.port}", flush=True)
        stop.wait()
