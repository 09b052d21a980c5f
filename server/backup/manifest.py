"""A backup's list of contents. It is written last, so a backup that has one was finished.

manifest.json   the format, and what each path of the contents must be
contents/       the lasting parts of a data folder
"""

import hashlib
import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from catalog.errors import SetupError
from server.backup.trees import sync, sync_tree, walk

CONTENTS = "contents"
_MANIFEST = "manifest.json"


class _Manifest(BaseModel):
    format: Literal[1]
    entries: dict[str, str]


def seal(backup: Path) -> None:
    sync_tree(backup)
    draft = backup / f"{_MANIFEST}.draft"
    draft.write_text(_Manifest(format=1, entries=_describe(backup / CONTENTS)).model_dump_json(indent=1))
    sync(draft)
    draft.rename(backup / _MANIFEST)
    sync(backup)
    sync(backup.parent)


def verify(backup: Path) -> None:
    """The manifest's paths are only compared, never opened, so a forged one reaches nothing."""
    if not (backup / _MANIFEST).is_file():
        raise SetupError(f"{backup} is not a finished backup: it has no {_MANIFEST}")
    try:
        listed = _Manifest.model_validate_json((backup / _MANIFEST).read_bytes()).entries
    except ValidationError:
        raise SetupError(f"{backup / _MANIFEST} is damaged, or was written by a later duckshare") from None
    found = _describe(backup / CONTENTS)
    for name in sorted(listed.keys() | found.keys()):
        if listed.get(name) != found.get(name):
            fault = "is missing" if name not in found else "has changed" if name in listed else "was added"
            raise SetupError(f"the backup {backup} is damaged: {name} {fault}")


def _describe(contents: Path) -> dict[str, str]:
    return {_text(path.relative_to(contents)): _fingerprint(path) for path in walk(contents)}


def _fingerprint(path: Path) -> str:
    if path.is_symlink():
        return f"link to {_text(path.readlink())}"
    if path.is_dir():
        return "folder"
    with path.open("rb") as file:
        return f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _text(path: Path) -> str:
    """A file's name need not be UTF-8, and JSON must be."""
    return os.fsencode(path).decode(errors="backslashreplace")
