"""How a command reaches a running server, over a socket in the data folder that only the server's user can open.

The backup does the copying, so the server is never given a path, and a backup that dies holds nothing up. Each line
from the command is answered by `ok`, or else by a reason and the end of the connection:

    hold          take every owner's lock: no database, snapshot or policy is made, swapped or dropped
    pause OWNER   commit nothing to this owner's databases
    resume        commit again, and release this owner's lock
    reread        the catalog has been changed from outside
"""

import logging
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog.errors import SetupError, SqlState, StatementError
from catalog.folder.layout import FILE_MODE
from catalog.store.store import Store
from server.base.bug_reports import presentable
from server.ipc.file_requests import PauseCommits
from server.storage.files import DatabaseFiles
from server.supervisor.supervisor import Supervisor

logger = logging.getLogger(__name__)

SOCKET_FILE = "backup.sock"

_OK = "ok"
_MAX_LINE_BYTES = 4096
# How long other owners are kept waiting for one who is busy, and the longest that `stop` takes to be noticed.
_POLL_SECONDS = 0.1


class ControlListener:
    """Listens on the control socket, in the front process."""

    def __init__(self, folder: Path, requests: "ControlRequests") -> None:
        """Call it with the folder's lock held. Where there can be no socket, the server runs without one."""
        self._path = folder / SOCKET_FILE
        self._acceptor: _Acceptor | None = None
        try:
            self._path.unlink(missing_ok=True)
            with _short_address(folder) as address:
                self._acceptor = _Acceptor(address, requests.serve)
            self._path.chmod(FILE_MODE)
        except OSError as error:
            logger.warning("this server can be backed up only while stopped: cannot make %s: %s", self._path, error)
        if self._acceptor:
            serve = self._acceptor.serve_forever
            threading.Thread(target=serve, args=(_POLL_SECONDS,), name="backup-listener", daemon=True).start()

    def stop(self) -> None:
        if self._acceptor:
            self._acceptor.shutdown()
            self._acceptor.server_close()
            self._path.unlink(missing_ok=True)


class HeldServer:
    """The backup's end of the socket. The server holds the owners' locks until this is closed, or resumes them."""

    def __init__(self, folder: Path) -> None:
        self._lines = _connect(folder)
        self._ask("hold")

    @contextmanager
    def paused(self, owner_id: str) -> Iterator[None]:
        """Pauses an owner's commits inside the block, and raises at its end unless the pause held throughout."""
        self._ask(f"pause {owner_id}")
        yield
        self._ask("resume")

    def close(self) -> None:
        self._lines.close()

    def _ask(self, request: str) -> None:
        self._lines.send(request)
        if (answer := self._lines.receive()) != _OK:
            raise SetupError(f"the backup was cut short: {answer or 'the server has stopped, or gave up waiting'}")


@contextmanager
def changing_catalog(folder: Path) -> Iterator[None]:
    """Surrounds a change to the catalog of the server that runs in `folder`, and then tells that server of it."""
    with closing(_connect(folder)) as lines:
        yield
        lines.send("reread")
        if lines.receive() != _OK:
            raise SetupError("the change is made, but the server did not take it up: restart the server")


def _connect(folder: Path) -> "_Lines":
    with socket.socket(socket.AF_UNIX) as connection, _short_address(folder) as address:
        try:
            connection.connect(address)
        except OSError as error:
            message = f"the data folder {folder} is in use, and no server answers there: {error.strerror}"
            raise SetupError(message) from None
        return _Lines(connection.dup())


class _Lines:
    """Sends and receives lines of text. A peer that is gone, or silent for too long, reads as an empty line."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._reader = connection, connection.makefile("rb")

    def send(self, line: str) -> None:
        with suppress(OSError):
            self._connection.sendall(line.encode() + b"\n")

    def receive(self) -> str:
        try:
            return self._reader.readline(_MAX_LINE_BYTES).decode(errors="replace").strip()
        except OSError:
            return ""

    def close(self) -> None:
        self._reader.close()
        self._connection.close()


class _Acceptor(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, address: str, serve: Callable[[socket.socket], None]) -> None:
        self._serve = serve
        super().__init__(address, socketserver.BaseRequestHandler)

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        self._serve(request)


@dataclass(frozen=True)
class ControlRequests:
    """The server's end, which answers a command's lines."""

    store: Store
    files: DatabaseFiles
    supervisor: Supervisor
    end_invalid_logins: Callable[[], None]
    timeout_seconds: float
    """A backup may be suspended and forgotten, and must not hold the owners up for ever."""

    def serve(self, connection: socket.socket) -> None:
        connection.settimeout(self.timeout_seconds)
        with closing(_Lines(connection)) as lines:
            try:
                match lines.receive():
                    case "hold":
                        self._hold(lines)
                    case "reread":
                        with self.store.write():  # An empty write moves the generation.
                            pass
                        self.end_invalid_logins()
                        lines.send(_OK)
            except Exception as error:
                lines.send(presentable(error).message)

    def _hold(self, lines: _Lines) -> None:
        def while_paused(callback: object, send: object) -> None:
            lines.send(_OK)
            heard.append(lines.receive())

        with self._all_owner_locks() as locks:
            lines.send(_OK)
            while (request := lines.receive()).startswith("pause "):
                owner_id, heard = request.removeprefix("pause "), list[str]()
                if owner_id not in locks:
                    raise StatementError(SqlState.OBJECT_IN_USE, "a user's first database came just then; run it again")
                with locks.pop(owner_id):
                    self.supervisor.ask(owner_id, PauseCommits(), while_paused)
                if heard != ["resume"]:
                    return
                lines.send(_OK)

    @contextmanager
    def _all_owner_locks(self) -> Iterator[dict[str, ExitStack]]:
        """Takes all locks or none. Waiting for one while holding another could deadlock with a move between owners."""
        while True:
            with ExitStack() as held:
                locks: dict[str, ExitStack] = {}
                for owner_id in self._owner_ids():
                    lock = self.files.owner_lock(owner_id)
                    if not lock.acquire(timeout=_POLL_SECONDS):
                        break
                    locks[owner_id] = held.enter_context(ExitStack())
                    locks[owner_id].callback(lock.release)
                if self._owner_ids() <= locks.keys():
                    yield locks
                    return
            time.sleep(_POLL_SECONDS)

    def _owner_ids(self) -> set[str]:
        with self.store.read() as catalog:
            return {user.id for user in catalog.users.all() if catalog.databases.owned_by(user.id)}


@contextmanager
def _short_address(folder: Path) -> Iterator[str]:
    """A socket's address has room for about a hundred bytes, and the folder's path may be longer."""
    with TemporaryDirectory(prefix="duckshare-") as temporary:
        link = Path(temporary) / "data"
        link.symlink_to(folder)
        yield str(link / SOCKET_FILE)
