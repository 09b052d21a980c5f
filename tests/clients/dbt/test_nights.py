"""Real dbt builds a project on two nights, while a tenant and a guest read their shares in a loop.

The second night's files go over the first's. They add a table with a tenant column and one without, add an email
column and rename a column. The model `signups` is dropped.
"""

import json
import re
import shutil
import subprocess
import threading
from collections import defaultdict
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import psycopg
import pytest

from policy.sql.quoting import quote_identifier
from tests.support.command import environment, succeed
from tests.support.harness import ROOT, password_of, wait_until
from tests.support.relay import relaying
from tests.support.workloads import in_background

pytestmark = [pytest.mark.system, pytest.mark.timeout(600)]

HERE = Path(__file__).parent
DBT = ROOT / ".venv" / "dbt" / "bin" / "dbt"

# A table is its header and then its rows, in order.
TENANT_FIRST = {
    "email_history": [
        "id tenant_id name email joined_on",
        "1 acme Ada *** 2026-01-05",
        "2 acme Abe *** 2026-02-11",
    ],
    "invoices": ["id tenant_id amount issued_on", "1 acme 10 2026-03-01", "2 acme 25 2026-03-01"],
    "people": ["id tenant_id name email", "1 acme Ada ***", "2 acme Abe ***"],
    "plans": ["plan price", "basic 10", "pro 25"],
    "revenue": ["total", "35"],
    "signups": ["tenant_id first_joined_on", "acme 2026-01-05"],
}
TENANT_SECOND = {
    "contacts": ["id tenant_id contact_email", "1 acme ***", "2 acme ***", "5 acme ***"],
    "email_history": [
        "id tenant_id name email joined_on",
        "1 acme Ada *** 2026-01-05",
        "1 acme Ada *** 2026-01-05",
        "2 acme Abe *** 2026-02-11",
        "5 acme Amy *** 2026-03-02",
    ],
    "invoices": [
        "id tenant_id amount issued_on billing_email",
        "1 acme 10 2026-03-01 ***",
        "2 acme 25 2026-03-01 ***",
        "4 acme 10 2026-03-02 ***",
    ],
    "people": ["id tenant_id full_name email", "1 acme Ada ***", "2 acme Abe ***", "5 acme Amy ***"],
    "plans": TENANT_FIRST["plans"],
    "revenue": ["total", "45"],
    # dbt leaves the table of a dropped model where it is.
    "signups": TENANT_FIRST["signups"],
}
GUEST_FIRST = {"people": ["id name", "1 Ada", "2 Abe"]}
GUEST_SECOND = {"people": ["id name", "1 Ada", "2 Abe", "5 Amy"]}
DESCRIPTIONS = {"One row for each person.", "The person's number."}
# A reader tries these in each round, though they are not listed.
HIDDEN = {"people__dbt_backup", "people__dbt_tmp", "raw_people", "stg_people", "top_customers"}


class Reader:
    """Lists the tables and reads each, round after round, and keeps all that it has seen."""

    def __init__(self, connection):
        self._connection, self._is_over = connection, threading.Event()
        self._rounds, self.listed, self.failed = [], set(), defaultdict(set)
        self._loop = in_background(self._read)

    def __enter__(self):
        self.next_round()
        return self

    def __exit__(self, *exception):
        self._is_over.set()
        self._loop.result()

    def next_round(self):
        """Waits for a round that starts after this call, and returns the tables that it read."""
        index = len(self._rounds) + 1
        wait_until(lambda: len(self._rounds) > index or (self._loop.done() and self._loop.result()))
        return self._rounds[index]

    def descriptions(self):
        return set(self._connection.column("SELECT description FROM pg_description"))

    def seen_beyond(self, *nights):
        """Returns each table that it has read with other contents than on one of these nights."""
        seen = {(name, *lines) for tables in self._rounds for name, lines in tables.items()}
        allowed = {(name, *lines) for tables in nights for name, lines in tables.items()}
        return seen - allowed

    def ever_lost(self):
        """Returns the tables that one round read and the next did not."""
        return {name for before, after in pairwise(self._rounds) for name in before.keys() - after.keys()}

    def _read(self):
        while not self._is_over.is_set():
            names = self._connection.column("SELECT table_name FROM information_schema.tables")
            self.listed.update(names)
            tables = {}
            for name in {*names, *HIDDEN}:
                try:
                    cursor = self._connection.execute(f"FROM {quote_identifier(name)} ORDER BY ALL")
                except psycopg.Error as error:
                    assert not re.search("globex|@|900-", str(error))
                    self.failed[error.sqlstate].add(name)
                    continue
                header = [column.name for column in cursor.description]
                tables[name] = [" ".join(map(str, row)) for row in (header, *cursor)]
            self._rounds.append(tables)


