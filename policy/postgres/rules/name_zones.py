"""Respells the constant time zones that PostgreSQL and DuckDB read differently.

To PostgreSQL an abbreviation is a fixed offset, and `UTC+2` lies west of Greenwich. To DuckDB `BST` is Bangladesh,
`PST` has a summer time, and `UTC+2` lies east.
"""

import re
from collections.abc import Mapping

from sqlglot import exp

from policy.postgres.trees import called_name, replace

# The offsets, in minutes east, of the abbreviations that DuckDB misreads and of the common summer times that it lacks.
_ABBREVIATIONS: Mapping[str, int] = {
    "ACT": -300,
    "ART": -180,
    "AST": -240,
    "BST": 60,
    "CET": 60,
    "CST": -360,
    "EET": 120,
    "IST": 120,
    "MET": 60,
    "NST": -210,
    "PST": -480,
    "WET": 0,
    "CDT": -300,
    "CEST": 120,
    "EDT": -240,
    "EEST": 180,
    "MDT": -360,
    "PDT": -420,
}
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+]?)(\d\d?)(?::(\d\d))?")


def name_zones(tree: exp.Expr) -> None:
    zones = [conversion.args["zone"] for conversion in tree.find_all(exp.AtTimeZone)]
    for node in tree.find_all(exp.Anonymous):
        if (called_name(node), len(node.expressions)) == ("timezone", 2):
            zones.append(node.expressions[0])
        elif (called_name(node), len(node.expressions)) == ("date_trunc", 3):
            zones.append(node.expressions[2])
    for zone in zones:
        replace(zone, _as_offset)


def _as_offset(zone: exp.Expr) -> exp.Expr | None:
    name = zone.name.upper() if zone.is_string else ""
    east = _ABBREVIATIONS.get(name)
    if offset := _OFFSET.fullmatch(name):
        east = (int(offset[2]) * 60 + int(offset[3] or 0)) * (1 if offset[1] == "-" else -1)
    if east is None:
        return None
    # After `UTC`, DuckDB would ignore the minutes.
    return exp.Literal.string(f"GMT{'-' if east < 0 else '+'}{abs(east) // 60:02}:{abs(east) % 60:02}")
