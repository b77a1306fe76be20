"""A company's network on loopback: its certificate authority, and a proxy that wants a password."""

import asyncio
import ssl
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from offshift_chassis.tasks import Tasks

# Still loopback, but not the address that always bypasses a proxy.
SERVER = "127.0.0.2"
SERVER_NAME = "packages.example"
PASSWORD = "made-up p@ss"
ACCOUNT = b64encode(f"builder:{PASSWORD}".encode()).decode()


class Authority:
    def __init__(self, directory):
        key, server_key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        self.file, server_file = directory / "authority.pem", directory / "server.pem"
        self.file.write_bytes(_certificate("Authority", key, key, x509.BasicConstraints(ca=True, path_length=None)))
        names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(SERVER)), x509.DNSName(SERVER_NAME)])
        plain = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        self.key = key.private_bytes(*plain)
        server_file.write_bytes(_certificate("Server", server_key, key, names) + server_key.private_bytes(*plain))
        self.server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server_context.load_cert_chain(server_file)


def _certificate(name, key, signer, extension):
    now, names = datetime.now(UTC), (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("Authority", name))
    builder = x509.CertificateBuilder(
        *names, key.public_key(), x509.random_serial_number(), now - timedelta(days=1), now + timedelta(days=1)
    )
    signed = builder.add_extension(extension, critical=False).sign(signer, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM)


class CompanyProxy:
    """It takes every name to be `SERVER`. Its error pages quote the request, as some real ones do."""

    async def __aenter__(self):
        self.requests, self._tasks = [], Tasks()
        self._server = await asyncio.start_server(lambda *ends: self._tasks.spawn(self._serve(*ends)), "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.url = f"http://builder:{quote(PASSWORD)}@{self.address}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self._tasks.__aexit__()

    async def _serve(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        try:
            if f"proxy-authorization: basic {ACCOUNT}\r\n".lower() not in head.decode().lower():
                return writer.write(
                    b"HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic\r\nConnection: close\r\n\r\n" + head
                )
            self.requests.append(f"{method} {target}")
            try:
                far_reader, far_writer = await asyncio.open_connection(SERVER, url.port)
            except OSError:
                return writer.write(b"HTTP/1.1 503 Down\r\nConnection: close\r\n\r\n" + head)
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                far_writer.write(head.replace(ACCOUNT.encode(), b"", 1))
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
        finally:
            writer.close()


async def _copy(reader, writer):
    try:
        with suppress(OSError, RuntimeError):
            while data := await reader.read(65536):
                writer.write(data)
    finally:
        writer.close()
