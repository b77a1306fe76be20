"""How this machine reaches the outside: through a company's proxy, trusting its certificate authority."""

import hashlib
import os
import ssl
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from offshift_chassis.addresses import is_listed, plain_host
from offshift_chassis.settings import CommaSeparated, Settings

# Debian's, Fedora's, and that of most others.
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Read by OpenSSL and uv, requests, pip, curl, git, Node, and npm.
BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "npm_config_cafile"),
)


class NetworkSettings(Settings):
    proxy: str = Field(default="", repr=False, description="The company's proxy: `http://[user:password@]host:port`.")
    no_proxy: CommaSeparated = Field(
        default=(),
        description="Hosts (with their subdomains), `host:port` and networks that are reached without the proxy.",
    )
    ca_file: Path | None = Field(
        default=None, description="A PEM file of certificate authorities to trust beside the system's."
    )

    @field_validator("proxy")
    @classmethod
    def _is_http(cls, proxy: str) -> str:
        # The parser's own error could quote part of the password.
        with suppress(ValueError):
            url = urlsplit(proxy.strip())
            if not proxy or (url.scheme == "http" and url.hostname and url.port != 0):
                return url.geturl()
        raise ValueError("write the proxy as http://host:port, with any user and password percent-encoded")

    @field_validator("ca_file")
    @classmethod
    def _holds_certificates(cls, path: Path | None) -> Path | None:
        if path:
            _certificates(path := path.expanduser())
        return path

    def proxy_for(self, host: str, port: int) -> str | None:
        """As with curl, a name in `no_proxy` stands for its subdomains too."""
        if not self.proxy:
            return None
        direct = [*_LOOPBACK, *self._direct]
        labels = plain_host(host).split(".")
        domains = (".".join(labels[start:]) for start in range(len(labels)))
        is_direct = "*" in direct or any(is_listed(domain, port, direct) for domain in domains)
        return None if is_direct else self.proxy

    @property
    def _direct(self) -> list[str]:
        return [entry.removeprefix("*.").removeprefix(".") for entry in self.no_proxy]

    @cached_property
    def ca_bundle(self) -> Path:
        """The system's authorities and the company's, in a file that all may read and that never changes."""
        candidates = map(Path, (os.environ.get("SSL_CERT_FILE", ""), *_SYSTEM_BUNDLES))
        system = next((path.read_bytes() for path in candidates if path.is_file()), b"")
        content = system + b"\n" + (_certificates(self.ca_file) if self.ca_file else "").encode()
        path = self.home / "certificates" / f"{hashlib.sha256(content).hexdigest()[:16]}.pem"
        if not path.exists():
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(content)
                os.fchmod(draft.fileno(), 0o644)
            Path(draft.name).replace(path)
        return path

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_bundle)
        # Python alone insists on extensions that the certificates of many inspecting proxies lack.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def host_environment(self) -> dict[str, str]:
        """For programs that run on the host. It can hold the proxy's password, so never for a sandbox."""
        variables = dict.fromkeys(BUNDLE_VARIABLES, str(self.ca_bundle)) if self.ca_file else {}
        if self.proxy:
            direct = "*" if "*" in self._direct else ",".join([*_LOOPBACK, *self._direct])
            proxies = {"http_proxy": self.proxy, "https_proxy": self.proxy, "no_proxy": direct}
            variables |= proxies | {name.upper(): value for name, value in proxies.items()}
        return variables


def _certificates(path: Path) -> str:
    """Only the certificates: a private key saved in the same file must not reach a sandbox."""
    # Here, since it is slow to import and most set-ups never need it.
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        certificates = x509.load_pem_x509_certificates(path.read_text(encoding="utf-8-sig").encode())
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise ValueError(f"{path} holds no certificate in PEM form") from None
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates)
