"""A published snapshot is a list of parts, each stored once under its SHA-256. So a change moves only its own parts.

The catalog has the hash of the list, and the list has the hash of each part of the database file and of its WAL.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple, TypeVar

from catalog.sharing.publications import Publication
from server.replication.bucket import Bucket, BucketError, MissingError

T = TypeVar("T")

# A checkpoint of one changed row touches about four parts. A part also crosses a slow link within a request's timeout.
_PART_BYTES = 2 * 1024 * 1024
# A larger file has larger parts, so that the store can still be listed often.
_MAX_PARTS = 8192
_TRANSFERS_AT_ONCE = 4


class Part(NamedTuple):
    start: int
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return f"{self.sha256}.part"


PartList = Mapping[str, tuple[Part, ...]]
"""The parts of each file, by the suffix of its name, which is empty for the database file itself."""


def list_name(file_name: str) -> str:
    return f"{file_name}.parts"


def upload(bucket: Bucket, descriptor: int, size: int, is_stored: Callable[[Part], bool]) -> tuple[Part, ...]:
    """Reads the first `size` bytes of a file, and uploads the parts that the store lacks."""
    part_bytes = _PART_BYTES << (size // (_PART_BYTES * _MAX_PARTS)).bit_length()

    def send(start: int) -> Part:
        data = os.pread(descriptor, min(part_bytes, size - start), start)
        part = Part(start, len(data), _digest(data))
        if not is_stored(part):
            bucket.put(part.name, data)
        return part

    return tuple(_in_parallel(send, range(0, size, part_bytes)))


def upload_list(bucket: Bucket, file_name: str, parts: PartList) -> str:
    """Returns the list's SHA-256."""
    data = json.dumps(parts).encode()
    bucket.put(list_name(file_name), data)
    return _digest(data)


def download_list(bucket: Bucket, publication: Publication) -> PartList:
    data = _checked(bucket, list_name(publication.file_name), publication.sha256)
    return {suffix: tuple(Part(*part) for part in parts) for suffix, parts in json.loads(data).items()}


def complete(bucket: Bucket, file: Path, parts: Sequence[Part], check_running: Callable[[], None]) -> None:
    """Makes a file hold exactly these parts. It downloads only those that the file does not have in their place."""

    def fill(part: Part) -> None:
        check_running()
        if _digest(os.pread(opened.fileno(), part.size, part.start)) != part.sha256:
            data = _checked(bucket, part.name, part.sha256)
            if os.pwrite(opened.fileno(), data, part.start) != part.size:
                raise BucketError("a part could not be written whole")

    file.touch()
    with file.open("r+b") as opened:
        _in_parallel(fill, parts)
        opened.truncate(sum(part.size for part in parts))


def download_whole(bucket: Bucket, publication: Publication, file: Path, check_running: Callable[[], None]) -> None:
    """Downloads a snapshot that was published as one file, as format 0003 did."""
    digest, size = hashlib.sha256(), publication.size_bytes
    with file.open("wb") as opened:
        for start in range(0, size, _PART_BYTES):
            check_running()
            data = bucket.get(publication.file_name, range(start, min(start + _PART_BYTES, size)))
            digest.update(data)
            opened.write(data)
    if digest.hexdigest() != publication.sha256:
        raise MissingError(f"{publication.file_name} does not have the checksum that the catalog gives")


def _checked(bucket: Bucket, name: str, sha256: str) -> bytes:
    """DuckDB must open nothing that the catalog does not vouch for."""
    if _digest(data := bucket.get(name)) != sha256:
        raise MissingError(f"{name} does not have the checksum that the catalog gives")
    return data


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _in_parallel(work: Callable[..., T], items: Sequence[object]) -> list[T]:
    """No thread is still at work when this returns or raises. Unlike an executor's, none holds up an exit."""
    failures: list[Exception] = []

    def unless_failed(item: object) -> list[T]:
        try:
            return [] if failures else [work(item)]
        except Exception as error:
            failures.append(error)
            return []

    with ThreadPool(_TRANSFERS_AT_ONCE) as pool:
        results = pool.map(unless_failed, items, chunksize=1)
    if failures:
        raise failures[0]
    return [result for (result,) in results]
