import pytest

from catalog.errors import StatementError
from server.engine.duck import errors
from server.supervisor.crash_quarantine import WINDOW_SECONDS, Blame


def test_suspects_take_turns_until_the_deaths_are_old():
    now = [0.0]
    blame = Blame(lambda: now[0])
    for _ in range(3):
        blame.record(["maria", "finn"])
    with blame.admitting("maria", errors.canceled), blame.admitting("maria", errors.canceled):
        with blame.admitting("gus", errors.canceled):
            pass
        with pytest.raises(StatementError, match="canceling"), blame.admitting("finn", errors.canceled):
            pass
        now[0] += WINDOW_SECONDS
        with blame.admitting("finn", errors.canceled):
            pass


def test_a_culprit_is_welcome_again_after_the_window():
    now = [0.0]
    blame = Blame(lambda: now[0])
    for _ in range(3):
        blame.require_welcome("maria")
        blame.record(["maria"])
    with pytest.raises(StatementError, match="closed to you"):
        blame.require_welcome("maria")
    now[0] += WINDOW_SECONDS
    blame.require_welcome("maria")
