"""What a repository's files suggest for setting it up and starting it."""

import json
import re
import shlex
from collections.abc import Callable
from typing import Any

from offshift_supervisor.boot.commit import Commit, PlanError
from offshift_supervisor.bounded_toml import parse_toml

REQUIREMENTS = (
    *("requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt"),
    *("requirements-test.txt", "requirements/dev.txt", "requirements/local.txt"),
)
DEVELOPMENT = ("dev", "test", "tests", "testing")
PYTHON_APPS = ("app.py", "wsgi.py", "main.py", "server.py", "app/__init__.py", "app/main.py")
NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm", "npm-shrinkwrap.json": "npm"}
# A `dev` script may as well be a compiler that watches files.
DEV_SERVER = re.compile(r"\b(vite(?! build)|next|nuxi?t?|astro|remix|react-router|serve|server|nodemon|parcel)\b")


def suggest_setup(commit: Commit) -> str:
    return "".join(f"{line}\n" for line in (*_python_setup(commit), *_node_setup(commit)))


def suggest_start(commit: Commit) -> str:
    return _python_start(commit) or _node_start(commit)


def _python_setup(commit: Commit) -> list[str]:
    project = _table(commit, "pyproject.toml", parse_toml)
    if commit.has("uv.lock"):
        return [*_python_tool("uv"), "uv sync --frozen"]
    if commit.has("poetry.lock") or "poetry" in _section(project, "tool"):
        return [*_python_tool("poetry"), "python3 -m venv .venv", "poetry install --no-interaction --no-root"]
    wanted = [f"-r {path}" for path in REQUIREMENTS if commit.has(path)]
    if not wanted and ("project" in project or commit.has("setup.py")):
        extras = _section(_section(project, "project"), "optional-dependencies")
        chosen = ",".join(name for name in DEVELOPMENT if name in extras)
        wanted = [f"-e '.[{chosen}]'" if chosen else "-e ."]
    wanted += map(shlex.quote, _grouped(_section(project, "dependency-groups")))
    install = f".venv/bin/pip install --disable-pip-version-check {' '.join(wanted)}"
    return ["python3 -m venv .venv", install] if wanted else []


def _grouped(groups: dict[str, Any]) -> list[str]:
    """The requirements of the development groups, and of those that they include. An older pip has no `--group`."""
    unread, names, requirements = dict(groups), list(DEVELOPMENT), []
    while names:
        group = unread.pop(names.pop(0), None)
        for item in group if isinstance(group, list) else ():
            if isinstance(item, dict):
                names.append(str(item.get("include-group")))
            else:
                requirements.append(str(item))
    return requirements


def _python_tool(name: str) -> list[str]:
    place = f"~/.local/share/{name}-tool"
    return [
        f"if ! command -v {name} > /dev/null; then",
        f"  python3 -m venv {place}",
        f"  {place}/bin/pip install --disable-pip-version-check {name}",
        f"  mkdir -p ~/.local/bin && ln -sf {place}/bin/{name} ~/.local/bin/",
        "fi",
    ]


def _python_start(commit: Commit) -> str:
    if "django" in (commit.text("manage.py") or "").lower():
        return 'python3 manage.py migrate --noinput\nexec python3 manage.py runserver "127.0.0.1:${PORT:-8000}"\n'
    for path in PYTHON_APPS:
        text, module = commit.text(path) or "", path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        if re.search(r"\bFlask\(", text):
            return f'exec python3 -m flask --app {module} run --reload --port "${{PORT:-5000}}"\n'
        if app := re.search(r"^(\w+) *(?::[\w .]+)?= *(?:fastapi\.)?FastAPI\(", text, re.MULTILINE):
            return f'exec python3 -m uvicorn {module}:{app[1]} --reload --port "${{PORT:-8000}}"\n'
    return ""


def _node_manager(commit: Commit, package: dict[str, Any]) -> tuple[str, str]:
    """Its name, and the version that the package asks for, if any."""
    if named := re.match(r"(npm|pnpm|yarn)@(\d[\w.-]*)", str(package.get("packageManager"))):
        return named[1], named[2]
    return next((name for lock, name in NODE_LOCKS.items() if commit.has(lock)), "npm"), ""


def _node_setup(commit: Commit) -> list[str]:
    if not commit.has("package.json"):
        return []
    manager, version = _node_manager(commit, _table(commit, "package.json", json.loads))
    is_locked = any(commit.has(lock) for lock, name in NODE_LOCKS.items() if name == manager)
    if manager == "npm":
        return [f"npm {'ci' if is_locked else 'install --no-package-lock'} --no-audit --no-fund"]
    tool, frozen = f"{manager}@{version or ('1' if manager == 'yarn' else '10')}", " --frozen-lockfile"
    if manager == "yarn" and (not version.startswith("1.") if version else commit.has(".yarnrc.yml")):
        # Yarn 2 and later are published under this name, and read none of the usual proxy variables.
        tool, frozen = f"@yarnpkg/cli-dist@{version or '4'}", " --immutable"
        manager = 'YARN_HTTP_PROXY="$HTTP_PROXY" YARN_HTTPS_PROXY="$HTTPS_PROXY" yarn'
    install = f"{manager} install{frozen if is_locked else ''}"
    return [f"npm install --global --prefix ~/.local --no-audit --no-fund {tool}", install]


def _node_start(commit: Commit) -> str:
    package = _table(commit, "package.json", json.loads)
    scripts = _section(package, "scripts")
    name = "dev" if DEV_SERVER.search(str(scripts.get("dev"))) else "start"
    return f"exec {_node_manager(commit, package)[0]} run {name}\n" if name in scripts else ""


def _table(commit: Commit, path: str, parse: Callable[[str], object]) -> dict[str, Any]:
    text = commit.text(path)
    try:
        table = {} if text is None else parse(text)
    except (ValueError, RecursionError) as error:
        raise PlanError(f"{path}: {error}") from None
    if not isinstance(table, dict):
        raise PlanError(f"{path}: it must hold an object")
    return table


def _section(table: dict[str, Any], name: str) -> dict[str, Any]:
    section = table.get(name)
    return section if isinstance(section, dict) else {}
