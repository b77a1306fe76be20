"""`offshift host`: the machines that run sandboxes."""

import time

from offshift_cli.client.api import Api, Json, Problem, path_of
from offshift_cli.client.arguments import add_json_option, parser_for
from offshift_cli.client.results import print_json
from offshift_cli.client.terminal import notice, say


def host(argv: list[str]) -> int:
    parser = parser_for("host")
    actions = parser.add_subparsers(dest="action", required=True)
    add_json_option(actions.add_parser("list", help="show each host's status and load"))
    drain = actions.add_parser("drain", help="let a host finish its work, and take no more")
    drain.add_argument("--wait", action="store_true", help="return only when it has no sandbox left")
    for named in (drain, actions.add_parser("resume", help="let a drained host take work again")):
        named.add_argument("name")
    options = parser.parse_args(argv)

    api = Api.find()
    if options.action == "list":
        _list_hosts(api.get("/hosts"), as_json=options.json)
        return 0
    view = api.write("POST", path_of("hosts", options.name, options.action))
    if options.action == "drain" and options.wait:
        view = _until_drained(api, view)
    say(f"{view['host']} is {view['status']}. Sandboxes: {view['sandboxes']}.")
    return 0


def _until_drained(api: Api, view: Json) -> Json:
    name = view["host"]
    while view["status"] != "drained":
        if view["status"] in ("ready", "full"):
            raise Problem("host_resumed", f"someone has let {name} take work again")
        time.sleep(0.5)
        view = next((each for each in api.get("/hosts", patience=None)["hosts"] if each["host"] == name), view)
    return view


def _list_hosts(listing: Json, *, as_json: bool) -> None:
    if as_json:
        return print_json(listing)
    for view in listing["hosts"]:
        load = f"{view['busy']} busy, {view['sandboxes'] - view['busy']} idle, of {view['capacity']}"
        say(f"{view['host']:<16}  {view['status']:<8}  {load:<24}  {view['machine']}")
    if not listing["hosts"]:
        notice("No sandbox host has reported yet.")
    return None
