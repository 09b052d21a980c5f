"""A throwaway PostgreSQL, the judge of what belongs on the wire. Tests that use it are marked `system`."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

DEBIAN_PROGRAMS = "/usr/lib/postgresql/15/bin"


def run_program(name, *arguments, folder, user):
    program = shutil.which(name, path=DEBIAN_PROGRAMS) or shutil.which(name)
    if program is None:
        pytest.fail(f"{name} is not installed: these tests need PostgreSQL 15")
    finished = subprocess.run([program, *arguments], cwd=folder, user=user, capture_output=True, text=True)
    if finished.returncode:
        log = folder / "log"
        pytest.fail(f"{name} failed:\n{finished.stderr}{log.read_text() if log.exists() else ''}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """The URL of an empty cluster, as its superuser. Tests share it, so make a database for what you store."""
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's temporary folders.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="duckshare-postgres-") as name:
        folder = Path(name)
        if user:
            shutil.chown(folder, user)
        cluster = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        run_program("initdb", "--pgdata=data", *cluster, folder=folder, user=user)
        port = free_port()
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c TimeZone=UTC"
        run_program("pg_ctl", "start", "--pgdata=data", "--log=log", "-o", options, folder=folder, user=user)
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            run_program("pg_ctl", "stop", "--pgdata=data", "--mode=immediate", folder=folder, user=user)
