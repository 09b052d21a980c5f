"""An engine's process. The fork server imports this module once, so that a new engine has nothing left to load."""

import ctypes
import os
import pickle
import resource
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from server.engine.channel import Channel
from server.engine.messages import EngineConfig, Interrupt, NewChannel
from server.engine.sandbox import open_sandbox
from server.engine.state import EngineState
from server.engine.worker import Worker
from server.logs import configure_logging

CONTROL_MESSAGE_BYTES = 256
"""Each is padded to this, so that a descriptor arrives with its own message."""

# DuckDB allows expressions 1,000 deep, and walking one takes several Python frames a level.
_RECURSION_LIMIT = 20_000
_STACK_BYTES = 64 * 1024 * 1024
_STOP_GRACE_SECONDS = 5
_PR_SET_PDEATHSIG = 1


def run_engine(config: EngineConfig, control: socket.socket) -> None:
    _set_up_process(config)
    with open_sandbox(config) as instance:
        state = EngineState(config, instance)
        workers: dict[int, tuple[Worker, threading.Thread]] = {}

        def serve(channel_id: int) -> None:
            try:
                workers[channel_id][0].serve()
            finally:
                del workers[channel_id]

        while True:
            message, descriptors = _receive(control)
            if isinstance(message, NewChannel):
                worker = Worker(Channel(socket.socket(fileno=descriptors[0])), state)
                thread = threading.Thread(target=serve, args=(message.channel_id,), daemon=True)
                workers[message.channel_id] = worker, thread
                thread.start()
            elif isinstance(message, Interrupt):
                if found := workers.get(message.channel_id):
                    with suppress(Exception):  # Its connection may be closing.
                        found[0].interrupt(message.request_number)
            else:
                break
        deadline = time.monotonic() + _STOP_GRACE_SECONDS
        while workers and time.monotonic() < deadline:
            time.sleep(0.01)
        if workers:
            os._exit(0)  # What was committed is in the WAL.
        state.sources.connection.close()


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
    # Ctrl-C reaches the whole process group, and the front stops its engines in order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # When memory runs out, the kernel should take an engine before the front.
            Path("/proc/self/oom_score_adj").write_text("500")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core would hold the owner's data.
    os.umask(0o077)
    os.environ.clear()
    os.chdir(config.files)  # Where a builder's relative paths resolve.
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    configure_logging()
