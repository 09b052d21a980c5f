"""The server's other sessions, as one of them reaches them."""

from collections.abc import Sequence
from typing import Protocol

from policy.enforce.identity import Principal
from server.ipc.values import Activity


class Peers(Protocol):
    def end_invalid_logins(self) -> None: ...

    def activity(self, viewer: Principal) -> Sequence[Activity]: ...

    def signal(self, sender: Principal, process_id: int, terminates: bool) -> bool:
        """Cancels or ends a connection. Returns False if it does not exist, or the sender may not know of it."""
