import socket

import httpx
from fastapi import FastAPI, Request

from server.base.settings import Settings
from server.http.listener import HttpListener


def test_connections_send_without_waiting_for_an_acknowledgement():
    api = FastAPI()

    @api.get("/")
    def no_delay(request: Request):
        return request.state.peer._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)

    listener = HttpListener(Settings(http_port=0), api)
    listener.start()
    try:
        assert httpx.get(listener.url).json() == 1
    finally:
        listener.stop()
