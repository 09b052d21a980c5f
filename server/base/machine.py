"""How much of the machine the server may use. In a container, its control group says so."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_GROUPS = Path("/sys/fs/cgroup")


@cache
def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (math.ceil(int(quota) / int(period)) for quota, period in _limits("cpu.max"))
    return min([cores, *quotas])


def usable_memory_bytes() -> int:
    limits = (*_limits("memory.max"), *_limits("memory/memory.limit_in_bytes"))
    return min([psutil.virtual_memory().total, *(int(limit) for (limit,) in limits)])


def _limits(file_name: str) -> Iterator[list[str]]:
    """Yields the fields of this file in the process's control group and each one above it, where it sets a limit."""
    group = ""
    with suppress(OSError):
        group = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    for folder in (Path(group), *Path(group).parents):
        with suppress(OSError):
            if (fields := (_GROUPS / folder / file_name).read_text().split())[0] != "max":
                yield fields
