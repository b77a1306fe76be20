"""`offshift.toml` in the state directory. Apart from `settings`, so that the launcher reads it without pydantic."""

import tomllib
from pathlib import Path
from typing import Any

from offshift_chassis.home import secret_path, state_directory

SETTINGS_FILE = "offshift.toml"
# Under `keys/`: the addresses and passwords that `offshift provision` gave this service.
ACCESS_FILE = "access.toml"


class SettingsFileError(ValueError):
    pass


def read_settings_file() -> dict[str, Any]:
    return _read(secret_path(ACCESS_FILE)) | _read(state_directory() / SETTINGS_FILE)


def _read(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise SettingsFileError(f"{path}: {error}") from None
    return {name.lower().removeprefix("offshift_"): value for name, value in values.items()}
