"""Starts each owner's engine on demand, replaces one that dies, and stops one that is idle."""

import logging
import shutil
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing, contextmanager

from catalog.errors import SqlState, StatementError
from catalog.folder import DataFolder
from catalog.store import Store
from server.engine.handle import EngineHandle
from server.engine.link import Link
from server.engine.messages import DatabaseFile, EngineConfig, Hold, Holdings
from server.settings import MIB, Settings

log = logging.getLogger(__name__)

# A runaway allocation grows by about 100 MB in this time.
_WATCH_SECONDS = 0.1

# DuckDB's limit covers its buffers only. An engine may go this far past it, for Python, Arrow and all the rest.
_MEMORY_FACTOR = 1.5
_MEMORY_ALLOWANCE_MIB = 512

# A user with this many engine deaths to their name within the window is refused until the oldest ages out. When
# several users had statements running, nothing tells whose was at fault, and each gets a part of the blame.
_MAX_BLAME = 3
_BLAME_WINDOW_SECONDS = 60


class Supervisor:
    def __init__(self, settings: Settings, folder: DataFolder, store: Store) -> None:
        self._settings, self._folder, self._store = settings, folder, store
        self._engines: dict[str, EngineHandle] = {}
        self._lock = threading.Lock()
        self._turns: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
        self._blame: defaultdict[tuple[str, str], deque[tuple[float, float]]] = defaultdict(deque)
        self._blamed: set[EngineHandle] = set()
        self._closing = threading.Event()
        self._watchdog = threading.Thread(target=self._watch, name="engine watchdog", daemon=True)
        self._watchdog.start()

    def connect(self, owner_id: str) -> Link:
        with self._turn(owner_id):
            if self._closing.is_set():
                raise StatementError(SqlState.CANNOT_CONNECT_NOW, "the server is shutting down")
            engine = self._engines.get(owner_id)
            if engine is None or not engine.is_alive:
                self._stop(owner_id)
                engine = self._start(owner_id)
            return Link(engine, self._on_loss)

    def refresh(self, owner_id: str) -> None:
        """Bring a running engine in line with the store. Call it after each change to the owner's holdings."""
        with self._turn(owner_id):
            engine = self._engines.get(owner_id)
            if engine and engine.is_alive:
                try:
                    self._hold(engine, self._read(owner_id)[1])
                except StatementError:  # The next one starts from the store.
                    engine.kill("it could not take up a change")

    @contextmanager
    def stopped(self, owner_id: str) -> Iterator[None]:
        """No engine has the owner's files open inside this block."""
        with self._turn(owner_id):
            self._stop(owner_id)
            yield

    def require_welcome(self, user_id: str, owner_id: str) -> None:
        if not self._blame:
            return
        with self._lock:
            incidents = self._blame.get((user_id, owner_id), deque())
            while incidents and incidents[0][0] < time.monotonic() - _BLAME_WINDOW_SECONDS:
                incidents.popleft()
            if sum(share for _, share in incidents) >= _MAX_BLAME:
                message = "your recent statements kept stopping this engine, so it is closed to you for a minute"
                raise StatementError(SqlState.CONFIGURATION_LIMIT_EXCEEDED, message)

    def close(self) -> None:
        self._closing.set()
        self._watchdog.join()
        for owner_id in list(self._engines):
            with self.stopped(owner_id):
                pass

    def _turn(self, owner_id: str) -> threading.RLock:
        with self._lock:
            return self._turns[owner_id]

    def _start(self, owner_id: str) -> EngineHandle:
        config, holdings = self._read(owner_id)
        engine = self._engines[owner_id] = EngineHandle(config)
        self._hold(engine, holdings)
        return engine

    def _stop(self, owner_id: str) -> None:
        if engine := self._engines.pop(owner_id, None):
            engine.stop()
            self._blamed.discard(engine)
            shutil.rmtree(engine.config.scratch, ignore_errors=True)

    def _hold(self, engine: EngineHandle, holdings: Holdings) -> None:
        with closing(Link(engine, self._on_loss)) as link:
            link.call(Hold(holdings))

    def _read(self, owner_id: str) -> tuple[EngineConfig, Holdings]:
        with self._store.read() as catalog:
            owner = catalog.users.get(owner_id)
            databases, shares = catalog.databases.owned_by(owner_id), catalog.shares.owned_by(owner_id)
        if owner is None:
            raise StatementError(SqlState.UNDEFINED_OBJECT, "the user has been dropped")
        folder, settings = self._folder, self._settings
        files = str(folder.claim_files(owner.name, owner.id))
        config = EngineConfig(
            owner_id,
            files,
            databases=str(folder.databases(owner_id)),
            snapshots=str(folder.snapshots(owner_id)),
            scratch=str(folder.scratch(owner_id)),
            memory_mib=settings.engine_memory_mib,
            spill_mib=settings.engine_spill_mib,
        )
        holdings = Holdings(
            tuple(DatabaseFile(d.id, d.name, str(folder.databases(owner_id) / d.file_name)) for d in databases),
            frozenset(share.id for share in shares),
            frozenset(share.snapshot_file for share in shares if share.snapshot_file),
        )
        return config, holdings

    def _on_loss(self, engine: EngineHandle, culprit: str | None) -> None:
        with self._lock:
            if engine.is_stopped or engine in self._blamed:
                return
            self._blamed.add(engine)
            suspects = [culprit] if culprit else engine.running_users()
            for user_id in suspects:
                self._blame[user_id, engine.config.owner_id].append((time.monotonic(), 1 / len(suspects)))
        engine.kill("it crashed")

    def _watch(self) -> None:
        limit = (self._settings.engine_memory_mib * _MEMORY_FACTOR + _MEMORY_ALLOWANCE_MIB) * MIB
        while not self._closing.wait(_WATCH_SECONDS):
            for owner_id, engine in list(self._engines.items()):
                if engine.running_users() and engine.memory_bytes() > limit:
                    engine.kill("it outgrew its memory")
                elif self._is_idle(engine):
                    threading.Thread(target=self._stop_if_idle, args=(owner_id, engine), daemon=True).start()

    def _is_idle(self, engine: EngineHandle) -> bool:
        since = engine.idle_since
        return (
            not engine.is_stopped
            and since is not None
            and time.monotonic() - since > self._settings.engine_idle_seconds
        )

    def _stop_if_idle(self, owner_id: str, engine: EngineHandle) -> None:
        with self._turn(owner_id):
            if self._engines.get(owner_id) is engine and self._is_idle(engine):
                self._stop(owner_id)
