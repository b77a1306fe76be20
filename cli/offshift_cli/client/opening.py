"""`offshift open`."""

from urllib.parse import urlencode

from offshift_cli.client.api import Api, session_path
from offshift_cli.client.arguments import parser_for
from offshift_cli.client.terminal import harmless


def sign_in_link(api: Api, path: str | None = None) -> str:
    address, _, code = api.write("POST", "/sign-in-links")["url"].partition("#")
    return harmless(f"{address}{'?' + urlencode({'next': path}, safe='/') if path else ''}#{code}")


def open_(argv: list[str]) -> int:
    parser = parser_for("open")
    parser.add_argument("session", metavar="SESSION", nargs="?", help="go to this session's page")
    session = parser.parse_args(argv).session
    print(sign_in_link(Api.find(start=True), session_path(session) if session else None))
    return 0
