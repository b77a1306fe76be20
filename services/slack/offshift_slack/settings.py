"""The Slack bot's settings."""

from typing import Annotated

from pydantic import Field, StringConstraints, ValidationInfo, field_validator

from offshift_chassis.bots.settings import BotSettings

Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]


class SlackSettings(BotSettings):
    slack_bot_token: Trimmed = Field(default="", repr=False, description="The app's bot token, `xoxb-…`.")
    slack_app_token: Trimmed = Field(default="", repr=False, description="For Socket Mode: its `xapp-…` token.")
    slack_signing_secret: Trimmed = Field(default="", repr=False, description="For the Events API: its signing secret.")
    slack_port: int = Field(default=7421, ge=0, lt=2**16, description="Where the Events API's requests arrive.")
    slack_channels: dict[str, str] = Field(default={}, description="Channel ids and their projects.")
    slack_api_url: str = Field(default="https://slack.com/api", description="Slack's Web API.")

    @field_validator("slack_bot_token")
    @classmethod
    def _is_a_bot_token(cls, token: str) -> str:
        if not token.startswith("xoxb-"):
            raise ValueError("give the app's bot token, which starts with xoxb-")
        return token

    @field_validator("slack_signing_secret")
    @classmethod
    def _has_a_way_in(cls, secret: str, info: ValidationInfo) -> str:
        if not (secret or info.data.get("slack_app_token")):
            raise ValueError("set it for the Events API, or set OFFSHIFT_SLACK_APP_TOKEN for Socket Mode")
        return secret
