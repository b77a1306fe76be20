"""Who is asking, and the changes to users, their tokens and their identities."""

import hashlib
import hmac
from collections import defaultdict
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_chassis.home import ADMIN_TOKEN_FILE, kept_secret
from offshift_contracts import access, people
from offshift_contracts.message import Done, Event
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Author
from offshift_projects import rights
from offshift_projects.directory import DirectoryLog
from offshift_projects.state import FIRST_ADMIN, Directory, User

TOKENS_PER_USER = 100


class People:
    def __init__(self, directory: DirectoryLog) -> None:
        self._directory = directory
        self._admin_digest = digest_of(kept_secret(ADMIN_TOKEN_FILE, people.new_token))

    def register(self, bus: Bus) -> None:
        bus.on(access.Authenticate, self._authenticate, senders={"gateway"})
        bus.on(access.Authorize, self._authorize)
        bus.on(people.Identify, self._identify)
        bus.on(people.ListUsers, self._list, senders={"gateway"})
        for change in _CHANGES:
            bus.on(change, self._change, senders={"gateway"})

    async def require(self, person: str, permission: access.Permission, project: str | None = None) -> None:
        await self._authorize(access.Authorize(person=person, action=permission, project=project), "projects")

    async def holder_of(self, digest: str) -> User | None:
        """Whose token has this digest."""
        if hmac.compare_digest(digest, self._admin_digest):
            return FIRST_ADMIN
        state = await self._directory.read()
        return state.users[state.tokens[digest].user] if digest in state.tokens else None

    async def _authenticate(self, request: access.Authenticate, sender: str) -> access.Person:
        if not (user := await self.holder_of(digest_of(request.token))):
            detail = "this token is not valid; `offshift token` prints the local one"
            raise Refusal("unauthorized", detail, HTTPStatus.UNAUTHORIZED)
        return _person(user)

    async def _authorize(self, request: access.Authorize, sender: str) -> access.Grant:
        via = request.via or sender if sender in rights.OWN_SERVICES else sender
        by_name = request.project is not None and request.project_id is None
        # Nothing in the log can change what the first admin may do.
        needs_log = request.person != people.ADMIN or via not in rights.OWN_SERVICES or by_name
        state = await self._directory.read() if needs_log else _EMPTY
        user = rights.asker(state, request.person, via)
        if by_name:
            rights.require_in(user, request.action, state.project_named(request.project or ""))
        elif request.project_id and not user.admin:
            rights.require_in(user, request.action, state.projects.get(request.project_id))
        elif not request.anywhere:
            rights.require(user, request.action)
        projects = None
        if request.anywhere and not user.admin:
            projects = tuple(
                key for key, each in state.projects.items() if request.action in rights.permissions(user, each)
            )
        return access.Grant(id=user.name, author=user.author, project_ids=projects)

    async def _identify(self, request: people.Identify, sender: str) -> access.Person:
        state = await self._directory.read()
        user = state.identities.get(sender, {}).get(request.account.lower())
        if user is None:
            command = f"offshift user link NAME {sender} {request.account}"
            detail = f"this account is not linked to a user of offshift; an admin can link it with `{command}`"
            raise Refusal("unknown_identity", detail, HTTPStatus.FORBIDDEN)
        return _person(state.users[user])

    async def _list(self, request: people.ListUsers, sender: str) -> people.UserList:
        state = await self._directory.read()
        asker = rights.asker(state, request.person)
        sees_all = "manage_people" in rights.permissions(asker, None)
        return people.UserList(users=tuple(view for view in _views(state) if sees_all or view.user == asker.name))

    async def _change(self, request: people.DirectoryChange, sender: str) -> Done:
        return await self._directory.change(request, lambda state, asker: _decide(state, asker, request))


_EMPTY = Directory()
_CHANGES = (
    *(people.AddUser, people.ChangeUser, people.RemoveUser),
    *(people.IssueToken, people.RevokeToken, people.LinkIdentity, people.UnlinkIdentity),
)


