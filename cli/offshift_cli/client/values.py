"""`offshift secret` and `offshift variable`: the environment of a project's sandboxes."""

import io
import re
from argparse import Namespace
from functools import partial

from offshift_cli.client.actions import Actions, report, table
from offshift_cli.client.api import Api, Problem, path_of
from offshift_cli.client.keyboard import read_file, read_secret
from offshift_cli.client.terminal import YELLOW, notice, one_line, say

# As a secret, the `1` of DEBUG=1 would be masked everywhere and would stop every change from being published.
_ORDINARY_VALUE = re.compile(
    r"true|false|yes|no|on|off|none|null|\d{1,5}|dev|development|test|testing|staging|prod|production|local"
    r"|trace|debug|info|warn|warning|error|utc|utf-?8|https?|postgres|postgresql|mysql|sqlite3?|redis|root"
    r"|([a-z]+://)?(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d{1,5})?/?",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(r"PASS|PW|PIN|SECRET|TOKEN|KEY|AUTH|CRED|SALT|SEED|CODE|OTP", re.IGNORECASE)


def secret(argv: list[str]) -> int:
    actions = _shared_actions("secret")
    store = actions.add("set PROJECT NAME", "store a secret, from standard input or a hidden prompt", _set_secret)
    store.add_argument("--organization-key", choices=("anthropic", "openai"), help="hand over this model key instead")
    return actions.run(argv)


def variable(argv: list[str]) -> int:
    actions = _shared_actions("variable")
    actions.add(
        "set PROJECT NAME VALUE",
        "set a value that every member can read",
        lambda api, options: _store("variable", api, options.project, {options.name: options.value}),
    )
    return actions.run(argv)


def _shared_actions(kind: str) -> Actions:
    actions = Actions(kind)
    actions.add("list PROJECT", f"list a project's {kind}s", partial(_list, kind), json=True)
    actions.add("remove PROJECT NAME", f"remove a {kind}", partial(_remove, kind))
    load = actions.add("import PROJECT FILE", "set the values of a .env file", partial(_import, kind))
    load.add_argument("--skip", metavar="NAME", action="append", default=[], help="leave this one out")
    if kind == "secret":
        load.add_argument("--plain", metavar="NAME", action="append", default=[], help="set this one as a variable")
    return actions


def _set_secret(api: Api, options: Namespace) -> None:
    if options.organization_key:
        return _store(
            "secret", api, options.project, {options.name: options.organization_key}, source="organization_key"
        )
    return _store("secret", api, options.project, {options.name: read_secret(options.name)})


def _import(kind: str, api: Api, options: Namespace) -> None:
    values = {name: value for name, value in read_dotenv(options.file).items() if name not in options.skip}
    if not values:
        raise Problem("invalid_request", f"{options.file} sets no values")
    plain = {name: value for name, value in values.items() if kind == "variable" or _is_plain(name, value, options)}
    secrets = {name: value for name, value in values.items() if name not in plain}
    try:
        for each_kind, each in (("secret", secrets), ("variable", plain)):
            if each:
                _store(each_kind, api, options.project, each)
    except Problem as problem:
        hint = "; `--skip NAME` leaves one out" if problem.code in ("invalid_secret", "is_secret") else ""
        raise Problem(problem.code, f"{problem}{hint}") from None


def _is_plain(name: str, value: str, options: Namespace) -> bool:
    is_setting = bool(_ORDINARY_VALUE.fullmatch(value)) and not _SECRET_NAME.search(name)
    return is_setting or not value.strip() or name in options.plain


def read_dotenv(path: str) -> dict[str, str]:
    """Nothing is interpolated. An error gives the line's number only, since its text may be a secret."""
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_file(path), newline=None)):
        if binding.error or (binding.key is not None and binding.value is None):
            text = binding.original.string
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            detail = f"line {line} of {path} is not NAME=VALUE (a value of several lines needs quotes); nothing was set"
            raise Problem("invalid_request", detail)
        if binding.key is not None:
            values[binding.key] = binding.value or ""
    return values


def _store(kind: str, api: Api, project: str, values: dict[str, str], **more: str) -> None:
    stored = api.write("PATCH", path_of("projects", project, f"{kind}s"), {"values": values, **more})
    say(f"Set as {kind}s: {', '.join(values)}" if len(values) > 1 else f"Set the {kind} {', '.join(values)}.")
    if short := stored.get("too_short"):
        notice(
            f"Too short to mask safely (under 8 characters): {', '.join(short)}. The same text is masked wherever it"
            " appears, and stops a change from being published. If it is no secret, remove it and use a variable.",
            YELLOW,
        )


def _list(kind: str, api: Api, options: Namespace) -> None:
    values = api.get(path_of("projects", options.project))["values"]
    values = [value for value in values if value["secret"] == (kind == "secret")]
    rows = [
        (each["name"], one_line(each["value"] or "", 60), each["source"], f"{each['set_by']}, {each['set_at'][:10]}")
        for each in values
    ]
    report(options, {f"{kind}s": values}, table(rows) or f"{options.project} has no {kind}s.")


def _remove(kind: str, api: Api, options: Namespace) -> None:
    api.write("DELETE", path_of("projects", options.project, f"{kind}s", options.name))
    say(f"Removed {options.name}.")
