"""The gateway's settings."""

from pydantic import Field

from offshift_chassis.settings import CommaSeparated, Settings


class GatewaySettings(Settings):
    host: str = Field(default="127.0.0.1", description="Where the HTTP API listens.")
    port: int = Field(default=7420, ge=0, lt=2**16, description="Its port.")
    callback_hosts: CommaSeparated = Field(
        default=(), description="Loopback or private hosts, addresses and networks that callbacks may go to."
    )
    callback_key: str | None = Field(
        default=None,
        min_length=32,
        repr=False,
        description="Seals callback URLs and makes the signing secrets; by default, `keys/callback-key`.",
    )
