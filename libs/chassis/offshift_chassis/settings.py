"""Settings: `OFFSHIFT_*` variables first, then `offshift.toml` in the state directory."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from offshift_chassis.home import state_directory
from offshift_chassis.settings_file import read_settings_file


def _split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    """What all services share. Each service adds its own in a subclass."""

    model_config = SettingsConfigDict(
        env_prefix="OFFSHIFT_", env_ignore_empty=True, extra="ignore", frozen=True, hide_input_in_errors=True
    )

    nats_url: str = Field(
        default="", repr=False, description="Your own NATS servers, as comma-separated URLs with credentials."
    )
    nats_authority: str = Field(
        default="", repr=False, description="The authority that signed their certificates, as PEM text."
    )
    host_name: str = Field(default="", pattern="^[a-z0-9]{0,64}$", description="A sandbox host's name on the bus.")
    database_url: str = Field(default="", repr=False, description="Your own PostgreSQL, as a URL or a libpq string.")
    metrics_host: str = Field(default="127.0.0.1", description="Where each process serves `/metrics` and `/healthz`.")
    metrics_port: int = Field(
        default=0, description="The port for those; 0 takes a free one. `up --separate` counts up from it."
    )
    agents: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(
        default={}, description="More ACP agents: each one's name, and its command as a list."
    )

    @property
    def home(self) -> Path:
        return state_directory()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, read_settings_file())
