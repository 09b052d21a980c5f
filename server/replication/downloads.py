"""Builds a published snapshot on a replica, from an earlier file of the same database and the parts that differ."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from catalog.folder.layout import DataFolder
from catalog.sharing.publications import Publication
from server.base.upload_format import PART_SUFFIXES
from server.replication.bucket import Bucket
from server.replication.parts import Part, complete, download_list, download_whole
from server.storage.files import with_wal

KEPT_SUFFIX = ".kept"
"""Marks a file from before the replica's start. It is never served, and each part that is taken from it is checked."""


def kept_name(file_name: str) -> str:
    """A published file's name starts with its database's id."""
    return file_name.rpartition("-")[0] + KEPT_SUFFIX


class Downloads:
    def __init__(self, folder: DataFolder, bucket: Bucket) -> None:
        self._folder, self._bucket, self._lock = folder, bucket, threading.Lock()
        self._checked: dict[Path, tuple[Part, ...]] = {}
        """The parts of each database file that is here, in the order in which they came."""

    def keep_earlier_files(self) -> Iterator[Path]:
        """Keeps the newest file of each database, and removes all else. Call it before any download."""
        snapshots = self._folder.path / "snapshots"
        for file in sorted(snapshots.glob("*/*"), key=lambda file: file.stat().st_mtime_ns):
            if file.suffix == ".duckdb" and "-" in file.name:
                file.with_name(kept_name(file.name)).unlink(missing_ok=True)  # It may be another name of this file.
                file.rename(file.with_name(kept_name(file.name)))
        for file in list(snapshots.glob("*/*")):
            if file.suffix == KEPT_SUFFIX:
                yield file
            else:
                shutil.rmtree(file) if file.is_dir() else file.unlink()

    def fetch(self, publication: Publication, target: Path, check_running: Callable[[], None]) -> None:
        """The file appears whole and checked, or not at all. No file that an engine may have open is changed."""
        incoming = self._folder.scratch("incoming") / f"{target.parent.name}-{target.name}"
        try:
            parts = download_list(self._bucket, publication) if publication.is_in_parts else {}
            if not publication.is_in_parts:
                download_whole(self._bucket, publication, incoming, check_running)
            elif not self._start_from_earlier(target, parts[""], incoming):
                complete(self._bucket, incoming, parts[""], check_running)
            for suffix in parts.keys() - {""}:
                complete(self._bucket, Path(f"{incoming}{suffix}"), parts[suffix], check_running)
            for source, place in reversed(with_wal(incoming, target)):
                source.rename(place)
            with self._lock:
                self._checked[target] = parts.get("", ())
        finally:
            _unlink(incoming)

    def remove(self, file: Path) -> None:
        with self._lock:
            self._checked.pop(file, None)
            _unlink(file)

    def _start_from_earlier(self, target: Path, parts: tuple[Part, ...], incoming: Path) -> bool:
        """Puts an earlier file at `incoming`, if there is one. Returns True if that is known to have these parts."""
        kept = target.with_name(kept_name(target.name))
        with self._lock:
            earlier = [file for file in self._checked if file.with_name(kept_name(file.name)) == kept]
            if same := next((file for file in earlier if self._checked[file] == parts), None):
                incoming.hardlink_to(same)
                return True
        with suppress(FileNotFoundError):
            shutil.copyfile(earlier[-1], incoming) if earlier else kept.rename(incoming)
        return False


def _unlink(file: Path) -> None:
    for suffix in PART_SUFFIXES:
        Path(f"{file}{suffix}").unlink(missing_ok=True)
