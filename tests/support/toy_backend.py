"""A backend with a toy language, so that the wire is tested apart from DuckDB."""

import struct
import threading
from dataclasses import replace

from scramp import ScramMechanism

from catalog.credentials import Credential, LoginVerifiers, Verifier
from catalog.errors import FatalError, Notice, SqlState, StatementError
from catalog.records import now
from server.pgwire.contract import Field

SALT = bytes(range(16))
PASSWORD = "correct horse"
TOKEN, EXPIRED_TOKEN = "dks_token", "dks_expired"
PATIENCE_SECONDS = 20
FLOOD_ROWS = 1024


def credential(user, token_id, secret):
    _, stored_key, server_key, _ = ScramMechanism().make_auth_info(secret, salt=SALT)
    return Credential(user, token_id, Verifier(stored_key, server_key))


LOGINS = {
    user: LoginVerifiers(SALT, 4096, user, credential(user, None, PASSWORD)) for user in ("alice", "bob", "odd,name=é")
}
TOKENS = (credential("", "t1", TOKEN), replace(credential("", "t2", EXPIRED_TOKEN), expires_at=now()))


def framed(code, body=b""):
    return code + struct.pack("!i", len(body) + 4) + body


def data_row(*values):
    cells = (struct.pack("!i", -1) if value is None else struct.pack("!i", len(value)) + value for value in values)
    return framed(b"D", struct.pack("!H", len(values)) + b"".join(cells))


class ToyBackend:
    def __init__(self):
        self.sessions, self.search_count = [], 0

    def find_verifiers(self, user_name):
        return LOGINS.get(user_name, LoginVerifiers(SALT, 4096))

    def find_token(self, user_id, first_fit):
        self.search_count += 1
        place = first_fit([token.verifier.stored_key for token in TOKENS])
        return None if place is None else replace(TOKENS[place], user_id=user_id)

    def note_expired(self, credential, startup, address):
        pass

    def open_session(self, credential, startup, client):
        if startup.get("database") == "missing":
            raise FatalError(SqlState.INVALID_CATALOG_NAME, 'database "missing" does not exist')
        self.sessions.append(ToySession(client, credential, startup))
        return self.sessions[-1]


class ToySession:
    """Each statement is a verb and its argument; see `_run`."""

    def __init__(self, client, credential=None, startup=None):
        self.client, self.credential, self.startup = client, credential, startup
        self.transaction_status = "I"
        self.parameters = {"server_version": "15.0", "client_encoding": "UTF8", "DateStyle": "ISO"}
        self.calls = []
        self.copied = b""
        self.batches_sent = 0
        self.statements, self.portals = {}, {}
        self.commit_fails = False
        self.running, self.woken, self.closed = threading.Event(), threading.Event(), threading.Event()
        self.canceled = False

    def reported_parameters(self):
        return self.parameters

    def query(self, sql):
        self.calls.append(("query", sql))
        for statement in sql.split(";"):
            if fields := self._fields(statement):
                self.client.row_description(fields)
            self._run(statement.strip(), ())

    def parse(self, name, sql, parameter_oids):
        self.calls.append(("parse", name))
        if sql == "unparsable":
            raise StatementError(SqlState.SYNTAX_ERROR, "syntax error")
        self.statements[name] = sql

    def bind(self, portal, statement, values, binary_results):
        self.calls.append(("bind", portal))
        self.portals[portal] = (self._find(self.statements, statement), values, any(binary_results))

    def start_portal(self, name):
        pass

    def describe_statement(self, name):
        sql = self._find(self.statements, name)
        return [25] * sql.count("$"), self._fields(sql)

    def describe_portal(self, name):
        self.calls.append(("describe_portal", name))
        return self._portal_fields(name)

    def execute(self, portal, max_rows, describe, is_last):
        self.calls.append(("execute", portal, max_rows, describe))
        if describe:
            self.client.row_description(self._portal_fields(portal))
        sql, values, _ = self._find(self.portals, portal)
        if sql.startswith("count") and 0 < max_rows < int(sql.split()[1]):
            self.client.rows(data_row(b"x") * max_rows)
            self.client.suspended()
        else:
            self._run(sql, values)

    def is_repeatable(self, statement):
        return False

    def close_statement(self, name):
        self.calls.append(("close_statement", name))

    def close_portal(self, name):
        self.calls.append(("close_portal", name))

    def sync(self):
        self.calls.append(("sync",))
        if self.commit_fails:
            self.commit_fails = False
            raise StatementError(SqlState.SERIALIZATION_FAILURE, "conflict")

    def fail(self):
        self.calls.append(("fail",))
        if self.transaction_status == "T":
            self.transaction_status = "E"

    def reason_to_stop(self):
        return None

    def idle_transaction_seconds(self):
        return 0

    def cancel(self):
        self.canceled = True
        self.woken.set()

    def close(self):
        self.closed.set()

    def _find(self, objects, name):
        if name not in objects:
            raise StatementError(SqlState.UNDEFINED_OBJECT, f'"{name}" does not exist')
        return objects[name]

    def _fields(self, sql):
        if sql.strip().startswith(("echo", "count", "flood")):
            return [Field(f"c{index}", 25) for index in range(max(sql.count("$"), 1))]
        return None

    def _portal_fields(self, name):
        sql, _, binary = self._find(self.portals, name)
        fields = self._fields(sql)
        return fields and [replace(field, binary=binary) for field in fields]

    def _run(self, sql, values):
        verb, _, argument = sql.partition(" ")
        tag = verb.upper()
        match verb.lower():
            case "":
                self.client.empty_query()
                return
            case "echo":
                self.client.rows(data_row(*([value.data for value in values] or [argument.encode()])))
                tag = "SELECT 1"
            case "count":
                self.client.rows(memoryview(data_row(b"x") * int(argument)).cast("b"))
                tag = f"SELECT {argument}"
            case "flood":
                batch = data_row(b"x" * 1024) * FLOOD_ROWS
                self.running.set()
                for _ in range(int(argument)):
                    self.client.rows(batch)
                    self.batches_sent += 1
                tag = f"SELECT {int(argument) * FLOOD_ROWS}"
            case "begin":
                self.transaction_status = "T"
            case "commit" | "rollback":
                self.transaction_status = "I"
            case "set":
                name, _, value = argument.partition("=")
                self.parameters[name] = value
            case "notice":
                self.client.notice(Notice(argument, "WARNING", SqlState.WARNING, "a hint"))
            case "conflict":
                self.commit_fails = True
            case "wait":
                self.running.set()
                self.woken.wait(PATIENCE_SECONDS)
                if self.canceled:
                    raise StatementError(SqlState.QUERY_CANCELED, "canceling statement due to user request")
            case "copy" if argument == "in":
                for data in self.client.copy_in(1, False):
                    if b"bad" in data:
                        raise StatementError(SqlState.BAD_COPY_FILE_FORMAT, "bad row")
                    self.copied += data
                tag = f"COPY {len(self.copied.splitlines())}"
            case "copy":
                self.client.begin_copy_out(1, False)
                self.client.rows(framed(b"d", b"a\n") + framed(b"d", b"b\n"))
                self.client.end_copy_out()
                tag = "COPY 2"
            case "bug":
                try:
                    raise KeyError(sql)
                except KeyError as error:
                    raise ValueError(sql) from error
            case "fatal":
                raise FatalError(SqlState.CRASH_SHUTDOWN, "goodbye")
            case _:
                raise StatementError(SqlState.SYNTAX_ERROR, "no such verb", "a hint", "a detail", 3)
        self.client.complete(tag)
