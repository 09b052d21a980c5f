"""Records, after a start, the definitions that an upgrade or a crash has left out of the history."""

import os
import threading
from contextlib import suppress

from catalog.errors import StatementError
from catalog.folder.layout import DataFolder
from server.history.source_recorder import SourceRecorder


class CatchUp(threading.Thread):
    """Make it before the scratch folders are emptied: an engine that did not stop cleanly has left one."""

    def __init__(self, folder: DataFolder, sources: SourceRecorder) -> None:
        super().__init__(name="catch up", daemon=True)
        self._interrupted_owners = set(os.listdir(folder.path / "scratch"))
        self._sources, self._is_stopping = sources, False

    def run(self) -> None:
        with suppress(StatementError):  # The catalog is down. Each owner's next write or audit catches up instead.
            for owner_id in self._interrupted_owners | self._sources.unrecorded_owners():
                if not self._is_stopping:
                    self._sources.record(owner_id)

    def stop(self) -> None:
        self._is_stopping = True
        self.join()
