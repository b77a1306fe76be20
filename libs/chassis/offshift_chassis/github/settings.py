"""Where GitHub is, and which App offshift is there."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from offshift_chassis.bots.settings import BotSettings

_REPOSITORY = re.compile(
    r"(?:https?://(?:[\w.-]+@)?(?:www\.)?(?P<web>[^/]+)/|(?:git\+)?ssh://(?:[^/@]*@)?(?P<ssh>[^/:]+)(?::\d+)?/"
    r"|(?:[^/@]*@)?(?P<scp>[^/:]+):)(?P<name>\w[\w-]*/(?!\.\.?(?:\.git)?(?:/|$))[\w.-]+?)(?:\.git)?/*",
    re.ASCII,
)


def _address(text: str) -> str:
    url = urlsplit(text.strip().rstrip("/"))
    if text and (url.scheme not in ("http", "https") or not url.hostname or url.query or "@" in url.netloc):
        raise ValueError("must be an http or https address, such as https://github.example.com")
    return url.geturl()


def _private_key(text: str) -> str:
    if not text:
        return text
    # Here, since most set-ups never need it.
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        pem = text if "-----BEGIN" in text else Path(text.strip()).expanduser().read_text(encoding="utf-8-sig")
        pem = "\n".join(line.strip() for line in pem.replace("\\n", "\n").lstrip("\ufeff").strip().splitlines())
        key = load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
    except OSError as error:
        raise ValueError(f"cannot read the key's file: {error.strerror}") from None
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise ValueError("give the path or the text of the .pem file that GitHub made for the App")
    return pem


Address = Annotated[str, AfterValidator(_address)]


class GitHubSettings(BotSettings):
    github_url: Address = Field(default="https://github.com", description="GitHub's web and git address.")
    github_api_url: Address = Field(default="", description="Its REST API; by default, the one of `github_url`.")
    github_app_id: str | int = Field(default="", description="The App's id, or its client id.")
    github_private_key: Annotated[str, AfterValidator(_private_key)] = Field(
        default="", repr=False, description="The App's private key: its file's path, or its text."
    )
    github_drafts: bool = Field(
        default=True, description="Whether pull requests are opened as drafts, where the repository takes them."
    )
    github_write_seconds: float = Field(
        default=1, ge=0, description="The least time between a service's writes with one token. GitHub asks for 1."
    )

    @field_validator("github_private_key")
    @classmethod
    def _goes_with_the_id(cls, key: str, info: ValidationInfo) -> str:
        if bool(key) != bool(info.data.get("github_app_id")):
            raise ValueError("set both this and OFFSHIFT_GITHUB_APP_ID, or neither")
        return key

    @property
    def github_api(self) -> str:
        if self.github_api_url:
            return self.github_api_url
        host = urlsplit(self.github_url).netloc
        is_hosted = host == "github.com" or host.endswith(".ghe.com")
        return f"https://api.{host}" if is_hosted else f"{self.github_url}/api/v3"

    def github_name(self, repository: str) -> str | None:
        """`owner/name`, if this git address is on GitHub."""
        found, github = _REPOSITORY.fullmatch(repository), urlsplit(self.github_url)
        if not found:
            return None
        if found["web"]:
            # A token must not go over plain HTTP to a host that has HTTPS.
            is_here = repository.startswith(f"{github.scheme}://") and found["web"].lower() == github.netloc.lower()
        else:
            is_here = (found["ssh"] or found["scp"]).lower().removeprefix("ssh.") == github.hostname
        return found["name"] if is_here else None

    def github_clone_url(self, name: str) -> str:
        return f"{self.github_url}/{name}.git"
