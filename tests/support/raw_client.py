"""A client that sends exactly the bytes that a test gives it."""

import socket
import ssl
import struct

from scramp import ScramClient

from tests.support.toy_backend import PASSWORD, PATIENCE_SECONDS, framed

SSL_REQUEST = struct.pack("!ii", 8, 80877103)
GSS_REQUEST = struct.pack("!ii", 8, 80877104)
SYNC, FLUSH, TERMINATE, COPY_DONE = framed(b"S"), framed(b"H"), framed(b"X"), framed(b"c")


def string(text):
    return (text.encode() if isinstance(text, str) else text) + b"\0"


def startup(version=3 << 16, **parameters):
    body = struct.pack("!I", version) + b"".join(string(k) + string(v) for k, v in parameters.items()) + b"\0"
    return struct.pack("!i", len(body) + 4) + body


def query(sql):
    return framed(b"Q", string(sql))


def parse(sql, name="", oids=()):
    return framed(b"P", string(name) + string(sql) + struct.pack(f"!H{len(oids)}I", len(oids), *oids))


def bind(values=(), portal="", statement="", formats=(), results=()):
    def codes(items):
        return struct.pack(f"!H{len(items)}h", len(items), *items)

    cells = b"".join(struct.pack("!i", -1) if v is None else struct.pack("!i", len(v)) + v for v in values)
    body = string(portal) + string(statement) + codes(formats) + struct.pack("!H", len(values)) + cells
    return framed(b"B", body + codes(results))


def describe(name="", kind=b"P"):
    return framed(b"D", kind + string(name))


def execute(portal="", max_rows=0):
    return framed(b"E", string(portal) + struct.pack("!i", max_rows))


def extended(sql):
    return parse(sql) + bind() + execute()


def split(data):
    """Returns the (code, body) of each message. The bytes must end where a message does."""
    messages = []
    while data:
        (length,) = struct.unpack_from("!i", data, 1)
        assert 4 <= length < len(data)
        messages.append((chr(data[0]), data[5 : 1 + length]))
        data = data[1 + length :]
    return messages


def fields_of(body):
    assert body.endswith(b"\0\0")
    return {chr(field[0]): field[1:].decode() for field in body[:-2].split(b"\0")}


def outline(messages):
    """Sums messages up by their codes, as in `1 2 E:42601 Z:I`."""

    def word(code, body):
        return f"E:{fields_of(body)['C']}" if code == "E" else f"Z:{body.decode()}" if code == "Z" else code

    return " ".join(word(*message) for message in messages)


class RawClient:
    def __init__(self, port, source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS, (source, 0))
        self.cancel_key = None

    def send(self, data):
        self.socket.sendall(data)
        return self

    def read(self, count):
        data = b""
        while len(data) < count:
            try:
                more = self.socket.recv(count - len(data))
            except ConnectionResetError:
                break
            if not more:
                break
            data += more
        return data

    def message(self):
        header = self.read(5)
        return (chr(header[0]), self.read(struct.unpack("!i", header[1:])[0] - 4)) if header else None

    def until(self, codes):
        """Reads messages up to one of these codes, or to the end of the connection."""
        messages = []
        while message := self.message():
            messages.append(message)
            if message[0] in codes:
                break
        return messages

    def rest(self):
        return outline(self.until(""))

    def ask(self, data):
        return outline(self.send(data).until("Z"))

    def start_tls(self, direct=False, protocols=()):
        assert direct or self.send(SSL_REQUEST).read(1) == b"S"
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(protocols)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self.socket = context.wrap_socket(self.socket)
        return self

    def authenticate(self, user="alice", password=PASSWORD, **parameters):
        """Returns every message from the offer of mechanisms to ReadyForQuery, or to the end of the connection."""
        scram = ScramClient(["SCRAM-SHA-256"], user, password)
        seen = self.send(startup(user=user, **parameters)).until("R")
        first = scram.get_client_first().encode()
        self.send(framed(b"p", string("SCRAM-SHA-256") + struct.pack("!i", len(first)) + first))
        seen += self.until("R")
        scram.set_server_first(seen[-1][1][4:].decode())
        seen += self.send(framed(b"p", scram.get_client_final().encode())).until("Z")
        self.cancel_key = dict(seen).get("K")
        return seen

    def log_in(self, user="alice"):
        assert outline(self.authenticate(user)).endswith("K Z:I")
        return self
