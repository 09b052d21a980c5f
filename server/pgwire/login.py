"""Takes a connection from its first byte to a proven credential."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from catalog.credentials import Credential, LoginVerifiers
from catalog.errors import FatalError, SqlState
from catalog.records import now
from server.base.throttle import LoginThrottle
from server.base.tls import Certificates, Tls
from server.pgwire import replies, scram
from server.pgwire.client import WireClient
from server.pgwire.contract import Backend
from server.pgwire.field_reader import FieldReader
from server.pgwire.messages import Code
from server.pgwire.startup import CancelRequest, EncryptionRequest, Startup, read_startup_packet
from server.pgwire.transport import Deadline

logger = logging.getLogger(__name__)

# A refusal is sent this long after its proof came. That is longer than trying the most tokens that a user can have, so
# its time does not tell whether the user exists, or how many tokens they have.
_REFUSAL_SECONDS = 0.2


@dataclass(frozen=True)
class LoginRules:
    certificates: Certificates
    plaintext_allowed: bool
    throttle: LoginThrottle


class LoginExchange:
    def __init__(self, client: WireClient, rules: LoginRules, deadline: Deadline) -> None:
        self._client = client
        self._rules = rules
        self._deadline = deadline
        self._tls: Tls | None = None

    def negotiate(self) -> Startup | CancelRequest:
        """Settles encryption and the protocol's version."""
        may_ask_for = set(EncryptionRequest)
        if self._client.opens_with_tls(self._deadline) and (tls := self._rules.certificates.current()):
            self._client.start_direct_tls(tls.context, self._deadline)
            self._tls = tls
            may_ask_for.clear()
        while isinstance(packet := self._receive_packet(), EncryptionRequest):
            if packet not in may_ask_for:
                raise FatalError(SqlState.PROTOCOL_VIOLATION, "encryption was already negotiated")
            may_ask_for.remove(packet)
            if packet is EncryptionRequest.TLS and (tls := self._rules.certificates.current()):
                self._client.start_tls(tls.context, self._deadline)
                self._tls = tls
                may_ask_for.clear()
            else:
                self._client.write(replies.ENCRYPTION_DECLINED)
        if isinstance(packet, CancelRequest):
            return packet  # A cancel needs no TLS: psql sends it in the clear, even for an encrypted connection.
        if self._tls is None and not self._rules.plaintext_allowed:
            message = "this server accepts only encrypted connections"
            hint = "Connect with sslmode=require, or better, sslmode=verify-full."
            raise FatalError(SqlState.INVALID_AUTHORIZATION_SPECIFICATION, message, hint)
        if packet.minor_version or packet.extensions:
            self._client.write(replies.negotiate_protocol_version(packet.extensions))
        return packet

    def authenticate(self, startup: Startup, backend: Backend) -> Credential:
        user_name = startup.user_name
        channel_binding = self._tls.channel_binding if self._tls else None
        self._client.write(replies.sasl_mechanisms(scram.mechanisms(channel_binding)))
        initial = FieldReader(self._receive_sasl())
        mechanism, client_first = initial.read_string(), initial.read_bytes(initial.read_int32())
        initial.finish()
        login = backend.find_verifiers(user_name)
        challenge = scram.challenge(mechanism, client_first, login, channel_binding)
        self._client.write(replies.sasl_continue(challenge.server_first))
        proof = scram.read_proof(challenge, self._receive_sasl())
        refuse_at = time.monotonic() + _REFUSAL_SECONDS
        try:
            proven = self._find_credential(user_name, login, proof, backend)
            if proven and proven.is_expired(now()):
                backend.note_expired(proven, startup.parameters, self._client.address)
            credential = self._judge(user_name, login, proven)
        except FatalError:
            time.sleep(max(0, refuse_at - time.monotonic()))
            raise
        self._client.write(replies.sasl_final(proof.server_final(credential)) + replies.AUTHENTICATION_OK)
        return credential

    def _find_credential(
        self, user_name: str, login: LoginVerifiers, proof: scram.Proof, backend: Backend
    ) -> Credential | None:
        def is_blocked() -> bool:
            return self._rules.throttle.is_blocked(user_name, self._client.address)

        def first_fit(stored_keys: Sequence[bytes]) -> int | None:
            # Guesses that came together may have used up the limit while this one waited for its turn.
            return None if is_blocked() else proof.first_fit(stored_keys)

        if login.user_id is None or is_blocked():
            return None
        if login.password and proof.fits(login.password):
            return login.password
        return backend.find_token(login.user_id, first_fit)

    def _judge(self, user_name: str, login: LoginVerifiers, proven: Credential | None) -> Credential:
        throttle, address = self._rules.throttle, self._client.address
        if proven and proven.is_expired(now()):
            throttle.report(user_name, address)
        else:
            throttle.record(user_name, address, succeeded=proven is not None)
            if proven:
                return proven
        # A name that is nobody's may be a password, typed into the wrong field.
        shown = repr(user_name) if login.user_id else "a name that cannot log in"
        logger.warning("failed login from %s as %s%s", address, shown, ", with an expired token" if proven else "")
        raise FatalError(SqlState.INVALID_PASSWORD, f'password authentication failed for user "{user_name}"')

    def _receive_packet(self) -> EncryptionRequest | CancelRequest | Startup:
        return read_startup_packet(self._client.receive_startup_packet(self._deadline))

    def _receive_sasl(self) -> bytes:
        frame = self._client.receive(self._deadline)
        if frame.code != Code.PASSWORD_MESSAGE:
            raise FatalError(SqlState.PROTOCOL_VIOLATION, f"expected SASL response, got message type {frame.code[0]}")
        if frame.body is None:
            raise FatalError(SqlState.PROTOCOL_VIOLATION, "SASL response is too long")
        return frame.body
