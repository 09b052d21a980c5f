"""Reads the SQL files of tests/cases. The specification uses all of this format, and other files a part of it.

    -- case: a promise               Starts a case. What precedes a file's first case runs before each of them.
    -- as USER [on DB] [with SECRET] Goes on as that user, on a connection that stays open until the case ends.
    -- connect as USER ...           The same, on a new connection.
    -- load FILE                     Runs a file of tests/cases.
    SELECT ...;                      A statement ends at a semicolon that ends its line, or at its first mark.

A step must succeed, unless a mark says otherwise. Marks follow it, on its last line or on lines of their own:

    --> a | b; c | d                 Rows, as the wire's text; in this order if the statement has an ORDER BY.
                                     NULL is itself, * is any value, (none) is no row. Several marks add up.
    --: a | b                        The columns' names.
    --! 42P01 a phrase               An error: its SQLSTATE, and part of its message or hint.
    --~ a phrase                     Part of a notice.
    --- a phrase                     Occurs nowhere in the rows, the error or the notices.
    --= name                         Keeps the only value, which later steps and marks use as ${name}.

Outside the specification, each file says what follows its `-->` marks.
"""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

from tests.support.harness import CASES

_MARK = re.compile(r"(?:^|(?<=;)\s+)--([>:!~=-]) (.*)$")
_LOGIN = re.compile(r"-- (connect )?as (\S+)(?: on (\S+))?(?: with (\S+))?")


@dataclass(frozen=True)
class Login:
    user: str
    database: str
    secret: str | None
    is_new: bool


@dataclass
class Step:
    place: str
    action: Login | str
    marks: list[tuple[str, str]] = field(default_factory=list)

    @property
    def sql(self):
        return self.action.removesuffix(";")

    def marked(self, sign):
        return [text for mark, text in self.marks if mark == sign]

    @property
    def labeled(self):
        """Returns the marks of the form `--> label: text`, by their labels."""
        return dict(text.split(": ", 1) for text in self.marked(">"))


@dataclass(frozen=True)
class CaseFile:
    preamble: list[Step]
    """The steps before the first case. In a file that names no case, these are all of its steps."""
    cases: dict[str, list[Step]]


def read_case_file(path):
    cases, preamble, pending = {}, [], []
    steps = preamble
    for number, whole_line in enumerate(path.read_text().splitlines(), 1):
        place, mark = f"{path.name}:{number}", _MARK.search(whole_line)
        line = whole_line[: mark.start()] if mark else whole_line
        if pending or (line and not line.startswith("--")):
            assert not line.startswith("-- case: "), f"{place}: the statement before this case does not end"
            pending.append(line)
            if line.endswith(";") or mark:
                steps.append(Step(place, "\n".join(pending).rstrip()))
                pending = []
        elif line.startswith("-- case: "):
            name = line.removeprefix("-- case: ")
            assert name not in cases, f"{place}: a second case of this name"
            steps = cases[name] = []
        elif line.startswith(("-- as ", "-- connect ")):
            login = _LOGIN.fullmatch(line)
            assert login, f"{place}: not a login"
            steps.append(Step(place, Login(login[2], login[3] or "postgres", login[4], bool(login[1]))))
        elif line.startswith("-- load "):
            steps.append(Step(place, (CASES / line.removeprefix("-- load ")).read_text()))
        else:
            assert line in ("", "--") or line.startswith("-- "), f"{place}: not a mark"
        if mark:
            steps[-1].marks.append((mark[1], mark[2]))
    assert not pending, f"{path.name}: the last statement does not end"
    return CaseFile(preamble, cases)


def read_queries(name):
    """Returns the statements of a file of tests/cases that names no case."""
    return [step.sql for step in read_case_file(CASES / name).preamble]


def read_results(folder):
    """Yields the place, the text and the result of each query in a folder of tests/cases."""
    for path in sorted((CASES / folder).glob("*.sql")):
        for step in read_case_file(path).preamble:
            [result] = step.marked(">")
            yield step.place, step.sql, result


def shown(value):
    """Writes Python rows as `read_results` expects. A number loses its type, which differs between systems."""
    if isinstance(value, list | tuple):
        items = ", ".join(map(shown, value))
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, Decimal | float):
        return f"{float(value):.12g}"
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC))
    return repr(value) if isinstance(value, str) else str(value)
