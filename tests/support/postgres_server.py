"""A throwaway PostgreSQL, the judge of what belongs on the wire. Tests that use it are marked `system`."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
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


class Postgres:
    def __init__(self, folder, user):
        self.folder, self._user, self.port = folder, user, free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        cluster = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._run("initdb", *cluster)

    @property
    def is_running(self):
        return (self.folder / "data" / "postmaster.pid").exists()

    def start(self):
        settings = "listen_addresses=127.0.0.1 unix_socket_directories= fsync=off TimeZone=UTC"
        self._run("pg_ctl", "start", "--log=log", "-o", " -c ".join([f"-p {self.port}", *settings.split()]))

    def kill(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, name, *arguments):
        run_program(name, "--pgdata=data", *arguments, folder=self.folder, user=self._user)


@contextmanager
def running_postgres():
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's temporary folders.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="duckshare-postgres-") as name:
        if user:
            shutil.chown(name, user)
        server = Postgres(Path(name), user)
        server.start()
        try:
            yield server
        finally:
            if server.is_running:
                server.kill()


def new_database(url, options=""):
    """Creates a database with a name of its own, and returns its URL."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} {options}")
    return f"{url.rpartition('/')[0]}/{name}"


@pytest.fixture(scope="session")
def postgres():
    """Gives the superuser's URL of an empty cluster. Tests share it, so make a database for what you store."""
    with running_postgres() as server:
        yield server.url


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.system)])
def catalog_location(request, tmp_path):
    """A test that takes this runs on a catalog in SQLite, and on one in PostgreSQL."""
    is_file = request.param == "sqlite"
    return tmp_path / "catalog.sqlite" if is_file else new_database(request.getfixturevalue("postgres"))
