import pytest

from catalog.errors import FatalError
from server.base import throttle
from server.base.throttle import LoginThrottle


def test_past_the_limit_even_the_right_secret_is_refused_for_a_minute():
    now = 0
    logins = LoginThrottle(2, lambda: now)
    for succeeded in (False, True, False):
        logins.record("alice", "192.0.2.1", succeeded=succeeded)
    now = 45
    for succeeded in (False, True):
        with pytest.raises(FatalError) as raised:
            logins.record("alice", "192.0.2.1", succeeded=succeeded)
        assert raised.value.hint == "Try again in 15 seconds."
    now = 60
    logins.record("alice", "192.0.2.1", succeeded=True)


@pytest.mark.parametrize(
    ("address", "same", "other"),
    [("192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.2"), ("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1")],
)
def test_another_spelling_of_the_name_or_the_peer_gains_nothing(address, same, other):
    logins = LoginThrottle(1)
    logins.record("alice", address, succeeded=False)
    with pytest.raises(FatalError, match="too many failed logins"):
        logins.record("ALICE", same, succeeded=True)
    logins.record("alice", other, succeeded=True)


def test_what_is_remembered_is_bounded(monkeypatch):
    monkeypatch.setattr(throttle, "MAX_TRACKED", 3)
    logins = LoginThrottle(1)
    for name in "abcd":
        logins.record(name, "192.0.2.1", succeeded=False)
    logins.record("a", "192.0.2.1", succeeded=True)
    with pytest.raises(FatalError):
        logins.record("d", "192.0.2.1", succeeded=True)
