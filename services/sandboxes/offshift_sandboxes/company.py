"""What a company's network asks of sandboxes: its certificate authority, package mirrors and model gateway."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints

from offshift_chassis.addresses import host_and_port, plain_host
from offshift_chassis.network import BUNDLE_VARIABLES, NetworkSettings
from offshift_contracts.access import ModelAccess

CA_BUNDLE = "/etc/offshift/ca-bundle.pem"
KEY = "{key}"


def _checked_mirror(address: str) -> str:
    url = urlsplit(address.strip())
    if "@" in url.netloc or url.query:
        raise ValueError("sandboxes can read a mirror's address, so it may hold no credential and no query")
    if address and (url.scheme not in ("http", "https") or not url.hostname or url.port == 0):
        raise ValueError("a mirror's address starts with https:// or http://")
    return url.geturl()


Mirror = Annotated[str, AfterValidator(_checked_mirror)]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]+$", to_lower=True)]
HeaderValue = Annotated[str, StringConstraints(pattern=r"^[ -~]*$")]
Headers = dict[HeaderName, HeaderValue]


class CompanySettings(NetworkSettings):
    python_mirror: Mirror = Field(default="", description="The index that pip and uv install from.")
    npm_mirror: Mirror = Field(default="", description="The registry that npm installs from.")
    anthropic_headers: Headers = Field(
        default={},
        repr=False,
        description="Headers for a model gateway to Anthropic's API. `{key}` stands for the key.",
    )
    openai_headers: Headers = Field(default={}, repr=False, description="The same, for OpenAI's API.")

    def environment(self) -> dict[str, str]:
        """For every process in a sandbox."""
        return dict.fromkeys(BUNDLE_VARIABLES, CA_BUNDLE) | self.mirror_environment()

    def mounts(self) -> dict[str, Path]:
        """Paths in a sandbox, and the host's files to show there read-only."""
        return {CA_BUNDLE: self.ca_bundle}

    def hosts(self) -> tuple[str, ...]:
        """The mirrors, named as the broker names hosts. Every sandbox may reach them, also at a private address."""
        urls = (urlsplit(mirror) for mirror in (self.python_mirror, self.npm_mirror) if mirror)
        return tuple(
            host_and_port(plain_host(url.hostname or ""), None if url.port in (80, 443) else url.port) for url in urls
        )

    def model_headers(self, access: ModelAccess) -> dict[str, str]:
        """The key, where its provider expects it unless a header of the company's takes it, and those headers."""
        is_anthropic = access.provider == "anthropic"
        headers = self.anthropic_headers if is_anthropic else self.openai_headers
        if access.key and not any(KEY in value for value in headers.values()):
            headers = ({"x-api-key": KEY} if is_anthropic else {"authorization": f"Bearer {KEY}"}) | headers
        return {name: value.replace(KEY, access.key or "") for name, value in headers.items()}

    def mirror_environment(self) -> dict[str, str]:
        variables: dict[str, str] = {}
        if self.python_mirror:
            variables |= dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), self.python_mirror)
            if (url := urlsplit(self.python_mirror)).scheme == "http":
                # pip ignores an index without TLS unless told so.
                variables["PIP_TRUSTED_HOST"] = url.netloc
        if self.npm_mirror:
            variables |= dict.fromkeys(("npm_config_registry", "YARN_NPM_REGISTRY_SERVER"), self.npm_mirror)
            variables["COREPACK_NPM_REGISTRY"] = self.npm_mirror.removesuffix("/")
        return variables
