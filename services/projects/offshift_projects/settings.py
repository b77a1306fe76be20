"""The projects service's settings."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeInt

from offshift_chassis.settings import Settings
from offshift_contracts.values import Backend
from offshift_projects.pasted import one_line_key


def _base_url(text: str) -> str:
    url = text.strip().rstrip("/").removesuffix("/v1")
    parts = urlsplit(url)
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.query or "@" in parts.netloc):
        raise ValueError("must be an http or https address with no password or query, such as http://localhost:8000/v1")
    return url


BaseUrl = Annotated[str, AfterValidator(_base_url)]
ApiKey = Annotated[str, AfterValidator(lambda text: text and one_line_key(text))]


class ProjectsSettings(Settings):
    sandbox: Backend = Field(
        default="bubblewrap", description="The kind of sandbox for new projects, and for targets that are in none."
    )
    anthropic_api_key: ApiKey = Field(default="", repr=False, description="Used when no `anthropic` key is stored.")
    openai_api_key: ApiKey = Field(default="", repr=False, description="Used when no `openai` key is stored.")
    anthropic_base_url: BaseUrl = Field(default="", description="Your own endpoint for Anthropic's API.")
    openai_base_url: BaseUrl = Field(default="", description="Your own endpoint for OpenAI's API.")
    boot_help_tries: NonNegativeInt = Field(
        default=3, description="Automatic tries at mending a project's boot; 0 turns them off."
    )
