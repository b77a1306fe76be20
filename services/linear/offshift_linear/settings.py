"""The Linear bot's settings."""

from pydantic import Field, field_validator

from offshift_chassis.bots.settings import BotSettings


class LinearSettings(BotSettings):
    linear_client_id: str = Field(min_length=1, description="The client ID of the application in Linear.")
    linear_client_secret: str = Field(min_length=1, repr=False, description="Its client secret.")
    linear_webhook_secret: str = Field(min_length=1, repr=False, description="Its webhook signing secret.")
    linear_port: int = Field(default=7422, gt=0, lt=2**16, description="Where the bot takes Linear's webhooks.")
    linear_projects: dict[str, str] = Field(default={}, description="Teams' keys, and each one's project.")
    linear_api_url: str = Field(default="https://api.linear.app", description="Linear's API.")

    @field_validator("linear_client_id", "linear_client_secret", "linear_webhook_secret", mode="before")
    @classmethod
    def _as_pasted(cls, value: object) -> object:
        return value.strip() if isinstance(value, str) else value

    @field_validator("linear_projects")
    @classmethod
    def _by_upper_case_key(cls, projects: dict[str, str]) -> dict[str, str]:
        return {team.strip().upper(): project for team, project in projects.items()}
