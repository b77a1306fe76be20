"""The parts of a boot, as `.offshift/` holds them: reading that directory, and writing it."""

import json
import re
from collections.abc import Callable
from typing import Any

from offshift_supervisor.boot.commit import Commit, PlanError
from offshift_supervisor.bounded_toml import parse_toml

# Only the parts that are set: the keys of SCRIPTS and of RULES.
Recipe = dict[str, Any]

SCRIPTS = {"setup": ".offshift/setup.sh", "start": ".offshift/start.sh"}
TOML = ".offshift/offshift.toml"
VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
MOST_ITEMS = 500


def is_port(value: object) -> bool:
    return type(value) is int and 1024 <= value <= 65_535


def _text(pattern: str) -> Callable[[object], bool]:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value))


def _list(is_item: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda value: isinstance(value, list) and len(value) <= MOST_ITEMS and all(map(is_item, value))


def _is_companion(value: object) -> bool:
    fields = {"name": _text(r"[a-z][a-z0-9_-]{0,39}"), "command": _text(r"[^\0]+"), "port": is_port}
    if not isinstance(value, dict):
        return fields["name"](value)
    return "name" in value and all(key in fields and fields[key](item) for key, item in value.items())


def _is_environment(value: object) -> bool:
    return (
        isinstance(value, dict)
        and _list(_text(VARIABLE))([*value])
        and all(map(_text(r"[^\0\ud800-\udfff]*"), value.values()))
    )


RULES: dict[str, tuple[Callable[[object], bool], str]] = {
    "port": (is_port, "a number from 1024 to 65535"),
    "ready_path": (_text(r"/[!-~]*"), 'a path such as "/health"'),
    "app_is_optional": (lambda value: isinstance(value, bool), "true or false"),
    "system_packages": (_list(_text(r"[a-z0-9][a-z0-9+.-]+")), "a list of Debian packages' names"),
    "companions": (_list(_is_companion), "a list of names, or of tables with a name, a command and a port"),
    "setup_inputs": (_list(_text(r"[^\0]+")), "a list of paths"),
    "secrets": (_list(_text(VARIABLE)), "a list of variables' names"),
    "env": (_is_environment, "a table of variables' names and strings"),
    "image": (_text(r"\w[!-~]*"), "an image's name"),
}


def from_settings(settings: dict[str, Any]) -> Recipe:
    return _normal({part: settings.get(part) for part in (*SCRIPTS, *RULES)})


def from_directory(commit: Commit) -> Recipe:
    try:
        table = parse_toml(commit.text(TOML) or "")
    except ValueError as error:
        raise PlanError(f"{TOML}: {error}") from None
    for key, value in table.items():
        if key not in RULES:
            raise PlanError(f"{TOML}: there is no setting {key!r}; there are {', '.join(RULES)}")
        if isinstance(value, list | dict) and len(value) > MOST_ITEMS:
            raise PlanError(f"{TOML}: {key} has {len(value):,} entries, and the limit is {MOST_ITEMS}")
        is_valid, expected = RULES[key]
        if not is_valid(value):
            raise PlanError(f"{TOML}: {key} must be {expected}, not {value!r:.200}")
    scripts = {part: text for part, path in SCRIPTS.items() if (text := commit.text(path)) is not None}
    return _normal(table) | scripts


def missing_files(recipe: Recipe, committed: Recipe) -> dict[str, str]:
    """What `.offshift/` needs, new or changed, to say all of `recipe`."""
    changed = {part for part in recipe if recipe[part] != committed.get(part)}
    files = {path: recipe[part].rstrip("\n") + "\n" for part, path in SCRIPTS.items() if part in changed}
    if changed.intersection(RULES):
        files[TOML] = "".join(f"{part} = {_toml(recipe[part])}\n" for part in RULES if part in recipe)
    return files


def _normal(parts: Recipe) -> Recipe:
    recipe = {part: value for part, value in parts.items() if value}
    if "companions" in recipe:
        tables = ({"name": item} if isinstance(item, str) else item for item in recipe["companions"])
        recipe["companions"] = [{key: value for key, value in table.items() if value} for table in tables]
    return recipe


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
