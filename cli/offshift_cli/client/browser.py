"""`offshift browser` and `offshift account`."""

import json
from argparse import Namespace
from pathlib import Path

from offshift_cli.client.actions import Actions, report, table
from offshift_cli.client.api import Api, Json, Problem, path_of, session_path
from offshift_cli.client.keyboard import read_file, read_secret
from offshift_cli.client.terminal import one_line, say
from offshift_cli.main import CommandError

START_SECONDS = 150
SELECTORS = {
    "login": "the login's field",
    "password": "the password's field",
    "submit": "the button",
    "signed-in": "something that only a signed-in person sees",
}


def browser(argv: list[str]) -> int:
    actions = Actions("browser")
    actions.add("start SESSION", "start the browser of a session's sandbox", _start, json=True)
    actions.add("show SESSION", "say whether it runs", _show, json=True)
    actions.add("stop SESSION", "stop it, which completes its recordings", _stop, json=True)
    actions.add("recordings SESSION", "list its recordings", _list, json=True)
    actions.add("save RECORDING DIRECTORY", "save a recording's steps, screenshots and video", _save)
    actions.add("delete RECORDING", "delete a recording", _delete)
    return actions.run(argv)


def account(argv: list[str]) -> int:
    actions = Actions("account")
    setting = actions.add("set PROJECT LOGIN", "the password comes from standard input or a hidden prompt", _set)
    setting.add_argument("--path", default="/", help="of the sign-in page (default: /)")
    for name, what in SELECTORS.items():
        setting.add_argument(f"--{name}-selector", metavar="CSS", help=what)
    actions.add("import PROJECT FILE", "upload a sign-in that Playwright saved as a storage state", _import)
    actions.add("show PROJECT", "show the account, without its password", _show_account, json=True)
    actions.add("check PROJECT", "sign in to the app in the project's sandbox", _check, json=True)
    actions.add("remove PROJECT", "remove the account and its saved sign-in", _remove)
    return actions.run(argv)


def _start(api: Api, options: Namespace) -> None:
    _report(options, api.write("PUT", session_path(options.session, "browser"), timeout=START_SECONDS))


def _show(api: Api, options: Namespace) -> None:
    _report(options, api.get(session_path(options.session, "browser")))


def _stop(api: Api, options: Namespace) -> None:
    _report(options, api.write("DELETE", session_path(options.session, "browser")))


def _report(options: Namespace, view: Json) -> None:
    lines = ["Running." if view["running"] else "Not running."]
    if view["stopped_because"]:
        lines = [f"Stopped: {view['stopped_because']}."]
    if view["sign_in"]:
        lines.append(_outcome(view["sign_in"]))
    if view["driver"]:
        lines.append(f"{view['driver']} has taken it over.")
    report(options, view, "\n".join(lines))


def _outcome(result: Json) -> str:
    return f"Sign-in: {result['outcome'].replace('_', ' ')} ({result['detail']})."


def _list(api: Api, options: Namespace) -> None:
    reply = api.get(session_path(options.session, "recordings"))
    rows = [
        (
            each["recording"],
            each["started_at"][:19].replace("T", " "),
            f"{each['size'] / 10**6:.1f} MB{', capped' if each['capped'] else ''}",
            one_line(each["title"], 60) + ("" if each["ended_at"] else " (still running)"),
        )
        for each in reply["recordings"]
    ]
    report(options, reply, table([("RECORDING", "STARTED", "SIZE", "TITLE"), *rows]) if rows else "No recordings.")


def _save(api: Api, options: Namespace) -> None:
    view, directory = api.get(path_of("recordings", options.recording)), Path(options.directory)
    files = {f"step-{step['number']:04}.jpg": step["screenshot"] for step in view["steps"]} | {
        "video.mp4": view["video"]
    }
    try:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "recording.json").write_text(json.dumps(view, indent=2))
        for name, artifact in files.items():
            if artifact:
                (directory / name).write_bytes(api.download(path_of("artifacts", artifact)))
    except OSError as error:
        raise CommandError(f"cannot write in {directory}: {error.strerror}") from None
    say(f"Saved in {directory}." + ("" if view["ended_at"] else " It gets its video when it ends."))


def _delete(api: Api, options: Namespace) -> None:
    api.write("DELETE", path_of("recordings", options.recording))
    say("Deleted.")


def _account_path(options: Namespace, *rest: str) -> str:
    return path_of("projects", options.project, "account", *rest)


def _set(api: Api, options: Namespace) -> None:
    password = read_secret("Password")
    selectors = {name: value for name, value in vars(options).items() if name.endswith("_selector")}
    body = {"path": options.path, "login": options.login, "password": password, **selectors}
    api.write("PUT", _account_path(options), body)
    say(f"Set. `offshift account check {options.project}` tries it.")


def _import(api: Api, options: Namespace) -> None:
    try:
        state = json.loads(read_file(options.file))
    except (ValueError, RecursionError) as error:
        raise Problem("invalid_request", f"{options.file} is not JSON: {error}") from None
    api.write("PUT", _account_path(options, "state"), state)
    say("Saved.")


def _show_account(api: Api, options: Namespace) -> None:
    view = api.get(_account_path(options))
    form, saved_at = view["form"], view["state_saved_at"]
    lines = [f"{form['login']} signs in at {form['path']}" if form else "No login is set."]
    lines.append(
        f"A sign-in was saved at {saved_at[:19].replace('T', ' ')} UTC." if saved_at else "No sign-in is saved."
    )
    report(options, view, "\n".join(lines))


def _check(api: Api, options: Namespace) -> None:
    if not (session := api.get(path_of("projects", options.project, "sandbox"))["session"]):
        raise Problem(
            "sandbox_not_ready", f"the project has no sandbox: `offshift project boot {options.project}` boots one"
        )
    was_running = api.get(session_path(session, "browser"))["running"]
    result = api.write("POST", session_path(session, "browser", "sign-in"), timeout=START_SECONDS)
    if not was_running:
        api.write("DELETE", session_path(session, "browser"))
    report(options, result, _outcome(result))
    if result["outcome"] != "signed_in":
        raise CommandError("the test account is not signed in")


def _remove(api: Api, options: Namespace) -> None:
    api.write("DELETE", _account_path(options))
    say("Removed.")
