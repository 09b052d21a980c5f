"""Statements that start, end and mark transactions. Savepoint names are in lower case unless quoted."""

from dataclasses import dataclass
from typing import Literal, get_args

from policy.statements.token_reader import TokenReader

Isolation = Literal["SERIALIZABLE", "REPEATABLE READ", "READ COMMITTED", "READ UNCOMMITTED"]


@dataclass(frozen=True)
class TransactionModes:
    """None stands for what was not written."""

    isolation: Isolation | None = None
    read_only: bool | None = None
    deferrable: bool | None = None


@dataclass(frozen=True)
class Begin:
    modes: TransactionModes = TransactionModes()
    tag: Literal["BEGIN", "START TRANSACTION"] = "BEGIN"


@dataclass(frozen=True)
class Commit:
    chain: bool = False


@dataclass(frozen=True)
class Rollback:
    chain: bool = False


@dataclass(frozen=True)
class Savepoint:
    name: str


@dataclass(frozen=True)
class Release:
    name: str


@dataclass(frozen=True)
class RollbackTo:
    name: str


@dataclass(frozen=True)
class SetTransaction:
    modes: TransactionModes


@dataclass(frozen=True)
class SetSessionCharacteristics:
    modes: TransactionModes


TransactionStatement = (
    Begin | Commit | Rollback | Savepoint | Release | RollbackTo | SetTransaction | SetSessionCharacteristics
)


def parse_transaction_statement(reader: TokenReader) -> TransactionStatement | None:
    if start := reader.accept_any("BEGIN", "START"):
        reader.accept_any("WORK", "TRANSACTION")
        modes = TransactionModes() if reader.at_end() else _modes(reader)
        return Begin(modes, "BEGIN" if start == "BEGIN" else "START TRANSACTION")
    if end := reader.accept_any("COMMIT", "END", "ROLLBACK", "ABORT"):
        reader.accept_any("WORK", "TRANSACTION")
        if end == "ROLLBACK" and reader.accept("TO"):
            return RollbackTo(_savepoint(reader))
        chain = reader.accept("AND") and reader.choose("CHAIN", "NO CHAIN") == "CHAIN"
        return Commit(chain) if end in ("COMMIT", "END") else Rollback(chain)
    if reader.accept("SAVEPOINT"):
        return Savepoint(reader.folded_name("a savepoint name"))
    if reader.accept("RELEASE"):
        return Release(_savepoint(reader))
    if reader.accept_any("SET TRANSACTION", "SET LOCAL TRANSACTION", "SET SESSION TRANSACTION"):
        return SetTransaction(_modes(reader))
    if reader.accept("SET", "SESSION", "CHARACTERISTICS"):
        reader.expect("AS", "TRANSACTION")
        return SetSessionCharacteristics(_modes(reader))
    return None


def _savepoint(reader: TokenReader) -> str:
    reader.accept_before_name("SAVEPOINT")
    return reader.folded_name("a savepoint name")


def _modes(reader: TokenReader) -> TransactionModes:
    """Reads transaction modes. As in PostgreSQL, commas are optional and the last of two modes holds."""
    isolation: Isolation | None = None
    read_only = deferrable = None
    while True:
        mode = reader.choose("ISOLATION LEVEL", "READ ONLY", "READ WRITE", "DEFERRABLE", "NOT DEFERRABLE")
        if mode == "ISOLATION LEVEL":
            isolation = reader.choose(*get_args(Isolation))
        elif mode.startswith("READ"):
            read_only = mode == "READ ONLY"
        else:
            deferrable = mode == "DEFERRABLE"
        if reader.at_end():
            return TransactionModes(isolation, read_only, deferrable)
        reader.accept(",")
