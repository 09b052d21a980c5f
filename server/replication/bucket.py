"""The snapshot store: a shared folder or an S3 bucket. Each catalog has a folder of its own there."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from catalog.errors import SetupError
from catalog.folder.layout import FOLDER_MODE
from catalog.sharing.publications import Publication

if TYPE_CHECKING:
    from obstore.store import LocalStore, S3Store

# Each part is a request with its own timeout and retries. S3 takes 10,000 for one object.
_PART_BYTES = 16 * 1024 * 1024
_MAX_PARTS = 9000


class BucketError(Exception):
    """The snapshot store failed. The text is meant for the log, not for a client."""


class Bucket:
    def __init__(self, url: str, catalog_id: str, may_write: bool) -> None:
        """S3's address and keys come from the AWS_* variables."""
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("invalid://")
        self._prefix = f"{catalog_id}/"
        self._store: LocalStore | S3Store
        try:
            with _failures():
                if parts.scheme == "s3" and parts.netloc and "@" not in parts.netloc and not parts.query:
                    self._store = _open_s3(parts.netloc, parts.path.strip("/"))
                elif "://" not in url or (parts.scheme == "file" and parts.netloc in ("", "localhost")):
                    folder = Path(unquote(parts.path) if "://" in url else url).expanduser()
                    self._store = _open_folder(folder, catalog_id, may_write)
                else:
                    raise SetupError("--snapshot-url must be a folder, file:///folder or s3://bucket/prefix")
        except BucketError as error:
            raise SetupError(f"cannot use --snapshot-url: {error}") from None

    def put(self, file: Path, name: str) -> tuple[int, str]:
        """Uploads a file, and returns its size and its SHA-256. Nobody sees the file before it is whole."""
        with _failures(), file.open("rb") as opened:
            size, digest = file.stat().st_size, hashlib.file_digest(opened, "sha256").hexdigest()
            part_bytes = max(_PART_BYTES, size // _MAX_PARTS)
            self._store.put(self._prefix + name, file, chunk_size=part_bytes, max_concurrency=4)
        return size, digest

    def fetch(self, publication: Publication, target: Path, should_stop: Callable[[], bool]) -> None:
        """Downloads a file, and raises unless it is the one that the catalog describes. DuckDB must open no other."""
        digest, size = hashlib.sha256(), publication.size_bytes
        with _failures(), target.open("wb") as file:
            for start in range(0, size, _PART_BYTES):
                if should_stop():
                    raise BucketError("the server is stopping")
                name, end = self._prefix + publication.file_name, min(start + _PART_BYTES, size)
                part = memoryview(self._store.get_range(name, start=start, end=end))
                digest.update(part)
                file.write(part)
        if digest.hexdigest() != publication.sha256:
            raise BucketError(f"{publication.file_name} does not have the checksum that the catalog gives")

    def sizes(self) -> dict[str, int]:
        """Returns the size of each stored file, by its name."""
        with _failures():
            found = self._store.list(self._prefix).collect()
        return {entry["path"].removeprefix(self._prefix): entry["size"] for entry in found}

    def remove(self, name: str) -> None:
        with _failures(), suppress(FileNotFoundError):
            self._store.delete(self._prefix + name)


def _open_s3(bucket: str, prefix: str) -> "S3Store":
    from obstore.store import S3Store

    # With any client_options, obstore would ignore variables such as AWS_ALLOW_HTTP.
    return S3Store(
        bucket,
        prefix=prefix or None,
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)},  # An owner's statement may be waiting.
    )


def _open_folder(folder: Path, catalog_id: str, may_write: bool) -> "LocalStore":
    from obstore.store import LocalStore

    if may_write:
        (folder / catalog_id).mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        for unfinished in (folder / catalog_id).glob("*.duckdb#*"):  # obstore leaves them out of its listings.
            unfinished.unlink()
    return LocalStore(folder.resolve(strict=True))


@contextmanager
def _failures() -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        # After the first line comes a dump, which can hold an access key's id.
        raise BucketError(str(error).partition("\n")[0].partition("<?xml")[0].strip()) from None
