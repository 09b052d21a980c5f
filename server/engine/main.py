"""An engine's process."""

import fcntl
import os
import pickle
import socket
import sys
import threading
import time
from contextlib import closing, suppress

from server.base.child_process import code_paths, set_up_child
from server.base.hide_pandas import hide_pandas
from server.base.landlock import confine
from server.base.logs import configure_logging
from server.engine.engine import Engine
from server.engine.loading.files.arriving import remove_leftovers
from server.engine.memory_limit import MemoryLimit
from server.engine.sandbox.duckdb_config import open_sandbox
from server.engine.worker import Worker
from server.ipc.channel import Channel
from server.ipc.control import CONTROL_MESSAGE_BYTES, Interrupt, NewChannel, SetMemoryLimit
from server.ipc.data_versions import DataVersions
from server.ipc.values import EngineConfig

# DuckDB allows expressions 1,000 deep, and walking one takes several Python frames a level.
_RECURSION_LIMIT = 20_000
_STACK_BYTES = 64 * 1024 * 1024
_STOP_GRACE_SECONDS = 5
# Ordinary commits take milliseconds. One that takes this long is checkpointing, and others wait behind it.
_LONG_COMMIT_SECONDS = 1


def run_engine(config: EngineConfig, control: socket.socket) -> None:
    hide_pandas()
    _set_up_process(config)
    # DuckDB's own lock on a file is lost as soon as SQL reads that file. This one lasts as long as the process.
    fcntl.flock(os.open(config.databases, os.O_RDONLY), fcntl.LOCK_EX)
    remove_leftovers(config.files)
    writable = (config.files, config.databases, config.snapshots, config.scratch)
    confine((*code_paths(config.files), config.fetched), writable)
    with open_sandbox(config) as instance, closing(MemoryLimit(instance, config.memory_mib)) as memory_limit:
        engine = Engine(config, instance, DataVersions(_receive(control)[1][0]))  # The first message brings only that.
        workers: dict[int, tuple[Worker, threading.Thread]] = {}

        def serve(channel_id: int) -> None:
            try:
                workers[channel_id][0].serve()
            finally:
                del workers[channel_id]

        while True:
            message, descriptors = _receive(control)
            if isinstance(message, NewChannel):
                worker = Worker(Channel(socket.socket(fileno=descriptors[0])), engine)
                thread = threading.Thread(target=serve, args=(message.channel_id,), daemon=True)
                workers[message.channel_id] = worker, thread
                thread.start()
            elif isinstance(message, Interrupt):
                if found := workers.get(message.channel_id):
                    with suppress(Exception):  # Its connection may be closing.
                        found[0].interrupt(message.request_number)
                if (since := engine.sources.committing_since) and time.monotonic() - since > _LONG_COMMIT_SECONDS:
                    with suppress(OSError):
                        control.send(b"!", socket.MSG_DONTWAIT)
            elif isinstance(message, SetMemoryLimit):
                memory_limit.set(message.mib)
            else:
                break
        deadline = time.monotonic() + _STOP_GRACE_SECONDS
        while workers and time.monotonic() < deadline:
            for worker, _ in list(workers.values()):
                with suppress(Exception):
                    worker.interrupt()
            time.sleep(0.01)
        if workers:
            os._exit(0)  # What was committed is in the WAL.
        engine.stored_slices.close()
        engine.spare_connections.close()
        engine.sources.connection.close()


def _receive(control: socket.socket) -> tuple[object, list[int]]:
    data, descriptors = b"", list[int]()
    while len(data) < CONTROL_MESSAGE_BYTES:
        try:
            more, more_descriptors, _, _ = socket.recv_fds(control, CONTROL_MESSAGE_BYTES - len(data), 1)
        except OSError:
            more = b""
        if not more:
            os._exit(0)  # The front process is gone, and the next one needs our files.
        data, descriptors = data + more, descriptors + more_descriptors
    return pickle.loads(data), descriptors


def _set_up_process(config: EngineConfig) -> None:
    set_up_child(config.files)  # A builder's relative paths resolve here.
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    configure_logging(config.log_format)
