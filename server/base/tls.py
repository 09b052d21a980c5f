"""The server's certificate, and the rule for when a connection may do without it."""

import hashlib
import ipaddress
import logging
import socket
import ssl
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from asn1crypto import pem, x509

from catalog.errors import SetupError
from server.base.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tls:
    context: ssl.SSLContext
    channel_binding: bytes | None
    """The certificate's `tls-server-end-point` hash (RFC 5929), if its signature algorithm defines one."""


class Certificates:
    """Gives each new connection the certificate that is in the files by then."""

    def __init__(self, settings: Settings, protocols: Sequence[str] = ()) -> None:
        """`protocols` are the names that a client may choose from in the handshake, by ALPN."""
        self._settings, self._protocols, self._lock = settings, protocols, threading.Lock()
        self._stamp = self._read_stamp()
        self._tls = _load_tls(settings, protocols)

    def current(self) -> Tls | None:
        """Keeps the previous certificate for as long as the files cannot be used, as when only one is renewed yet."""
        with self._lock:
            if self._tls and (stamp := self._read_stamp()) != self._stamp:
                self._stamp = stamp
                try:
                    self._tls = _load_tls(self._settings, self._protocols)
                    log.info("the TLS certificate was loaded again")
                except (SetupError, OSError) as error:
                    log.error("the previous TLS certificate stays in use: %s", error)
            return self._tls

    def _read_stamp(self) -> list[tuple[int, ...]]:
        stamp: list[tuple[int, ...]] = []
        for path in filter(None, (self._settings.tls_cert, self._settings.tls_key)):
            with suppress(OSError):
                status = path.stat()
                stamp.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return stamp


def _load_tls(settings: Settings, protocols: Sequence[str]) -> Tls | None:
    """Raises SetupError for files that cannot be used, and for an address that needs TLS and has none."""
    certificate, key = settings.tls_cert, settings.tls_key
    if certificate is None and key is None:
        if not plaintext_allowed(settings):
            raise SetupError(
                f"{settings.host} can be reached from other machines: "
                "give --tls-cert and --tls-key, or accept unencrypted connections with --allow-plaintext"
            )
        return None
    if certificate is None or key is None:
        raise SetupError("TLS needs both --tls-cert and --tls-key")
    chain = _read(certificate, "certificate")
    _read(key, "key")  # OpenSSL's own error would not say which of the two files it cannot open.
    try:
        binding = _channel_binding(chain)
    except ValueError:
        raise SetupError(f"the TLS certificate {certificate} is not a certificate in PEM form") from None
    context = _context(certificate, key)
    if protocols:
        context.set_alpn_protocols(protocols)
    return Tls(context, binding)


def plaintext_allowed(settings: Settings) -> bool:
    return settings.allow_plaintext or all(ipaddress.ip_address(host).is_loopback for host in resolve(settings.host))


def resolve(host: str) -> list[str]:
    """Returns the numeric addresses of a host to listen on, IPv4 first, since some clients try nothing else."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise SetupError(f"cannot listen on {host!r}: it is neither an address nor a known host name") from None
    return sorted((str(entry[4][0]) for entry in found), key=lambda address: ":" in address)


def _read(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"cannot read the TLS {what} {path}: {error.strerror}") from None


def _context(certificate: Path, key: Path) -> ssl.SSLContext:
    def refuse_passphrase() -> NoReturn:
        # OpenSSL would otherwise ask on the terminal, and a service would hang there.
        raise SetupError(f"the TLS key {key} is encrypted: give one that needs no passphrase")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_RENEGOTIATION
    try:
        context.load_cert_chain(certificate, key, password=refuse_passphrase)
    except ssl.SSLError as error:
        cause = error.reason.lower().replace("_", " ") if error.reason else "not in PEM form"
        raise SetupError(f"cannot use the TLS key {key} with the certificate {certificate}: {cause}") from None
    return context


def _channel_binding(chain: bytes) -> bytes | None:
    for kind, _headers, der in pem.unarmor(chain, multiple=True):
        if kind == "CERTIFICATE":
            algorithm = _signature_hash(x509.Certificate.load(der))
            return hashlib.new(algorithm, der).digest() if algorithm else None
    raise ValueError("no certificate")


def _signature_hash(certificate: x509.Certificate) -> str | None:
    algorithm = certificate["signature_algorithm"]
    try:
        # EdDSA names no hash. libpq would take up an offer of channel binding, and then fail to log in.
        if algorithm.signature_algo in ("ed25519", "ed448"):
            return None
        name: str = algorithm.hash_algo
    except ValueError:
        return None
    return "sha256" if name in ("md5", "sha1") else name
