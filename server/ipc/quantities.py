"""The numbers in settings, which may have a unit of time or of memory, as in `90s` or `64MB`."""

import re
from functools import lru_cache

_TIME = {"d": 86_400_000_000, "h": 3_600_000_000, "min": 60_000_000, "s": 1_000_000, "ms": 1000, "us": 1}
_MEMORY = {"TB": 2**40, "GB": 2**30, "MB": 2**20, "kB": 2**10, "B": 1}
_SIZES = {**_TIME, **_MEMORY, "8kB": 8192, "": 1}
# PostgreSQL reads a whole number with a leading zero as octal, so none is taken.
_QUANTITY = re.compile(r"\s*([+-]?(?!0\d)(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\s*([A-Za-z]*)\s*", re.ASCII)


@lru_cache(maxsize=256)
def read_quantity(text: str, unit: str) -> float:
    """Returns the number in `unit`, which is also the unit of a bare number. Raises ValueError."""
    match = _QUANTITY.fullmatch(text)
    if match is None or (match[2] and match[2] not in _units_like(unit)):
        raise ValueError
    return float(match[1]) * _SIZES[match[2]] / _SIZES[unit] if match[2] else float(match[1])


def quantity_text(number: float, unit: str) -> str:
    """Writes a number of `unit` in the largest unit that leaves it whole."""
    for name, size in _units_like(unit).items():
        if number > 0 and number * _SIZES[unit] % size == 0:
            return f"{number * _SIZES[unit] // size:.0f}{name}"
    return f"{number:g}" if isinstance(number, float) else str(number)


def without_unit(text: str, unit: str) -> str:
    """Returns what SHOW prints as `pg_settings` has it."""
    try:
        return f"{read_quantity(text, unit):.15g}" if unit else text
    except ValueError:  # `work_mem` keeps any text.
        return text


def _units_like(unit: str) -> dict[str, int]:
    return _TIME if unit in _TIME else _MEMORY if unit else {}
