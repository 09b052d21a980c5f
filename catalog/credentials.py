"""SCRAM-SHA-256 verifiers (RFC 5802), the only form in which a password or a token is kept."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Verifier:
    stored_key: bytes = field(repr=False)
    server_key: bytes = field(repr=False)


@dataclass(frozen=True)
class Credential:
    """A password, or one token."""

    user_id: str
    token_id: str | None
    verifier: Verifier


@dataclass(frozen=True)
class Login:
    """All of a user's secrets share one salt, so one SCRAM proof can be tried against each of them."""

    salt: bytes
    iterations: int
    credentials: tuple[Credential, ...]
