"""What both listeners need to know of a peer's socket."""

import ipaddress
import select

# Linux reports a hang-up behind unread input only when asked. Elsewhere POLLHUP covers it.
HUNG_UP = getattr(select, "POLLRDHUP", 0) | select.POLLHUP | select.POLLERR


def network_of(address: str) -> str:
    """Returns the network that counts as one peer. One IPv6 machine commonly has a whole /64 of addresses."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
