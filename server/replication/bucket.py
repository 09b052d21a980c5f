"""The snapshot store: a shared folder or an S3 bucket. Each catalog has a folder of its own there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from catalog.errors import SetupError
from catalog.folder.layout import FOLDER_MODE

if TYPE_CHECKING:
    from obstore.store import LocalStore, RetryConfig, S3Store

# A request times out after 30 s, and is tried again only within `retry_timeout`. An owner's statement may be waiting.
_RETRIES: "RetryConfig" = {
    "max_retries": 5,
    "retry_timeout": timedelta(seconds=50),
    "backoff": {"init_backoff": timedelta(seconds=0.4), "max_backoff": timedelta(seconds=4), "base": 2},
}


class BucketError(Exception):
    """The snapshot store failed. The text is meant for the log, not for a client."""


class MissingError(BucketError):
    """The store answered, and does not have what was asked for."""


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

    def put(self, name: str, data: bytes) -> None:
        """Nobody sees the object before it is whole."""
        with _failures():
            self._store.put(self._prefix + name, data, use_multipart=False)

    def get(self, name: str, span: range | None = None) -> bytes:
        with _failures():
            if span is None:
                return bytes(self._store.get(self._prefix + name).bytes())
            return bytes(self._store.get_range(self._prefix + name, start=span.start, end=span.stop))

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
    # Some services, such as Google's, lack the call that deletes in bulk.
    return S3Store(bucket, prefix=prefix or None, disable_bulk_delete=True, retry_config=_RETRIES)


def _open_folder(folder: Path, catalog_id: str, may_write: bool) -> "LocalStore":
    from obstore.store import LocalStore

    if may_write:
        (folder / catalog_id).mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        for unfinished in (folder / catalog_id).glob("*.*#*"):  # obstore leaves them out of its listings.
            unfinished.unlink()
    return LocalStore(folder.resolve(strict=True))


@contextmanager
def _failures() -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        # After the first line comes a dump, which can hold an access key's id.
        codes = re.findall(r"<Code>(\w+)</Code>", str(error))[:1]
        message = " ".join([str(error).partition("\n")[0].partition("<?xml")[0].strip(), *codes])
        raise (MissingError if isinstance(error, FileNotFoundError) else BucketError)(message) from None
