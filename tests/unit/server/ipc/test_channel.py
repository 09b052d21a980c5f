import enum
import os
import pickle
import socket

import pytest

from catalog.errors import SqlState, StatementError
from server.ipc.channel import Channel


def sent(message):
    one, other = socket.socketpair()
    with one, other:
        Channel(one).send(message)
        return Channel(other).receive()


def test_error_crosses_however_this_python_pickles_an_enum(monkeypatch):
    monkeypatch.setattr(enum.Enum, "__reduce_ex__", lambda self, protocol: (getattr, (type(self), self.name)))
    assert sent(StatementError(SqlState.UNDEFINED_TABLE, "no such table")).sqlstate is SqlState.UNDEFINED_TABLE


def test_function_is_no_message():
    with pytest.raises(pickle.UnpicklingError):
        sent(os.getpid)
