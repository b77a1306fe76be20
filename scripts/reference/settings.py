"""The settings reference, from the settings classes."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from pydantic import ByteSize
from pydantic.fields import FieldInfo

from offshift_chassis.settings import Settings

from .markdown import code, described, table

ROOT = Path(__file__).parents[2]

# A class belongs under the first heading that has the start of its module's name.
HEADINGS = {
    "Every service": ("offshift_chassis.settings", "offshift_chassis.audit", "offshift_chassis.disk"),
    "The API and the web app": ("offshift_gateway",),
    "Models and projects": ("offshift_projects",),
    "Sessions": ("offshift_sessions", "offshift_publisher"),
    "A company's network": ("offshift_chassis.network", "offshift_sandboxes.company"),
    "Sandbox hosts": ("offshift_sandboxes",),
    "The browser and evaluations": ("offshift_browser", "offshift_evaluations"),
    "All bots": ("offshift_chassis.bots",),
    "Slack": ("offshift_slack",),
    "Linear": ("offshift_linear",),
    "GitHub": ("offshift_chassis.github", "offshift_github"),
    "Others": ("offshift_",),
}


def reference() -> str:
    rows: dict[str, list[tuple[str, str, str]]] = {heading: [] for heading in HEADINGS}
    for name, (heading, field) in _fields().items():
        rows[heading].append((code(name), code(_default(field)), described(name, field.description)))
    head = ("Setting", "Default", "Meaning")
    return "\n\n".join(f"## {heading}\n\n{table(head, rows[heading])}" for heading in HEADINGS if rows[heading])


def names() -> set[str]:
    return set(_fields())


def _fields() -> dict[str, tuple[str, FieldInfo]]:
    """Each setting once, under the first heading whose classes declare it."""
    fields: dict[str, tuple[str, FieldInfo]] = {}
    classes = list(_classes())
    for heading, modules in HEADINGS.items():
        for kind in (kind for kind in classes if kind.__module__.startswith(modules)):
            inherited = {name for base in kind.__bases__ for name in getattr(base, "model_fields", ())}
            for name, field in kind.model_fields.items():
                if name not in inherited:
                    fields.setdefault(name, (heading, field))
    return fields


def _classes() -> Iterator[type[Settings]]:
    # Found in the text, since importing every module takes many seconds.
    for path in sorted([*ROOT.glob("libs/*/offshift_*/**/*.py"), *ROOT.glob("services/*/offshift_*/**/*.py")]):
        for name in re.findall(r"^class (\w*Settings)\(", path.read_text(encoding="utf-8"), re.MULTILINE):
            kind = getattr(import_module(".".join(path.relative_to(ROOT).with_suffix("").parts[2:])), name)
            if issubclass(kind, Settings):
                yield kind


def _default(field: FieldInfo) -> str:
    if field.is_required() or field.default_factory or field.default in (None, {}):
        return ""
    match field.default:
        case ByteSize() as size:
            return size.human_readable().replace(".0", "")
        case bool() as switch:
            return str(switch).lower()
        case tuple() as items:
            return ",".join(items)
    return str(field.default)
