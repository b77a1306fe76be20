"""`offshift user`: people, their tokens and their linked accounts."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from functools import partial

from offshift_cli.client.actions import Actions, report, table
from offshift_cli.client.api import Api, Json, Problem, path_of
from offshift_cli.client.terminal import notice, say


def user(argv: list[str]) -> int:
    actions = Actions("user")
    _add_details(actions.add("add USER", "add a person; USER is lower-case letters and digits", _add))
    _add_details(actions.add("set USER", "change a person", _set))
    actions.add("list", "list people", _list, json=True)
    show = actions.add("show", "show a person's projects, accounts and tokens", _show, json=True)
    show.add_argument("user", metavar="USER", nargs="?", help="by default, you")
    actions.add("remove USER", "remove a person, with their tokens, accounts and memberships", _remove)
    token = actions.add("token USER", "make an API token, and print it this once", _token, json=True)
    token.add_argument("--label", default="", help="what it is for")
    actions.add("revoke USER TOKEN", "revoke a token, by the id that `show` lists", _revoke)
    link = "let a bot (slack, linear, github or your own) act as this person for an account"
    actions.add("link USER PLATFORM ACCOUNT", link, partial(_link, "PUT", "Linked"))
    actions.add("unlink USER PLATFORM ACCOUNT", "undo a link", partial(_link, "DELETE", "Unlinked"))
    return actions.run(argv)


def _add_details(parser: ArgumentParser) -> None:
    parser.add_argument("--name", help="their name in commits")
    parser.add_argument("--email", help="their address in commits")
    parser.add_argument("--admin", action=BooleanOptionalAction, help="whether they may do everything")


def _details(options: Namespace) -> Json:
    if options.name and not options.email:
        raise Problem("invalid_request", "--name needs --email too")
    author = {"name": options.name or options.user, "email": options.email} if options.email else None
    return {name: value for name, value in (("author", author), ("admin", options.admin)) if value is not None}


def _add(api: Api, options: Namespace) -> None:
    api.write("POST", "/users", {"user": options.user, **_details(options)})
    say(f"Added {options.user}. To make their token: offshift user token {options.user}")


def _set(api: Api, options: Namespace) -> None:
    api.write("PATCH", path_of("users", options.user), _details(options))
    say(f"Changed {options.user}.")


def _list(api: Api, options: Namespace) -> None:
    listing = api.get("/users")
    report(options, listing, table((view["user"], _author(view), _roles(view)) for view in listing["users"]))


def _show(api: Api, options: Namespace) -> None:
    view = api.get(path_of("users", options.user) if options.user else "/me")
    rows = [("user", view["user"]), ("author", _author(view)), ("roles", _roles(view))]
    rows += [(identity["platform"], identity["account"]) for identity in view["identities"]]
    rows += [("token", f"{each['token']}  {each['issued_at'][:10]}  {each['label']}") for each in view["tokens"]]
    report(options, view, table(rows))


def _remove(api: Api, options: Namespace) -> None:
    api.write("DELETE", path_of("users", options.user))
    say(f"Removed {options.user}.")


def _token(api: Api, options: Namespace) -> None:
    issued = api.write("POST", path_of("users", options.user, "tokens"), {"label": options.label})
    report(options, issued, issued["value"])
    notice(f"It is shown only now. To revoke it: offshift user revoke {options.user} {issued['token']}")


def _revoke(api: Api, options: Namespace) -> None:
    api.write("DELETE", path_of("users", options.user, "tokens", options.token))
    say("Revoked.")


def _link(method: str, done: str, api: Api, options: Namespace) -> None:
    api.write(method, path_of("users", options.user, "identities", options.platform, options.account))
    say(f"{done} {options.user} and the {options.platform} account {options.account}.")


def _author(view: Json) -> str:
    return f"{view['author']['name']} <{view['author']['email']}>"


def _roles(view: Json) -> str:
    return "admin" if view["admin"] else ", ".join(f"{role} of {name}" for name, role in view["projects"].items())
