"""`offshift project`: projects, their settings and their members."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from offshift_cli.client.actions import Actions, report, table
from offshift_cli.client.api import Api, Json, Problem, path_of
from offshift_cli.client.booting import add_sandbox_actions
from offshift_cli.client.keyboard import read_file
from offshift_cli.client.target import resolve_target
from offshift_cli.client.terminal import say
from offshift_supervisor.bounded_toml import parse_toml

# Flag: (setting, what it is). A setting in the plural takes its flag several times.
SETTINGS = {
    "agent": ("agent", "the default agent, which also mends a failed boot"),
    "model": ("model", "that agent's default model"),
    "sandbox": ("sandbox", "the default kind of sandbox: bubblewrap or docker"),
    "approved-ref": ("approved_refs", "a ref that gets the secrets, as the default branch does"),
    "setup": ("boot.setup", "the script that installs what the app needs"),
    "start": ("boot.start", "the script that runs the app"),
    "port": ("boot.port", "where the app answers"),
    "ready-path": ("boot.ready_path", "the page that shows that the app is ready"),
    "setup-input": ("boot.setup_inputs", "a path whose change makes setup run again"),
    "system-package": ("boot.system_packages", "a Debian package"),
    "companion": ("boot.companions", "a service that is private to each sandbox: postgres or redis"),
    "image": ("boot.image", "the image of Docker sandboxes"),
    "allowed-host": ("boot.allowed_hosts", "a host that agents may reach"),
    "instructions": ("boot.instructions", "what every agent is told"),
}
LISTS = {"approved-ref", "setup-input", "system-package", "companion", "allowed-host"}


def project(argv: list[str]) -> int:
    actions = Actions("project")
    _add_settings(actions.add("add NAME REPO", "register a repository, by its URL or path", _add, json=True))
    actions.add("list", "list your projects", _list, json=True)
    actions.add("show NAME", "show a project's settings, members, secrets and variables", _show, json=True)
    change = actions.add("set NAME", "change settings; those that you do not give stay", _set, json=True)
    change.add_argument("--repo", help="another repository")
    change.add_argument("--unset", metavar="SETTING", action="append", default=[], help="such as agent or boot.port")
    _add_settings(change)
    member = actions.add("member NAME USER", "give a user a role in a project, or with `none` take it away", _member)
    member.add_argument("role", choices=("viewer", "developer", "maintainer", "none"))
    actions.add("delete NAME", "delete a project and erase its secrets", _delete)
    add_sandbox_actions(actions)
    return actions.run(argv)


def _add_settings(parser: ArgumentParser) -> None:
    parser.set_defaults(unset=[])
    parser.add_argument("--file", help="settings in TOML; flags win over it")
    for flag, (_, summary) in SETTINGS.items():
        if flag in LISTS:
            parser.add_argument(f"--{flag}", action="append", help=f"{summary}; repeat it for the whole list")
        else:
            parser.add_argument(f"--{flag}", help=summary)
    parser.add_argument("--workflow-changes", action=BooleanOptionalAction, help="publish changes to .github/workflows")


def _settings_of(options: Namespace) -> Json:
    try:
        settings = parse_toml(read_file(options.file)) if options.file else {}
        json.dumps(settings)
    except (ValueError, TypeError) as error:
        raise Problem("invalid_request", f"{options.file} does not hold settings in TOML: {error}") from None
    given = {setting: getattr(options, flag.replace("-", "_")) for flag, (setting, _) in SETTINGS.items()}
    given["boot.companions"] = options.companion and [{"name": name} for name in options.companion]
    given["workflow_changes"] = options.workflow_changes
    given["repository"] = options.repo and resolve_target(options.repo, None).repository
    changes = dict.fromkeys(options.unset) | {name: value for name, value in given.items() if value is not None}
    for name, value in changes.items():
        if not name.startswith("boot."):
            settings[name] = value
        elif isinstance(boot := settings.setdefault("boot", {}), dict):
            boot[name.removeprefix("boot.")] = value
    return settings


def _add(api: Api, options: Namespace) -> None:
    view = api.write("POST", "/projects", {"name": options.name, "settings": _settings_of(options)})
    report(options, view, f"Added {options.name}. To use it: offshift run {options.name} PROMPT")


def _set(api: Api, options: Namespace) -> None:
    view = api.write("PATCH", path_of("projects", options.name), {"settings": _settings_of(options)})
    report(options, view, _described(view))


def _show(api: Api, options: Namespace) -> None:
    view = api.get(path_of("projects", options.name))
    report(options, view, _described(view))


def _list(api: Api, options: Namespace) -> None:
    listing = api.get("/projects")
    rows = [(each["project"], each["role"], each["repository"]) for each in listing["projects"]]
    report(options, listing, table(rows) or "You have no projects. An admin adds one: offshift project add NAME REPO")


def _member(api: Api, options: Namespace) -> None:
    path = path_of("projects", options.name, "members", options.user)
    if options.role == "none":
        api.write("DELETE", path)
        say(f"{options.user} is not a member of {options.name}.")
    else:
        api.write("PUT", path, {"role": options.role})
        say(f"{options.user} is a {options.role} of {options.name}.")


def _delete(api: Api, options: Namespace) -> None:
    api.write("DELETE", path_of("projects", options.name))
    say(f"Deleted {options.name}.")


def _described(view: Json) -> str:
    settings = dict(view["settings"])
    settings |= {f"boot.{name}": value for name, value in settings.pop("boot").items()}
    rows = [("project", view["project"])]
    rows += [(name, json.dumps(value, ensure_ascii=False)) for name, value in settings.items() if value]
    rows += [("member", f"{user} ({role})") for user, role in sorted(view["members"].items())]
    rows += [("secret" if value["secret"] else "variable", value["name"]) for value in view["values"]]
    return table(rows)
