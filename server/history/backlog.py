"""Keeps on disk the history that the catalog cannot take now, until it can."""

import json
import logging
import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from catalog.sharing.accesses import Access

log = logging.getLogger(__name__)


@dataclass
class Batch:
    accesses: list[Access] = field(default_factory=list)
    failed_logins: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    """The count for each user's name and address."""

    def __len__(self) -> int:
        return len(self.accesses) + len(self.failed_logins)


class Backlog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.files = sorted(folder.glob("*.json"))
        """The batches to write, oldest first."""

    def keep(self, batch: Batch, until_restart: bool = False) -> None:
        """Raises OSError if it cannot. A failed login keeps no name, since that may be a mistyped password."""
        accesses = [vars(access) | {"ts": access.ts.isoformat()} for access in batch.accesses]
        logins = [(address, count) for (_, address), count in batch.failed_logins.items()]
        self._folder.mkdir(exist_ok=True)
        file, partial = self._folder / f"{time.time_ns():020}.json", self._folder / "partial"
        with partial.open("w") as opened:
            json.dump({"accesses": accesses, "failed_logins": logins}, opened)
            opened.flush()
            os.fsync(opened.fileno())
        partial.rename(file)
        self.files += [] if until_restart else [file]

    def oldest(self) -> Batch:
        """A file that cannot be read is left where it is, and gives an empty batch."""
        try:
            kept, batch = json.loads(self.files[0].read_text()), Batch()
            batch.accesses += (Access(**row | {"ts": datetime.fromisoformat(row["ts"])}) for row in kept["accesses"])
            for address, count in kept["failed_logins"]:
                batch.failed_logins[None, address] += count
        except (OSError, ValueError, KeyError, TypeError):
            log.error("the unwritten history in %s cannot be read", self.files[0])
            return Batch()
        return batch

    def remove_oldest(self, was_read: bool) -> None:
        file = self.files.pop(0)
        if was_read:
            with suppress(OSError):  # Its rows would only be written once more, in their own place.
                file.unlink()
