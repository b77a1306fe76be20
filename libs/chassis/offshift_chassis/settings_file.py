"""`offshift.toml` in the state directory. Apart from `settings`, so that the launcher reads it without pydantic."""

import tomllib
from typing import Any

from offshift_chassis.home import state_directory

SETTINGS_FILE = "offshift.toml"


class SettingsFileError(ValueError):
    pass


def read_settings_file() -> dict[str, Any]:
    path = state_directory() / SETTINGS_FILE
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise SettingsFileError(f"{path}: {error}") from None
    return {name.lower().removeprefix("offshift_"): value for name, value in values.items()}
