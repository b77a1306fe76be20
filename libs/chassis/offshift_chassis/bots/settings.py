"""The settings that all bots share."""

from pydantic import Field

from offshift_chassis.network import NetworkSettings


class BotSettings(NetworkSettings):
    """Each bot adds `<name>_port` and its credentials in a subclass."""

    bot_host: str = Field(default="127.0.0.1", description="Where the bots listen for deliveries.")
    public_url: str = Field(default="", description="Where people reach offshift; bots link to it.")

    def link_to(self, session: str) -> str | None:
        return f"{self.public_url.rstrip('/')}/sessions/{session}" if self.public_url else None


class Misconfigured(Exception):
    """What a bot's check found, and how to mend it."""
