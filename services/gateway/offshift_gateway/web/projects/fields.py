"""A project's settings as the texts of a form, and back. Pure."""

import json
from collections.abc import Mapping
from typing import Any

from offshift_contracts.boots import BootSettings
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ProjectSettings
from offshift_gateway.entrance import parse_json

_LISTS = ("approved_refs", "setup_inputs", "system_packages", "allowed_hosts")
_JSON = ("companions", "mcp_servers")
_AS_TYPED = ("setup", "start", "instructions")


def texts_of(settings: ProjectSettings) -> dict[str, str]:
    values = settings.model_dump(mode="json", exclude={"boot"}) | dict.fromkeys(BootSettings.model_fields)
    values |= settings.boot.model_dump(mode="json", exclude_defaults=True)
    return {name: _text(name, value) for name, value in values.items()}


def changes_between(shown: Mapping[str, str], typed: Mapping[str, str]) -> dict[str, Any]:
    """Only what the person changed, so that an old page does not undo what others have set since."""
    changed = {name: _value(name, text) for name, text in typed.items() if text != shown.get(name)}
    boot = {name: changed.pop(name) for name in BootSettings.model_fields if name in changed}
    return changed | {"boot": boot}


def read_json(text: str, what: str) -> Any:
    try:
        return parse_json(text.encode())
    except ValueError as error:
        raise Refusal("invalid_json", f"{what} is not JSON: {error}") from None


def _text(name: str, value: Any) -> str:
    if not value:
        return ""
    if name in _JSON:
        return json.dumps(value, indent=2, ensure_ascii=False)
    return "\n".join(value) if name in _LISTS else "on" if value is True else str(value)


def _value(name: str, text: str) -> Any:
    if not text.strip():
        return None
    if name in _JSON:
        return read_json(text, f"`{name}`")
    if name in _LISTS:
        return [line.strip() for line in text.split("\n") if line.strip()]
    return text if name in _AS_TYPED else text.strip()
