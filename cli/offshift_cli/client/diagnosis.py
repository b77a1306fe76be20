"""`offshift why` and `offshift parked`: finding out what is stuck."""

from collections.abc import Iterator
from datetime import UTC, datetime

from offshift_cli.client.api import Api, Json, Problem, path_of, session_path, with_query
from offshift_cli.client.arguments import add_json_option, parser_for
from offshift_cli.client.results import errors_as_json, print_json
from offshift_cli.client.terminal import DIM, RED, notice, one_line, say

TEXT_CHARACTERS = 500


def why(argv: list[str]) -> int:
    options = parser_for("why", session=True, json=True).parse_args(argv)
    with errors_as_json(options.json):
        diagnosis = Api.find().get(session_path(options.session, "why"))
    if options.json:
        print_json(diagnosis)
        return 0
    for finding in diagnosis["findings"]:
        since = f" (since {_ago(finding['since'])})" if finding["since"] else ""
        say(one_line(finding["text"], TEXT_CHARACTERS) + since)
        if finding["advice"]:
            say(f"  {finding['advice']}", DIM)
    return 0


def parked(argv: list[str]) -> int:
    parser = parser_for("parked")
    parser.set_defaults(json=False)
    actions = parser.add_subparsers(dest="action")
    add_json_option(actions.add_parser("list", help="show them, oldest first"))
    send = actions.add_parser("send", help="give them again to the service that parked them")
    for chosen in (send, actions.add_parser("discard", help="take them off the list, unhandled")):
        chosen.add_argument("numbers", nargs="*", type=int, metavar="NUMBER")
        chosen.add_argument("--all", action="store_true", help="every parked message")
    options = parser.parse_args(argv)
    if options.action in (None, "list"):
        _show(list(_all_parked(Api.find())), as_json=options.json)
        return 0
    if options.all == bool(options.numbers):
        parser.error(f"{options.action} takes numbers, or else --all")
    api = Api.find()
    numbers = options.numbers or [message["number"] for message in _all_parked(api)]
    return max((_settle(api, options.action, number) for number in numbers), default=0)


def _settle(api: Api, action: str, number: int) -> int:
    try:
        if action == "send":
            api.write("POST", path_of("parked", str(number), "send"))
        else:
            api.write("DELETE", path_of("parked", str(number)))
    except Problem as problem:
        if problem.code not in ("not_in_log", "parked_not_found"):
            raise
        notice(f"{number}: {problem}", RED)
        return 1
    say(f"{number}: {'sent again' if action == 'send' else 'discarded'}")
    return 0


def _all_parked(api: Api) -> Iterator[Json]:
    after: int | None = 0
    while after is not None:
        page = api.get(with_query("/parked", after=after))
        yield from page["parked"]
        after = page["next"]


def _show(messages: list[Json], *, as_json: bool) -> None:
    if as_json:
        return print_json({"parked": messages})
    for message in messages:
        place = one_line(f"{message['log']}:{message['position'] or '?'}", 100)
        say(f"{message['number']:<8}  {message['consumer']:<32}  {place:<22}  {one_line(message['reason'], 200)}")
    if not messages:
        notice("No message is parked.")
    return None


def _ago(time: str) -> str:
    seconds = max(int((datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()), 0)
    for size, unit in ((86_400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit} ago"
    return f"{seconds} s ago"
