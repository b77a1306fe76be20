"""`offshift.toml` in the state directory. Apart from `settings`, so that the launcher reads it without pydantic."""

from pathlib import Path
from typing import Any

from offshift_chassis.home import secret_path, state_directory
from offshift_supervisor.bounded_toml import parse_toml

SETTINGS_FILE = "offshift.toml"
# Under `keys/`: the addresses and passwords that `offshift provision` gave this service.
ACCESS_FILE = "access.toml"


class SettingsFileError(ValueError):
    pass


def read_settings_file() -> dict[str, Any]:
    return _read(secret_path(ACCESS_FILE)) | _read(state_directory() / SETTINGS_FILE)


def _read(path: Path) -> dict[str, Any]:
    try:
        return parse_settings(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise SettingsFileError(f"{path} cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise SettingsFileError(f"{path}: {error}") from None


def parse_settings(content: bytes) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for written, value in parse_toml(content.decode("utf-8-sig")).items():
        if (name := written.lower().removeprefix("offshift_").replace("-", "_")) in values:
            raise ValueError(f"{name} is set twice")
        values[name] = value
    # As with a variable, empty means unset: an empty `host` would listen on every address.
    return {name: value for name, value in values.items() if value != ""}
