"""Exits with 0 if this container's server is ready. It finds the port, and TLS, by the server's variables."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPSConnection

address = ("127.0.0.1", int(os.environ.get("DUCKSHARE_HTTP_PORT") or 8433))
if os.environ.get("DUCKSHARE_TLS_CERT"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # The certificate is not for loopback.
    connection = HTTPSConnection(*address, context=context)
else:
    connection = HTTPConnection(*address)
connection.request("GET", "/readyz")
sys.exit(connection.getresponse().status != 200)
