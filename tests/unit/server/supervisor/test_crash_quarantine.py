import pytest

from catalog.errors import StatementError, canceled
from server.supervisor.crash_quarantine import WINDOW_SECONDS, CrashQuarantine


def test_suspects_take_turns_until_the_deaths_are_old():
    now = [0.0]
    quarantine = CrashQuarantine(lambda: now[0])
    for _ in range(3):
        quarantine.record(["maria", "finn"])
    with quarantine.admitting("maria", canceled), quarantine.admitting("maria", canceled):
        with quarantine.admitting("gus", canceled):
            pass
        with pytest.raises(StatementError, match="canceling"), quarantine.admitting("finn", canceled):
            pass
        now[0] += WINDOW_SECONDS
        with quarantine.admitting("finn", canceled):
            pass


def test_a_culprit_is_welcome_again_after_the_window():
    now = [0.0]
    quarantine = CrashQuarantine(lambda: now[0])
    for _ in range(3):
        quarantine.require_not_locked_out("maria")
        quarantine.record(["maria"])
    with pytest.raises(StatementError, match="closed to you"):
        quarantine.require_not_locked_out("maria")
    now[0] += WINDOW_SECONDS
    quarantine.require_not_locked_out("maria")
