"""The packets that open a connection. No I/O."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum

from catalog.errors import FatalError, SqlState
from server.pgwire.field_reader import FieldReader

PROTOCOL_VERSION = 3 << 16
ALPN_PROTOCOL = "postgresql"
_CANCEL_REQUEST = 80877102
_EXTENSION_PREFIX = "_pq_."
# These say who connects to what. Were `options` to set them, a session could see another name than the login did.
_NOT_SETTINGS = frozenset({"user", "database", "options", "replication"})


class EncryptionRequest(Enum):
    TLS = 80877103
    GSS = 80877104


@dataclass(frozen=True)
class CancelRequest:
    process_id: int
    secret: bytes = field(repr=False)


@dataclass(frozen=True)
class Startup:
    parameters: Mapping[str, str] = field(repr=False)
    minor_version: int
    extensions: tuple[str, ...]
    """The protocol options asked for. We support none."""

    @property
    def user_name(self) -> str:
        return self.parameters["user"]


def read_startup_packet(packet: bytes) -> EncryptionRequest | CancelRequest | Startup:
    reader = FieldReader(packet)
    code = reader.read_uint32()
    if code == _CANCEL_REQUEST:
        return CancelRequest(reader.read_uint32(), packet[8:])
    if code in (EncryptionRequest.TLS.value, EncryptionRequest.GSS.value):
        reader.finish()
        return EncryptionRequest(code)
    major, minor = divmod(code, 1 << 16)
    if major != 3:
        message = f"unsupported frontend protocol {major}.{minor}: server supports 3.0"
        raise FatalError(SqlState.FEATURE_NOT_SUPPORTED, message)
    sent = {}
    while name := reader.read_string():
        sent[name] = reader.read_string()
    reader.finish()
    if not sent.get("user"):
        raise FatalError(SqlState.INVALID_AUTHORIZATION_SPECIFICATION, "no user name specified in startup packet")
    if sent.pop("replication", "off").lower() not in ("off", "false", "no", "0"):
        raise FatalError(SqlState.FEATURE_NOT_SUPPORTED, "replication connections are not supported")
    extensions = tuple(name for name in sent if name.startswith(_EXTENSION_PREFIX))
    options = _unpack_options(sent.pop("options", ""))
    # As in PostgreSQL, a parameter of the packet wins over the same one in `options`, in any letter case.
    taken = {name.lower() for name in sent}
    parameters = {name: value for name, value in options if name.lower() not in taken}
    parameters.update((name, value) for name, value in sent.items() if not name.startswith(_EXTENSION_PREFIX))
    return Startup(parameters, minor, extensions)


def _unpack_options(options: str) -> Iterator[tuple[str, str]]:
    words = _split_words(options)
    for word in words:
        # An error quotes no value: it could be a secret.
        if not word.startswith(("-c", "--")):
            message = 'invalid argument in the startup parameter "options"'
            hint = "Write each setting as -c name=value, with a backslash before any space in the value."
            raise FatalError(SqlState.SYNTAX_ERROR, message, hint)
        name, equals, value = (next(words, "") if word == "-c" else word[2:]).partition("=")
        if not name or not equals:
            raise FatalError(SqlState.SYNTAX_ERROR, 'a setting in the startup parameter "options" is not name=value')
        if name.lower() in _NOT_SETTINGS:
            raise FatalError(SqlState.UNDEFINED_OBJECT, f'unrecognized configuration parameter "{name}"')
        yield name.replace("-", "_"), value


def _split_words(text: str) -> Iterator[str]:
    """Splits at white space. A backslash makes the next character ordinary; quotes mean nothing."""
    word = ""
    characters = iter(text)
    for character in characters:
        if character not in " \t\n\r\f\v":
            word += next(characters, "") if character == "\\" else character
        elif word:
            yield word
            word = ""
    if word:
        yield word
