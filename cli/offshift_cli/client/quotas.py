"""`offshift usage` and `offshift quota`."""

from argparse import Namespace

from offshift_cli.client.actions import Actions, report, table
from offshift_cli.client.api import Api, Json, Problem, path_of
from offshift_cli.client.arguments import parser_for
from offshift_cli.client.terminal import say

PERIODS = {None: "now", "day": "today", "month": "this month"}


def usage(argv: list[str]) -> int:
    options = parser_for("usage", json=True).parse_args(argv)
    reply = Api.find().get("/usage")
    report(options, reply, _table(reply["usage"]))
    return 0


def quota(argv: list[str]) -> int:
    actions = Actions("quota")
    actions.add("list", "list the quotas that are set", _list, json=True)
    setting, removing = actions.add("set", "set a quota", _set), actions.add("remove", "remove a quota", _remove)
    for parser in (setting, removing):
        parser.add_argument("scope", choices=("project", "user"))
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("meter", choices=("sandboxes", "tokens", "browser_minutes"))
    setting.add_argument("limit", metavar="LIMIT", type=int)
    setting.add_argument("--per", choices=("day", "month"), help="of the calendar, in UTC (default: month)")
    return actions.run(argv)


def _list(api: Api, options: Namespace) -> None:
    limited = [reading for reading in api.get("/usage")["usage"] if reading["limit"] is not None]
    report(options, {"usage": limited}, _table(limited) if limited else "No quotas are set.")


def _set(api: Api, options: Namespace) -> None:
    if options.per and options.meter == "sandboxes":
        raise Problem("invalid_request", "sandboxes are counted at each moment, so --per does not apply")
    api.write("PUT", _path(options), {"limit": options.limit, "per": options.per or "month"})
    say("Set.")


def _remove(api: Api, options: Namespace) -> None:
    api.write("DELETE", _path(options))
    say("Removed.")


def _path(options: Namespace) -> str:
    return path_of("quotas", options.scope, options.name, options.meter)


def _table(readings: list[Json]) -> str:
    rows = [
        (
            f"{each['scope']} {each['name']}",
            each["meter"],
            f"{each['used']:,} {PERIODS[each['per']]}",
            "none" if each["limit"] is None else f"{each['limit']:,}",
        )
        for each in readings
    ]
    return table([("WHO", "WHAT", "USED", "QUOTA"), *rows])
