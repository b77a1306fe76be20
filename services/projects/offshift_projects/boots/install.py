"""The script that adds to a working boot's checkout all that it needs to boot unaided. Pure."""

import shlex

from offshift_contracts.projects import VariableSet
from offshift_projects.boots.history import History
from offshift_projects.state import Project
from offshift_supervisor.boot.commit import clean
from offshift_supervisor.boot.recipe import SCRIPTS, TOML, missing_files
from offshift_supervisor.bounded_toml import parse_toml

MESSAGE = "Add what offshift needs to boot this project"
SCENARIOS_FILE = ".offshift/scenarios.yaml"


def install_files(project: Project, boot: History) -> dict[str, str]:
    files = boot.planned.files if boot.planned else {}
    table = parse_toml(clean(files.get(TOML) or "".join(boot.printed)))
    values = (value.set for _, value in sorted(project.values.items()))
    env = {
        each.name: each.value for each in values if isinstance(each, VariableSet) and each.source == "setup_assistant"
    }
    secrets = [*table.get("secrets", ()), *sorted(secret.name for secret in project.secrets)]
    added = {"env": table.get("env", {}) | env, "secrets": list(dict.fromkeys(secrets))}
    return files | missing_files(table | {part: value for part, value in added.items() if value}, table)


def install_script(files: dict[str, str]) -> str:
    lines = [f": {MESSAGE}", "set -e"]
    for path, text in files.items():
        lines += ["mkdir -p .offshift", f"printf %s {shlex.quote(text)} > {shlex.quote(path)}"]
        if path in SCRIPTS.values():
            lines.append(f"chmod +x {path}")
    if paths := shlex.join(files):
        commit = f"git -c core.hooksPath=/dev/null commit --quiet --message {shlex.quote(MESSAGE)} -- {paths}"
        lines += [f"git add --force -- {paths}", f"git diff --cached --quiet -- {paths} || {commit}"]
    return "\n".join(lines)
