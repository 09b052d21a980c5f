"""The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), with channel binding. No I/O.

scramp's server checks a proof against one verifier, and a user here has one for the password and one for each token.
"""

import base64
import hashlib
import hmac
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from catalog.credentials import Credential, LoginVerifiers, Verifier
from catalog.errors import FatalError, SqlState

_PLAIN = "SCRAM-SHA-256"
_BOUND = "SCRAM-SHA-256-PLUS"
_KEY_BYTES = 32
_NONCE_BYTES = 18  # PostgreSQL's nonce is as long.
# Decoys pad the verifiers to this number, so that the time taken tells nothing of a user or of their tokens.
_MIN_TRIES = 16
_DECOY = Verifier(bytes(_KEY_BYTES), bytes(_KEY_BYTES))

# The name in the message is ignored, as in PostgreSQL: the startup packet's counts. libpq sends none.
# asyncpg sends it with its commas unescaped, so it is taken to run up to the nonce.
_CLIENT_FIRST = re.compile(
    rb"(?P<header>(?P<flag>n|y|p=[^,]*),,)(?P<bare>n=.*,r=(?P<nonce>[\x21-\x2b\x2d-\x7e]+)(?:,.*)?)", re.DOTALL
)
_CLIENT_FINAL = re.compile(
    rb"(?P<signed>c=(?P<binding>[^,]*),r=(?P<nonce>[^,]*)(?:,[^\0]*)?),p=(?P<proof>[A-Za-z0-9+/]{43}=)"
)


@dataclass(frozen=True)
class Challenge:
    server_first: bytes
    client_first_bare: bytes
    nonce: bytes
    binding: bytes
    """What the client's last message must say of the channel."""
    credentials: tuple[Credential, ...]


@dataclass(frozen=True)
class Proven:
    credential: Credential
    server_final: bytes = field(repr=False)


def mechanisms(channel_binding: bytes | None) -> Sequence[str]:
    return (_BOUND, _PLAIN) if channel_binding else (_PLAIN,)


def challenge(mechanism: str, client_first: bytes, login: LoginVerifiers, channel_binding: bytes | None) -> Challenge:
    if mechanism not in mechanisms(channel_binding):
        raise FatalError(SqlState.PROTOCOL_VIOLATION, "client selected an invalid SASL authentication mechanism")
    first = _CLIENT_FIRST.fullmatch(client_first)
    if first is None:
        raise _malformed("The first message must have no authorization identity and no mandatory extension.")
    binding = first["header"] + _bound_data(mechanism, first["flag"], channel_binding)
    nonce = first["nonce"] + base64.b64encode(secrets.token_bytes(_NONCE_BYTES))
    server_first = b"r=%b,s=%b,i=%d" % (nonce, base64.b64encode(login.salt), login.iterations)
    return Challenge(server_first, first["bare"], nonce, base64.b64encode(binding), login.credentials)


def verify(sent: Challenge, client_final: bytes) -> Proven | None:
    """Returns the credential that the proof fits, or None."""
    final = _CLIENT_FINAL.fullmatch(client_final)
    if final is None:
        raise _malformed("The last message must hold the channel binding, the nonce and the proof.")
    if not hmac.compare_digest(final["binding"], sent.binding):
        raise FatalError(SqlState.INVALID_AUTHORIZATION_SPECIFICATION, "SCRAM channel binding check failed")
    if not hmac.compare_digest(final["nonce"], sent.nonce):
        raise _malformed("The nonce does not match.")
    signed = b",".join((sent.client_first_bare, sent.server_first, final["signed"]))
    proof = base64.b64decode(final["proof"])
    verifiers = [credential.verifier for credential in sent.credentials]
    fits = [_fits(proof, signed, verifier) for verifier in verifiers + [_DECOY] * (_MIN_TRIES - len(verifiers))]
    for credential, fit in zip(sent.credentials, fits, strict=False):
        if fit:
            signature = hmac.digest(credential.verifier.server_key, signed, "sha256")
            return Proven(credential, b"v=" + base64.b64encode(signature))
    return None


def _bound_data(mechanism: str, flag: bytes, channel_binding: bytes | None) -> bytes:
    if mechanism == _BOUND and channel_binding:
        if flag != b"p=tls-server-end-point":
            raise _malformed(f"{_BOUND} needs channel binding of the type tls-server-end-point.")
        return channel_binding
    if flag.startswith(b"p"):
        raise _malformed(f"{_PLAIN} takes no channel binding.")
    if flag == b"y" and channel_binding:
        # Someone in the middle took our offer out of the list.
        message = "SCRAM channel binding negotiation error"
        detail = "The server offered channel binding, but the client saw no such offer."
        raise FatalError(SqlState.INVALID_AUTHORIZATION_SPECIFICATION, message, detail=detail)
    return b""


def _fits(proof: bytes, signed: bytes, verifier: Verifier) -> bool:
    signature = hmac.digest(verifier.stored_key, signed, "sha256")
    client_key = bytes(a ^ b for a, b in zip(proof, signature, strict=True))
    return hmac.compare_digest(hashlib.sha256(client_key).digest(), verifier.stored_key)


def _malformed(detail: str) -> FatalError:
    return FatalError(SqlState.PROTOCOL_VIOLATION, "malformed SCRAM message", detail=detail)
