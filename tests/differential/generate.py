"""Makes random statements from the forms in `forms.txt` and `statements.txt`."""

import re
from dataclasses import dataclass
from pathlib import Path

from tests.differential.rows import ALL_ROWS, EVERYDAY_ROWS

ZONES = ("UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe", "America/Los_Angeles")

_PART = re.compile(r"<(?:(\d):)?([a-z][a-z_\d|]*|\d)>")
# These stand for a piece of syntax or a whole call, and take no parentheses.
_BARE = re.compile(r".*(field|aggregate|date_text)|comparison|ranking|shifting|frame|direction|set|join|combination")


def _lines(name):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("# ") and line != "#"]


def _read_forms():
    leaves, branches = {}, {}
    for line in _lines("forms.txt"):
        if match := re.fullmatch(r"\[(\w+)\]", line):
            kind = match[1]
            leaves[kind], branches[kind] = [], []
        else:
            (leaves if line.startswith("= ") else branches)[kind] += line.removeprefix("= ").split(" ; ")
    return leaves, branches


LEAVES, BRANCHES = _read_forms()
STATEMENTS = [line.split(" ", 2) for line in _lines("statements.txt")]


@dataclass(frozen=True)
class Statement:
    sql: str
    zone: str
    comparison: str

    @property
    def is_ordered(self):
        return self.sql.endswith("--ordered")


def statement(chance):
    [(_, comparison, form)] = chance.choices(STATEMENTS, [int(weight) for weight, _, _ in STATEMENTS])
    depth = (
        chance.choice((1, 1, 2, 2, 3)) if "<scalar|scalar" in form or comparison != "exact" else chance.choice((0, 1))
    )
    sql = re.sub(r"\bROWS(?= AND| GROUP| ORDER| WINDOW|\)|$| <comb)", lambda _: _rows(chance), form)
    return Statement(_filled(sql, chance, depth), chance.choice(ZONES), comparison)


def _rows(chance):
    """One statement in five meets the extremes, since a single row that overflows fails a whole statement."""
    if chance.random() < 0.2:
        return f"id IN ({', '.join(map(str, chance.sample(range(EVERYDAY_ROWS, ALL_ROWS), chance.choice((1, 2, 3)))))})"
    return f"id IN ({', '.join(map(str, chance.sample(range(EVERYDAY_ROWS), chance.choice((2, 4, 8)))))})"


def _filled(form, chance, depth):
    named = {}

    def part(match):
        if match[2].isdigit():
            return named[match[2]]
        named[match[1]] = expression(chance.choice(match[2].split("|")), chance, depth)
        return named[match[1]]

    return _PART.sub(part, form)


def expression(kind, chance, depth):
    is_leaf = LEAVES[kind] and (depth <= 0 or not BRANCHES[kind])
    forms = LEAVES[kind] if is_leaf else BRANCHES[kind] if depth > -3 else BRANCHES[kind][:1]
    form = chance.choice(forms)
    if _PART.fullmatch(form):
        return _filled(form, chance, depth)
    text = _filled(form, chance, 0 if _BARE.fullmatch(kind) and depth == 0 else depth - chance.choice((1, 1, 2)))
    return text if _BARE.fullmatch(kind) or re.fullmatch(r"[\w.]+|'[^']*'", text) else f"({text})"