class Project:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(HERE / "first_night", folder)

    def change_for_the_second_night(self):
        shutil.copytree(HERE / "second_night", self.folder, dirs_exist_ok=True)
        (self.folder / "models" / "signups.sql").unlink()

    def dbt(self, *arguments, port=0):
        """dbt looks for a newer version only under `--version`, and the project turns its usage statistics off."""
        variables = environment(DUCKSHARE_PORT=port, DBT_ENV_SECRET_PASSWORD=password_of("olivia"), DO_NOT_TRACK=1)
        done = subprocess.run([DBT, *arguments], cwd=self.folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "billing")


@pytest.fixture
def url(server):
    """Gives Olivia's URL, once she has an empty database with the share `tenants`."""
    server.connect("admin").execute(
        f"CREATE USER acme PASSWORD '{password_of('acme')}' GUEST; ALTER USER acme SET ATTRIBUTE tenant = 'acme'"
    )
    server.connect("olivia").execute("CREATE DATABASE billing")
    succeed("policy", "apply", HERE / "tenants.sql", "--url", server.url("olivia"))
    return server.url("olivia")


def test_file_from_dbt_duckdb_is_swapped_in_with_no_forbidden_value_and_no_error(server, url, project):
    def publish():
        project.dbt("build", "--target", "file")
        file, policy = project.folder / "nightly.duckdb", project.folder / "directory.sql"
        succeed("import", file, "--name", "billing", "--replace", "--policy", policy, "--url", url)

    with ExitStack() as readers:
        tenant = readers.enter_context(Reader(server.connect("acme", "tenants")))
        publish()
        guest = readers.enter_context(Reader(server.connect("gus", "directory")))
        assert (tenant.next_round(), guest.next_round()) == (TENANT_FIRST, GUEST_FIRST)
        assert tenant.descriptions() == guest.descriptions() == DESCRIPTIONS
        project.change_for_the_second_night()
        publish()
        assert (tenant.next_round(), guest.next_round()) == (TENANT_SECOND, GUEST_SECOND)

    assert tenant.seen_beyond(TENANT_FIRST, TENANT_SECOND) == guest.seen_beyond(GUEST_FIRST, GUEST_SECOND) == set()
    assert (tenant.listed, guest.listed) == (set(TENANT_SECOND), {"people"})
    assert tenant.ever_lost() == guest.ever_lost() == set()
    assert tenant.failed == guest.failed == {"42P01": HIDDEN}


def test_dbt_postgres_builds_in_place_and_shows_no_forbidden_value(server, url, project):
    readers, backups = [], set()

    def read_before_a_backup_is_dropped(request):
        """A backup lasts for a few milliseconds, which a loop would seldom hit."""
        drop = re.search(r'drop \w+ if exists \S+"(\w+__dbt_backup)"', request.decode(errors="replace"))
        if drop:
            for reader in readers:
                reader.next_round()
            with server.connect("olivia", "billing") as olivia:
                backups.update({drop[1]} & set(olivia.column("SHOW TABLES")))

    with ExitStack() as stack:
        port = stack.enter_context(relaying(server.port, read_before_a_backup_is_dropped))

        def build():
            project.dbt("build", "--target", "server", port=port)
            project.dbt("docs", "generate", "--target", "server", port=port)
            succeed("policy", "apply", project.folder / "directory.sql", "--url", url)

        readers.append(tenant := stack.enter_context(Reader(server.connect("acme", "tenants"))))
        build()
        readers.append(guest := stack.enter_context(Reader(server.connect("gus", "directory"))))
        assert (tenant.next_round(), guest.next_round()) == (TENANT_FIRST, GUEST_FIRST)
        assert tenant.descriptions() == guest.descriptions() == DESCRIPTIONS
        project.change_for_the_second_night()
        build()
        assert (tenant.next_round(), guest.next_round()) == (TENANT_SECOND, GUEST_SECOND)

    assert {"people__dbt_backup", "revenue__dbt_backup"} <= backups
    # Rules reach a backup as they do any table, so it may show what the tenant could read before.
    last_night = {f"{name}__dbt_backup": lines for name, lines in TENANT_FIRST.items()}
    last_night["revenue__dbt_backup"] = TENANT_SECOND["revenue"]
    assert tenant.seen_beyond(TENANT_FIRST, TENANT_SECOND, last_night) == set()
    assert guest.seen_beyond(GUEST_FIRST, GUEST_SECOND) == set()
    assert tenant.listed <= {*TENANT_SECOND, *last_night}
    assert guest.listed == {"people"}
    assert tenant.ever_lost() <= backups
    # A backup can be dropped between its listing and its read.
    assert {state: names - backups for state, names in tenant.failed.items()} == {"42P01": HIDDEN - backups}
    # The guest's secure view is broken from the rename of its column until the policy is applied.
    assert guest.failed == {"42P01": HIDDEN, "55000": {"people"}}

    catalog = json.loads((project.folder / "target" / "catalog.json").read_text())
    columns = catalog["nodes"]["model.billing.contacts"]["columns"]
    assert (catalog["errors"], columns["tax_number"]["comment"]) == (None, "#secret")
