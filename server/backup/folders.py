"""Walking, copying and syncing folders. Links are copied as links, and never followed."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from catalog.errors import SetupError
from catalog.folder.layout import FOLDER_MODE, sync

# A file that a statement was writing is usually finished by the next try. One that never rests cannot be copied whole.
_COPY_ATTEMPTS = 5
CHUNK_BYTES = 1024 * 1024

Advance = Callable[[int], None]
"""Reports that this many more bytes are done."""
Stage = Callable[[str, int], Advance]
"""Reports that a stage of the work starts, with its description and its size in bytes."""


def quietly(description: str, size_bytes: int) -> Advance:
    return lambda count: None


def walk(root: Path) -> Iterator[Path]:
    """Yields each folder before its contents. Pipes, sockets and devices hold no data, and are left out."""
    waiting = [root]
    while waiting:
        with suppress(FileNotFoundError):  # A running server may have removed it.
            for path in sorted(waiting.pop().iterdir()):
                if path.is_symlink() or path.is_file():
                    yield path
                elif path.is_dir():
                    yield path
                    waiting.append(path)


def tree_bytes(root: Path) -> int:
    """Returns the size of all the files. It is an estimate, since a running server changes them meanwhile."""
    total = 0
    for path in walk(root):
        with suppress(OSError):
            total += 0 if path.is_symlink() or path.is_dir() else path.stat().st_size
    return total


def copy_file(source: Path, target: Path, advance: Advance) -> None:
    with source.open("rb") as reading, target.open("wb") as writing:
        while chunk := reading.read(CHUNK_BYTES):
            writing.write(chunk)
            advance(len(chunk))


def copy_tree(source: Path, target: Path, advance: Advance) -> None:
    target.mkdir(FOLDER_MODE, exist_ok=True)
    for path in walk(source):
        copy = target / path.relative_to(source)
        try:
            if path.is_symlink():
                copy.symlink_to(path.readlink())
            elif path.is_dir():
                copy.mkdir(FOLDER_MODE, exist_ok=True)
            else:
                _copy_at_rest(path, copy, advance)
        except FileNotFoundError:
            if os.path.lexists(path):
                raise


def sync_tree(root: Path) -> None:
    for path in (*walk(root), root):
        if not path.is_symlink():
            sync(path)


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or _entries(folder)):
        raise SetupError(f"{folder} is not an empty folder: choose a new or an empty one")


@contextmanager
def emptied_on_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        for path in _entries(folder):
            shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
        raise


@contextmanager
def explained_failures(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f"{error.filename2 or error.filename}: " if error.filename else ""
        raise SetupError(f"cannot {action}: {where}{error.strerror}") from None


def _entries(folder: Path) -> list[Path]:
    """Lists a folder without lost+found, which a freshly formatted volume comes with."""
    return [path for path in folder.iterdir() if path.name != "lost+found"]


def _copy_at_rest(source: Path, target: Path, advance: Advance) -> None:
    for _ in range(_COPY_ATTEMPTS):
        before = source.stat()
        copy_file(source, target, advance)
        after = source.stat()
        if (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns):
            return os.utime(target, ns=(after.st_atime_ns, after.st_mtime_ns))
    raise SetupError(f"{source} keeps changing: run this again once it is written")
