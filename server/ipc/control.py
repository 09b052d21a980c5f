"""What the front process sends on an engine's control socket, which is read even while statements run."""

from dataclasses import dataclass

CONTROL_MESSAGE_BYTES = 256
"""Each message is padded to this size, so that a descriptor arrives together with its own message."""


@dataclass(frozen=True)
class Interrupt:
    channel_id: int
    request_number: int


@dataclass(frozen=True)
class NewChannel:
    """The new channel's file descriptor is sent along with this message."""

    channel_id: int


@dataclass(frozen=True)
class SetMemoryLimit:
    mib: int


@dataclass(frozen=True)
class Stop:
    pass
