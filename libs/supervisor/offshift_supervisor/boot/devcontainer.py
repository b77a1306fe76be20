"""The parts of a boot that a `devcontainer.json` gives."""

import json
import re
import shlex
from typing import Any

from offshift_supervisor import layout
from offshift_supervisor.boot.commit import Commit, PlanError
from offshift_supervisor.boot.recipe import RULES, Recipe, is_port

PATHS = (".devcontainer/devcontainer.json", ".devcontainer.json")
COMMANDS = {
    "setup": ("onCreateCommand", "updateContentCommand", "postCreateCommand"),
    "start": ("postStartCommand", "postAttachCommand"),
}
# Each also matches to the end when it is not closed, so that a broken file is read once.
STRING = r'("(?:[^"\\]|\\.)*+"?)'
COMMENT = re.compile(STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
TRAILING_COMMA = re.compile(STRING + r"|,(?=\s*+[]}])", re.DOTALL)
NO_TEXT = re.compile(r"[\ud800-\udfff]")
PLACEHOLDER = re.compile(r"\$\{(\w+)(?::(\w+)(?::([^${}]*))?)?\}")
FOLDERS = {
    **dict.fromkeys(("containerWorkspaceFolder", "localWorkspaceFolder"), layout.WORKSPACE),
    **dict.fromkeys(("containerWorkspaceFolderBasename", "localWorkspaceFolderBasename"), layout.WORKSPACE[1:]),
}
DATABASE_PORTS = (1433, 3306, 5432, 5672, 6379, 9200, 11211, 27017)
KINDS: dict[type, str] = {str: "a string", list: "an array", dict: "an object"}
VALUE_CHARACTERS = 100_000
ENVIRONMENT_CHARACTERS = 1_000_000


def from_devcontainer(commit: Commit) -> tuple[str, Recipe]:
    for path in PATHS:
        if (text := commit.text(path)) is not None:
            try:
                return path, _recipe(_parse(text))
            except RecursionError:
                raise PlanError(f"{path}: it is nested too deeply") from None
            except ValueError as error:
                raise PlanError(f"{path}: {error}") from None
    return "", {}


def _parse(text: str) -> dict[str, Any]:
    for pattern in (COMMENT, TRAILING_COMMA):
        # Blanked, so that an error's line and column stay true.
        text = pattern.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    config = json.loads((text.strip() and text) or "{}")
    if not isinstance(config, dict):
        raise ValueError("it must hold an object")
    if NO_TEXT.search(json.dumps(config, ensure_ascii=False)):
        raise ValueError("a \\u escape in it is half of a character")
    return config


def _recipe(config: dict[str, Any]) -> Recipe:
    recipe: Recipe = {"image": _field(config, "image", str), "env": _environment(config)}
    for part, names in COMMANDS.items():
        recipe[part] = "".join(_script(name, config[name]) for name in names if config.get(name))
    if recipe["start"]:
        # These commands often start no app at all.
        recipe["app_is_optional"] = True
        listed = (re.sub(r"^(localhost|127\.0\.0\.1):", "", str(port)) for port in _field(config, "forwardPorts", list))
        ports = [int(port) for port in listed if port.isdecimal()]
        recipe["port"] = next((port for port in ports if is_port(port) and port not in DATABASE_PORTS), None)
    for part in ("image", "env"):
        if recipe[part] and not RULES[part][0](recipe[part]):
            raise ValueError(f"its {part} must be {RULES[part][1]}")
    return {part: value for part, value in recipe.items() if value}


def _field(config: dict[str, Any], name: str, kind: type) -> Any:
    value = config.get(name) or kind()
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be {KINDS[kind]}")
    return value


def _environment(config: dict[str, Any]) -> dict[str, str]:
    env: dict[str, str] = {}
    size = 0
    for section in ("containerEnv", "remoteEnv"):
        known = {"PATH": "$PATH", "HOME": layout.HOME} | env
        for name, value in _field(config, section, dict).items():
            text = value if isinstance(value, str) else json.dumps(value)
            # One that only passes on the developer's own variable is left to the project's variables and secrets.
            if value is None or re.fullmatch(r"\$\{localEnv:\w+\}", text):
                env.pop(name, None)
            else:
                env[name] = _expand(text, known)
                if (size := size + len(env[name])) > ENVIRONMENT_CHARACTERS:
                    raise ValueError(f"its variables grow past {ENVIRONMENT_CHARACTERS:,} characters")
    return env


def _expand(text: str, known: dict[str, str] | None) -> str:
    """Without `known`, variables are left for the shell."""
    size = 0

    def value(found: re.Match[str]) -> str:
        nonlocal size
        kind, name, default = found.groups("")
        if not name or kind not in ("containerEnv", "localEnv"):
            return FOLDERS.get(kind, found[0])
        result = f"${{{name}:-{default}}}" if known is None else known.get(name, default)
        if (size := size + len(result)) > VALUE_CHARACTERS:
            raise ValueError(f"a value grows past {VALUE_CHARACTERS:,} characters")
        return result

    return PLACEHOLDER.sub(value, text)


def _script(name: str, command: object) -> str:
    if not isinstance(command, dict):
        return f"{_line(name, command)}\n"
    # An object's commands run side by side.
    lines = [_line(name, item) for item in command.values() if item]
    started = "".join(f"{line} & job{number}=$!\n" for number, line in enumerate(lines))
    return started + "".join(f"wait $job{number}\n" for number in range(len(lines)))


def _line(name: str, command: object) -> str:
    if isinstance(command, str):
        return f"bash -c {shlex.quote(_expand(command, None))}"
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return shlex.join(_expand(word, {"HOME": layout.HOME}) for word in command)
    raise ValueError(f"{name} must be a string, an array of strings, or an object of these")
