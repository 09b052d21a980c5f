"""Divides the server's memory budget among its engines."""

from collections.abc import Mapping
from typing import TypeVar

from server.base.machine import usable_memory_bytes
from server.base.settings import MIB, Settings

K = TypeVar("K")

# The rest of the machine's memory is for the front process, and for the system's cache of the database files.
_MACHINE_SHARE = 0.8
# DuckDB's limit covers its buffers only. The rest of the budget is for Python, Arrow and what DuckDB does not count.
_BUFFER_SHARE = 0.7
# Limits move in steps of this size, so that they seldom move. It is also the least in which DuckDB works.
_STEP_MIB = 64
# An engine that does nothing takes about this much.
IDLE_ENGINE_MIB = 128


def budget_mib(settings: Settings) -> int:
    return settings.total_memory_mib or int(usable_memory_bytes() * _MACHINE_SHARE) // MIB


def buffer_limits_mib(used_mib: Mapping[K, int], budget: int, most: int) -> dict[K, int]:
    """Each engine may have what the others leave, and can always claim an equal share, for which they then shrink."""
    room, total = budget * _BUFFER_SHARE, sum(used_mib.values())
    limits = {key: max(room - (total - used), room / len(used_mib), _STEP_MIB) for key, used in used_mib.items()}
    return {key: min(int(limit) // _STEP_MIB * _STEP_MIB, most) for key, limit in limits.items()}
