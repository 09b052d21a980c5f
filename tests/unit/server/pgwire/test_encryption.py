import datetime
import socket

import psycopg
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from catalog.errors import SetupError
from tests.support.raw_client import SSL_REQUEST, SYNC, query, startup


def self_signed(folder, key, algorithm, encryption=None):
    name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    both = folder / "both.pem"
    private = key.private_bytes(pem, form, encryption or serialization.NoEncryption())
    both.write_bytes(private + builder.sign(key, algorithm).public_bytes(pem))
    return {"tls_cert": both, "tls_key": both}


def test_libpq_verifies_the_certificate_and_binds_the_channel(listen, tls, certificates):
    options = {"sslmode": "verify-full", "sslrootcert": certificates / "authority.pem", "channel_binding": "require"}
    assert listen(**tls).connect(**options).execute("echo a").fetchone() == ("a",)


def test_libpq_starts_with_tls_and_binds_the_channel(listen, tls):
    connection = listen(**tls).connect(sslmode="require", sslnegotiation="direct", channel_binding="require")
    assert connection.execute("echo a").fetchone() == ("a",)


@pytest.mark.parametrize("protocols", [[], ["http/1.1"]])
def test_direct_tls_needs_the_name_of_the_protocol(listen, tls, protocols):
    assert listen(**tls).raw().start_tls(direct=True, protocols=protocols).rest() == "E:08P01"


def test_direct_tls_is_not_started_again(listen, tls):
    client = listen(**tls).raw().start_tls(direct=True, protocols=["postgresql"])
    assert client.send(SSL_REQUEST).rest() == "E:08P01"


def test_direct_tls_fails_without_a_certificate(listen):
    with pytest.raises(psycopg.OperationalError):
        listen().connect(sslmode="require", sslnegotiation="direct")


def test_channel_binding_follows_the_certificates_hash(listen, tmp_path):
    files = self_signed(tmp_path, ec.generate_private_key(ec.SECP384R1()), hashes.SHA384())
    assert listen(**files).connect(channel_binding="require").pgconn.ssl_in_use


def test_a_certificate_that_defines_no_hash_serves_without_binding(listen, tmp_path):
    files = self_signed(tmp_path, ed25519.Ed25519PrivateKey.generate(), None)
    assert listen(**files).connect(sslmode="require").pgconn.ssl_in_use


def test_bytes_sent_with_the_ssl_request_are_refused(listen, tls):
    assert listen(**tls).raw().send(SSL_REQUEST + startup(user="alice")).rest() == "E:08P01"


def test_plaintext_in_place_of_the_handshake_ends_the_connection(listen, tls):
    client = listen(**tls).raw()
    assert client.send(SSL_REQUEST).read(1) == b"S"
    assert client.send(startup(user="alice")).read(1000)[:1] in (b"", b"\x15")  # The answer is at most a TLS alert.


def test_plaintext_in_the_encrypted_stream_ends_the_connection(listen, tls):
    endpoint = listen(**tls)
    client = endpoint.raw().start_tls().log_in()
    socket.socket.send(client.socket, query("echo injected"))
    assert endpoint.session.closed.wait(20)
    assert not endpoint.session.calls


def test_tls_is_not_started_twice(listen, tls):
    assert listen(**tls).raw().start_tls().send(SSL_REQUEST).rest() == "E:08P01"


def test_a_public_address_needs_tls_unless_the_operator_says_otherwise(listen, tls):
    with pytest.raises(SetupError, match="--allow-plaintext"):
        listen(host="0.0.0.0")
    encrypted = listen(host="0.0.0.0", **tls)
    with pytest.raises(psycopg.OperationalError, match="only encrypted connections"):
        encrypted.connect(sslmode="disable")
    assert encrypted.raw().start_tls().log_in().ask(SYNC) == "Z:I"
    assert listen(host="0.0.0.0", allow_plaintext=True, **tls).raw().log_in().ask(SYNC) == "Z:I"


@pytest.mark.parametrize(
    ("cert", "key", "cause"),
    [
        ("cert.pem", None, "needs both"),
        (None, "key.pem", "needs both"),
        ("absent.pem", "key.pem", "certificate .*absent.pem: No such file"),
        ("cert.pem", "absent.pem", "key .*absent.pem: No such file"),
        ("key.pem", "key.pem", "is not a certificate"),
        ("cert.pem", "cert.pem", "not in PEM form"),
        ("cert.pem", "other-key.pem", "mismatch"),
    ],
)
def test_bad_tls_files_get_one_clear_line(listen, certificates, cert, key, cause):
    with pytest.raises(SetupError, match=f"^.*{cause}.*$"):
        listen(tls_cert=cert and certificates / cert, tls_key=key and certificates / key)


def test_an_encrypted_key_is_refused_without_a_prompt(listen, tmp_path):
    encryption = serialization.BestAvailableEncryption(b"passphrase")
    with pytest.raises(SetupError, match="is encrypted"):
        listen(**self_signed(tmp_path, ed25519.Ed25519PrivateKey.generate(), None, encryption))
