"""A real server in a process of its own, and the small cast of users that every test shares."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import httpx
import psutil
import psycopg
from prometheus_client.parser import text_string_to_metric_families

from policy.sql.quoting import quote_identifier, quote_literal

DUCKSHARE = str(Path(sys.executable).with_name("duckshare"))
ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"

CAST = """
    CREATE USER olivia PASSWORD 'olivia-secret' EMAIL 'olivia@acme.com';
    CREATE USER omar PASSWORD 'omar-secret' EMAIL 'omar@acme.com';
    CREATE USER maria PASSWORD 'maria-secret' EMAIL 'maria@acme.com';
    CREATE USER finn PASSWORD 'finn-secret' EMAIL 'finn@acme.com';
    CREATE USER gus PASSWORD 'gus-secret' EMAIL 'gus@partner.io' GUEST;
    GRANT ROLE builder TO USER olivia;
    GRANT ROLE builder TO USER omar;
"""
"""Olivia and Omar are builders, Maria and Finn explorers, and Gus is a guest."""

_BUILDERS = ("olivia", "omar", "admin")
_USERS, _ROLES = "SELECT name FROM users", "SELECT name FROM roles"
_DATABASES = "SELECT users.name, databases.name FROM databases JOIN users ON users.id = owner_id"
_TOKENS = "SELECT users.name, tokens.name FROM tokens JOIN users ON users.id = user_id"


def password_of(user):
    return f"{user}-secret"


def wait_until(condition, seconds=60, ignoring=(psycopg.Error, httpx.TransportError)):
    """Polls until the condition gives a true value, and returns that. An error in `ignoring` counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if outcome := condition():
                return outcome
        except ignoring as error:
            outcome = error
        assert time.monotonic() < deadline, f"still {outcome!r}"
        time.sleep(0.02)


class Connection(psycopg.Connection):
    def rows(self, sql, parameters=None):
        return self.execute(sql, parameters).fetchall()

    def value(self, sql, parameters=None):
        [(value,)] = self.rows(sql, parameters)
        return value

    def column(self, sql, parameters=None):
        return [value for (value,) in self.rows(sql, parameters)]

    def described(self, sql):
        """Returns the names of the columns that Parse and Describe give, or else the error's text."""
        self.pgconn.prepare(b"", sql.encode())
        result = self.pgconn.describe_prepared(b"")
        return result.error_message.decode() or [result.fname(index).decode() for index in range(result.nfields)]

    def error(self, sql, parameters=None):
        try:
            self.execute(sql, parameters)
        except psycopg.Error as error:
            return error
        raise AssertionError(f"no error from: {sql}")


class Server:
    def __init__(self, folder, **settings):
        """`settings` are passed as DUCKSHARE_* variables. The log and the data folder are made inside `folder`."""
        self.data_dir, self.log_file = Path(folder) / "data", Path(folder) / "server.log"
        self.settings = {"port": 0, "http_port": 0, "admin_password": password_of("admin")} | settings
        self.process = None
        self._connections = []

    def start(self):
        variables = {f"DUCKSHARE_{name.upper()}": str(value) for name, value in self.settings.items()}
        environment = os.environ | variables | {"DUCKSHARE_DATA_DIR": str(self.data_dir)}
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [DUCKSHARE, "serve"], env=environment, stdout=subprocess.PIPE, stderr=log, text=True
            )
        for line in self.process.stdout:
            if match := re.search(r":(\d+)/api/", line):
                self.http_port = int(match[1])
            if match := re.search(r"listening on .* port (\d+)", line):
                self.port = int(match[1])
                return self
        raise AssertionError(f"the server did not start:\n{self.log_file.read_text()}")

    def stop(self, how=signal.SIGTERM):
        self.close_connections()
        if self.process.poll() is None:
            self.process.send_signal(how)
        self.process.communicate(timeout=90)
        return self.process.returncode

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        return self.start()

    def url(self, user, database="postgres", password=None):
        return f"postgresql://{user}:{password or password_of(user)}@127.0.0.1:{self.port}/{database}"

    def connect(self, user, database="postgres", password=None, **options):
        """The connection is in autocommit mode unless asked otherwise. Its notices gather in `notices`."""
        connection = Connection.connect(
            host="127.0.0.1",
            user=user,
            password=password or password_of(user),
            dbname=database,
            **{"autocommit": True, "port": self.port} | options,
        )
        notices = connection.notices = []
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        self._connections.append(connection)
        return connection

    def get(self, path):
        return httpx.get(f"http://127.0.0.1:{self.http_port}{path}", timeout=60, verify=False)

    def metric(self, name, **labels):
        samples = (s for family in text_string_to_metric_families(self.get("/metrics").text) for s in family.samples)
        return sum(s.value for s in samples if s.name == f"duckshare_{name}" and labels.items() <= s.labels.items())

    def files(self, user):
        return self.data_dir / "files" / user

    def engines(self):
        """Returns the engine processes, by the names of their owners."""
        found = {}
        for process in psutil.Process(self.process.pid).children(recursive=True):
            try:
                folder = Path(process.cwd())
            except psutil.Error:
                continue
            if folder.parent == (self.data_dir / "files").resolve():
                found[folder.name] = process
        return found

    def close_connections(self):
        while self._connections:
            self._connections.pop().close()

    def add_cast(self):
        with self.connect("admin") as admin:
            admin.execute(CAST)
        self._cast_users, self._cast_roles = self._look_up(_USERS, _ROLES)
        return self

    def reset(self):
        """Drops all but the cast. A test that changes one of the cast needs a server, or users, of its own.

        It runs after most tests, so it reads the catalog to see what is left, and logs in only to drop something.
        """
        self.close_connections()
        databases, tokens, users, roles = self._look_up(_DATABASES, _TOKENS, _USERS, _ROLES)
        drops = defaultdict(list)
        for owner, name in databases:
            drops[owner].append(f"DROP DATABASE {quote_identifier(name)} CASCADE")
        for owner, name in tokens:
            if owner in _BUILDERS:
                drops[owner].append(f"DROP TOKEN {quote_identifier(name)}")
        for owner, statements in drops.items():
            if owner not in _BUILDERS:
                user = quote_identifier(owner)
                enable = f"ALTER USER {user} ENABLE PASSWORD {quote_literal(password_of(owner))}"
                self._run("admin", [enable, f"GRANT ROLE builder TO USER {user}"])
            self._run(owner, statements)
        for owner in {*_BUILDERS, *drops}:
            for path in sorted(self.files(owner).rglob("*"), reverse=True):
                path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
        strangers = [f"DROP USER {quote_identifier(name)}" for (name,) in users - self._cast_users]
        strangers += [f"DROP ROLE {quote_identifier(name)}" for (name,) in roles - self._cast_roles]
        if strangers:
            self._run("admin", strangers)
        self.close_connections()

    def _run(self, user, statements):
        with self.connect(user) as connection:
            for statement in statements:
                connection.execute(statement)

    def _look_up(self, *queries):
        """Returns the set of rows that each query finds in the catalog."""
        url, file = self.settings.get("catalog_url"), self.data_dir / "catalog.sqlite"
        with closing(psycopg.connect(url) if url else sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as catalog:
            return [set(catalog.execute(query).fetchall()) for query in queries]


def create_acme_sales(server):
    olivia = server.connect("olivia")
    olivia.execute("CREATE DATABASE acme_sales; USE acme_sales")
    olivia.execute((CASES / "acme_sales.sql").read_text())
    return olivia
