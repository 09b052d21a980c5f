"""The client's own address, as a TCP proxy tells it in version 2 of HAProxy's PROXY protocol. No I/O."""

import struct
from collections.abc import Callable
from ipaddress import IPv6Address, ip_address, ip_network

from catalog.errors import FatalError, SetupError, SqlState
from server.pgwire.framing import MAX_LOGIN_MESSAGE_BYTES

_SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
_HEADER = struct.Struct("!BBH")
# LOCAL marks the proxy's own connection, such as a probe.
_LOCAL, _PROXY = 0x20, 0x21
_ADDRESS_BYTES = {0x11: 4, 0x21: 16}  # The families are TCP over IPv4 and over IPv6.
_PORT_BYTES = 2


class TrustedProxies:
    def __init__(self, networks: str | None) -> None:
        try:
            self._networks = [ip_network(network.strip()) for network in networks.split(",")] if networks else []
        except ValueError as error:
            raise SetupError(f"--trusted-proxies takes addresses and networks, with commas between: {error}") from None

    def __contains__(self, address: str) -> bool:
        peer = ip_address(address)
        peer = (peer.ipv4_mapped if isinstance(peer, IPv6Address) else None) or peer
        return any(peer in network for network in self._networks)


def read_client_address(receive: Callable[[int], bytes]) -> str | None:
    """Returns None if the proxy names no client. The header is required, or a client could send one of its own."""
    # The signature is read a byte at a time, since a client with no header may send fewer bytes and then wait.
    if any(receive(1)[0] != byte for byte in _SIGNATURE):
        hint = "This address is among the server's trusted_proxies. In HAProxy, give the server send-proxy-v2."
        raise FatalError(SqlState.PROTOCOL_VIOLATION, "expected a header of the PROXY protocol, version 2", hint)
    command, family, length = _HEADER.unpack(receive(_HEADER.size))
    size = _ADDRESS_BYTES.get(family, 0) if command == _PROXY else 0
    least = 2 * (size + _PORT_BYTES) if size else 0
    if command not in (_LOCAL, _PROXY) or not least <= length <= MAX_LOGIN_MESSAGE_BYTES:
        raise FatalError(SqlState.PROTOCOL_VIOLATION, "invalid header of the PROXY protocol")
    addresses = receive(length)
    return str(ip_address(addresses[:size])) if size else None
