"""A TCP relay, with which a test holds back or watches the requests of a program that it does not control."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

_ENCRYPTION_REQUESTS = [struct.pack("!ihh", 8, 1234, code) for code in (5679, 5680)]


def relaying(port, before_request):
    """Yields a port that leads to `port`. What a client sends goes on once `before_request(data)` has returned."""
    return _relaying(port, lambda: (before_request, lambda data: None))


@contextmanager
def recording_errors(port):
    """Yields a port that leads to `port`, and a list of each ErrorResponse with the request that came before it.

    The server must have no certificate, so that its replies can be read.
    """
    errors = []

    def watch():
        request, unread = bytearray(), bytearray()
        is_answered = False

        def on_request(data):
            nonlocal is_answered
            if is_answered:
                request.clear()
            is_answered = False
            request.extend(data)

        def on_reply(data):
            nonlocal is_answered
            is_answered = True
            if request not in _ENCRYPTION_REQUESTS:  # The reply to these is one byte, and no message.
                unread.extend(data)
            while len(unread) >= 5 and len(unread) >= (end := 1 + int.from_bytes(unread[1:5])):
                if unread[:1] == b"E":
                    errors.append((_readable(unread[5:end]), _readable(request[5:])))
                del unread[:end]

        return on_request, on_reply

    with _relaying(port, watch) as relay_port:
        yield relay_port, errors


def _readable(data):
    return data.replace(b"\0", b" ").decode(errors="replace")


@contextmanager
def _relaying(port, watch):
    """`watch()` gives the two functions that see what one connection sends and receives."""

    class Handler(BaseRequestHandler):
        def handle(self):
            before_request, before_reply = watch()
            with socket.create_connection(("127.0.0.1", port)) as target:
                threading.Thread(target=_pump, args=(self.request, target, before_request), daemon=True).start()
                _pump(target, self.request, before_reply)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


def _pump(source, target, before_sending):
    with suppress(OSError):
        while data := source.recv(65536):
            before_sending(data)
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
