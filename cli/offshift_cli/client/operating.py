"""The commands about the server as a whole: keys, the execution switch, views and the callback secret."""

from offshift_cli.client.api import Api, Problem, with_query
from offshift_cli.client.arguments import add_json_option, parser_for
from offshift_cli.client.keyboard import can_ask, read_secret
from offshift_cli.client.results import print_json
from offshift_cli.client.terminal import notice, say

KEY_NAMES = ("anthropic", "openai", "git-token", "ssh-key")
REBUILD_SECONDS = 600


def key(argv: list[str]) -> int:
    parser = parser_for("key")
    actions = parser.add_subparsers(dest="action", required=True)
    add_json_option(actions.add_parser("list", help="show which keys are set"))
    actions.add_parser("rotate", help="encrypt every key and secret with a new master key")
    for action, summary in (("set", "store a key, from standard input or a hidden prompt"), ("remove", "forget a key")):
        named = actions.add_parser(action, help=summary, description=summary)
        named.add_argument("name", choices=KEY_NAMES)
        named.add_argument("--host", help="the git host that a git-token or ssh-key is for, such as github.com")
    options = parser.parse_args(argv)

    if options.action == "list":
        _list_keys(as_json=options.json)
    elif options.action == "rotate":
        Api.find(start=True).write("POST", "/master-key/rotate")
        say("Rotated. Back up the server's new keys/master-key, and copy it to any other machine that runs `projects`.")
    elif options.action == "set":
        body = {"value": _read_key(options.name), "host": options.host}
        Api.find(start=True).write("PUT", f"/keys/{options.name}", body)
        say(f"Stored {options.name}.")
    else:
        Api.find(start=True).write("DELETE", with_query(f"/keys/{options.name}", host=options.host))
        say(f"Removed {options.name}.")
    return 0


def _read_key(name: str) -> str:
    if name == "ssh-key" and can_ask():
        raise Problem("invalid_request", "give the key's file on standard input: offshift key set ssh-key … < FILE")
    if not (value := read_secret(name).strip()):
        raise Problem("invalid_request", "the key is empty")
    return value


def _list_keys(*, as_json: bool) -> None:
    listing = Api.find(start=True).get("/keys")
    if as_json:
        return print_json(listing)
    for stored in listing["keys"]:
        origin = f"set {stored['set_at'][:10]}" if stored["set_at"] else "from a setting"
        say(f"{stored['name']:<10}  {stored['host'] or '':<24}  {origin}")
    if not listing["keys"]:
        notice("No keys are set. To add one: offshift key set anthropic")
    return None


def execution(argv: list[str]) -> int:
    parser = parser_for("execution", json=True)
    parser.add_argument("action", choices=("disable", "enable", "status"))
    parser.add_argument("--reason", default="", help="what callers are told while execution is disabled")
    options = parser.parse_args(argv)
    api = Api.find()
    if options.action == "status":
        state = api.get("/execution")
    else:
        state = api.write("PUT", "/execution", {"disabled": options.action == "disable", "reason": options.reason})
    if options.json:
        print_json(state)
    elif state["disabled"]:
        say(f"Execution is disabled: {state['reason']}" if state["reason"] else "Execution is disabled.")
    else:
        say("Execution is enabled.")
    return 0


def rebuild(argv: list[str]) -> int:
    parser_for("rebuild").parse_args(argv)
    Api.find().write("POST", "/views/rebuild", timeout=REBUILD_SECONDS)
    say("Every view is rebuilt from the logs.")
    return 0


def callback_secret(argv: list[str]) -> int:
    parser_for("callback-secret").parse_args(argv)
    say(Api.find().get("/callback-secret")["secret"])
    return 0
