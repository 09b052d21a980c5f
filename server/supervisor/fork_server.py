"""The process that engines and fetchers are forked from."""

import importlib
import multiprocessing
import os
import signal
import socket
from multiprocessing import forkserver, resource_tracker

from server.ipc.values import EngineConfig

# They are named, and not imported, so that the front process never loads their code.
_ENGINE_MODULE = "server.engine.main"
_PRELOADED_MODULE = "server.engine.preload"
_FETCHER_MODULE = "server.fetcher.main"
_PRIVATE_PREFIXES = ("DUCKSHARE_", "PG", "AWS_")


def run_engine(config: EngineConfig, control: socket.socket) -> None:
    """The first function that a new engine's process runs."""
    importlib.import_module(_ENGINE_MODULE).run_engine(config, control)


def run_fetcher(front: socket.socket) -> None:
    importlib.import_module(_FETCHER_MODULE).run_fetcher(front)


def start_fork_server() -> None:
    """Returns at once, while the fork server loads DuckDB, so that the first statement need not wait for that."""
    # It runs as `python -c`, which would otherwise import a `server.py` of the working folder in place of ours.
    os.environ["PYTHONSAFEPATH"] = "1"
    multiprocessing.get_context("forkserver").set_forkserver_preload([_PRELOADED_MODULE, __name__])
    resource_tracker.ensure_running()  # This comes first, because starting it unblocks the signals below.
    # A terminal or a service manager signals the whole group, and the engines would die with their parent in
    # mid-drain. The fork server inherits this mask, and exits once the front process and the engines have.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGINT, signal.SIGTERM})
    # These variables hold passwords, which every engine would otherwise have in its memory.
    secrets = {name: os.environ.pop(name) for name in list(os.environ) if name.upper().startswith(_PRIVATE_PREFIXES)}
    try:
        forkserver.ensure_running()
    finally:
        os.environ.update(secrets)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
