"""The GitHub bot's settings."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from offshift_chassis.github.settings import GitHubSettings


class GitHubBotSettings(GitHubSettings):
    github_webhook_secret: Annotated[str, AfterValidator(str.strip)] = Field(
        default="", repr=False, description="The App's webhook secret. With it set, the bot runs."
    )
    github_port: int = Field(default=7423, description="Where the bot takes GitHub's deliveries.")
    github_label: str = Field(default="offshift", description="The label that starts a session.")
    github_catch_up_seconds: float = Field(default=60, gt=0, description="How often it looks for missed deliveries.")

    @field_validator("github_webhook_secret")
    @classmethod
    def _needs_an_app(cls, secret: str, info: ValidationInfo) -> str:
        if not secret:
            raise ValueError("the GitHub bot needs it: without it, anyone could sign a delivery")
        if not info.data.get("github_app_id"):
            raise ValueError("the bot is a GitHub App: set OFFSHIFT_GITHUB_APP_ID and OFFSHIFT_GITHUB_PRIVATE_KEY too")
        return secret
