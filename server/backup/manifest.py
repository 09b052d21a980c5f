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
from catalog.folder.layout import sync, write_durably
from server.backup.folders import CHUNK_BYTES, Advance, Stage, sync_tree, tree_bytes, walk

CONTENTS = "contents"
_MANIFEST = "manifest.json"


class _Manifest(BaseModel):
    format: Literal[1]
    entries: dict[str, str]


def seal(backup: Path, stage: Stage) -> None:
    sync_tree(backup)
    manifest = _Manifest(format=1, entries=_describe(backup / CONTENTS, stage))
    write_durably(backup / _MANIFEST, manifest.model_dump_json(indent=1))
    sync(backup.parent)


def verify(backup: Path, stage: Stage) -> None:
    """The manifest's paths are only compared, never opened, so a forged one reaches nothing."""
    if not (backup / _MANIFEST).is_file():
        raise SetupError(f"{backup} is not a finished backup: it has no {_MANIFEST}")
    try:
        listed = _Manifest.model_validate_json((backup / _MANIFEST).read_bytes()).entries
    except ValidationError:
        raise SetupError(f"{backup / _MANIFEST} is damaged, or was written by a later duckshare") from None
    found = _describe(backup / CONTENTS, stage)
    for name in sorted(listed.keys() | found.keys()):
        if listed.get(name) != found.get(name):
            fault = "is missing" if name not in found else "has changed" if name in listed else "was added"
            raise SetupError(f"the backup {backup} is damaged: {name} {fault}")


def _describe(contents: Path, stage: Stage) -> dict[str, str]:
    advance = stage("Checking", tree_bytes(contents))
    return {_text(path.relative_to(contents)): _fingerprint(path, advance) for path in walk(contents)}


def _fingerprint(path: Path, advance: Advance) -> str:
    if path.is_symlink():
        return f"link to {_text(path.readlink())}"
    if path.is_dir():
        return "folder"
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
            advance(len(chunk))
    return f"sha256 {digest.hexdigest()}"


def _text(path: Path) -> str:
    """A file's name need not be UTF-8, and JSON must be."""
    return os.fsencode(path).decode(errors="backslashreplace")
