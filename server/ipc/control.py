"""What the front process sends on an engine's control socket, which is read even while statements run."""

from dataclasses import dataclass

CONTROL_MESSAGE_BYTES = 256
"""Each is padded to this, so that a descriptor arrives with its own message."""


@dataclass(frozen=True)
class Interrupt:
    channel_id: int
    request_number: int


@dataclass(frozen=True)
class NewChannel:
    """Comes with the channel's descriptor."""

    channel_id: int


@dataclass(frozen=True)
class Stop:
    pass
