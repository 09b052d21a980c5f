"""The requests that make, copy or replace whole databases."""

from dataclasses import dataclass

from catalog.errors import Notice
from policy.sql.definitions import Definitions
from policy.statements.databases import Part
from policy.statements.options import Options
from server.ipc.requests import Request


@dataclass(frozen=True)
class PauseCommits(Request[None]):
    """The engine sends the callback Paused, and commits nothing to the database until it has the answer."""

    database_id: str | None = None
    """None stands for all of the owner's databases."""


@dataclass(frozen=True)
class CreateFile(Request[None]):
    """Makes the file of an empty database."""

    path: str


@dataclass(frozen=True)
class CheckpointFile(Request[None]):
    """Folds the file's WAL into it."""

    path: str
    name: str


@dataclass(frozen=True)
class ImportFile(Request[list[Notice]]):
    """Folds a file's WAL in, and rewrites the definitions that use the database's old name to use the new one."""

    path: str
    name: str
    label: str
    """The name by which error messages refer to the file."""
    former_name: str | None = None
    """The original's name, if the file is a clone. A clone's rows are not checked for damage."""


@dataclass(frozen=True)
class OwnSource:
    database_id: str


@dataclass(frozen=True)
class ShareSource:
    mount_name: str
    database_name: str
    """The source database's name, with which the share's views and macros may qualify what they read."""
    visible: Definitions


@dataclass(frozen=True)
class CopyToDatabase(Request[list[Notice]]):
    """Copies in one transaction. Like CopyToFile and CopyToFolder, it returns notices of what was left out."""

    source: OwnSource | ShareSource
    database_id: str
    only: Part | None


@dataclass(frozen=True)
class CopyToFile(Request[list[Notice]]):
    source: ShareSource
    path: str


@dataclass(frozen=True)
class CopyToFolder(Request[list[Notice]]):
    source: OwnSource | ShareSource
    folder: str
    options: Options
