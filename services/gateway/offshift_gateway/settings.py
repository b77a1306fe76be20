"""The gateway's settings."""

from typing import Self

from pydantic import Field, field_validator, model_validator
from yarl import URL

from offshift_chassis.network import NetworkSettings
from offshift_chassis.settings import CommaSeparated


class GatewaySettings(NetworkSettings):
    host: str = Field(default="127.0.0.1", description="Where the HTTP API and the web app listen.")
    port: int = Field(default=7420, ge=0, lt=2**16, description="Their port.")
    public_url: str = Field(default="", description="Where people reach offshift, such as `https://offshift.example`.")
    preview_domain: str = Field(
        default="localhost",
        pattern=r"^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$",
        description="Previews are at `preview-SESSION.` and this domain.",
    )
    callback_hosts: CommaSeparated = Field(
        default=(), description="Loopback or private hosts, addresses and networks that callbacks may go to."
    )
    callback_key: str | None = Field(
        default=None,
        min_length=32,
        repr=False,
        description="Seals callback URLs and makes the signing secrets; by default, `keys/callback-key`.",
    )
    oidc_issuer: str = Field(default="", description="The OpenID Connect provider that people sign in with.")
    oidc_client_id: str = Field(default="", description="offshift's name there.")
    oidc_client_secret: str = Field(default="", repr=False, description="Its secret, unless it is a public client.")

    @field_validator("public_url")
    @classmethod
    def _as_a_browser_writes_it(cls, text: str) -> str:
        if not text.strip():
            return ""
        url = URL(text.strip())
        if url.scheme not in ("http", "https") or not url.host or url.path_qs != "/":
            raise ValueError("write it as https://offshift.example, with no path")
        return str(url.origin())

    @model_validator(mode="after")
    def _previews_are_apart(self) -> Self:
        if self.preview_domain == "localhost" or not self.public_url:
            return self
        from publicsuffixlist import PublicSuffixList

        registered = PublicSuffixList().privatesuffix
        shared = registered(f"preview.{self.preview_domain}")
        if shared and shared == registered(URL(self.public_url).raw_host or ""):
            raise ValueError(
                f"OFFSHIFT_PREVIEW_DOMAIN and OFFSHIFT_PUBLIC_URL are both under {shared}, so an agent's app could set"
                " cookies for offshift and its neighbours; register another domain for previews"
            )
        return self

    @model_validator(mode="after")
    def _oidc_is_whole(self) -> Self:
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            raise ValueError("set both OFFSHIFT_OIDC_ISSUER and OFFSHIFT_OIDC_CLIENT_ID, or neither")
        return self