def _decide(state: Directory, asker: User, request: people.DirectoryChange) -> list[Event]:
    if isinstance(request, people.IssueToken | people.RevokeToken):
        rights.require_over_tokens(asker, request.user)
        return [_token_change(state, request)]
    rights.require(asker, "manage_people")
    match request:
        case people.AddUser():
            if request.user in state.users or request.user in state.removed_users:
                detail = (
                    f"there is or was a user {request.user}, and the logs name people for ever: choose another name"
                )
                raise Refusal("user_exists", detail, HTTPStatus.CONFLICT)
            author = request.author or Author(name=request.user, email=f"{request.user}@offshift.invalid")
            return [people.UserSet(user=request.user, author=author, admin=request.admin)]
        case people.ChangeUser(user=people.ADMIN) | people.RemoveUser(user=people.ADMIN):
            raise Refusal("first_admin", "the first admin stays as it is, so that nobody is ever locked out", 409)
        case people.ChangeUser():
            user = state.user(request.user)
            admin = user.admin if request.admin is None else request.admin
            return [people.UserSet(user=user.name, author=request.author or user.author, admin=admin)]
        case people.RemoveUser():
            return [people.UserRemoved(user=state.user(request.user).name)]
        case people.LinkIdentity() | people.UnlinkIdentity():
            return _identity_change(state, request)
    raise LookupError(request.message_type)


def _token_change(state: Directory, request: people.IssueToken | people.RevokeToken) -> Event:
    user = state.user(request.user).name
    digests = {token.id: digest for digest, token in state.tokens.items() if token.user == user}
    if isinstance(request, people.RevokeToken):
        if request.token not in digests:
            raise Refusal("token_not_found", f"{user} has no such token; `offshift user show {user}` lists them", 404)
        return people.TokenRevoked(digest=digests[request.token])
    if len(digests) >= TOKENS_PER_USER:
        raise Refusal("too_many_tokens", f"a user has at most {TOKENS_PER_USER} tokens: revoke one first", 409)
    return people.TokenIssued(user=user, token=request.token, label=request.label, digest=digest_of(request.value))


def _identity_change(state: Directory, request: people.LinkIdentity | people.UnlinkIdentity) -> list[Event]:
    user, platform, account = state.user(request.user).name, request.platform, request.account.lower()
    linked = state.identities.get(platform, {}).get(account)
    if isinstance(request, people.UnlinkIdentity):
        if linked != user:
            raise Refusal("identity_not_found", f"this {platform} account is not linked to {user}", 404)
        return [people.IdentityUnlinked(platform=platform, account=account)]
    if platform == "github" and not account.isdecimal():
        detail = (
            "a GitHub account is linked by its id, a number, since a login can pass to someone else;"
            " the bot tells whoever mentions it their id"
        )
        raise Refusal("invalid_request", detail)
    if linked not in (None, user):
        raise Refusal("identity_taken", f"this {platform} account is linked to {linked}: unlink it first", 409)
    return [] if linked else [people.IdentityLinked(user=user, platform=platform, account=account)]


def _views(state: Directory) -> list[people.UserView]:
    roles: dict[str, dict[str, people.Role]] = defaultdict(dict)
    identities, tokens = defaultdict(list), defaultdict(list)
    for project in state.projects.values():
        for user, role in project.members.items():
            roles[user][project.name] = role
    for platform, accounts in state.identities.items():
        for account, user in accounts.items():
            identities[user].append(people.Identity(platform=platform, account=account))
    for token in state.tokens.values():
        tokens[token.user].append(people.TokenInfo(token=token.id, label=token.label, issued_at=token.issued_at))
    return [
        people.UserView(
            user=name,
            author=user.author,
            admin=user.admin,
            projects=roles[name],
            identities=tuple(identities[name]),
            tokens=tuple(tokens[name]),
        )
        for name, user in sorted(state.users.items())
    ]


def _person(user: User) -> access.Person:
    return access.Person(id=user.name, author=user.author)


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
