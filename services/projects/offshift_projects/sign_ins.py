"""One-time links, and who is signed in to the web app. A sign-in ends with the token or account that it rests on."""

from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_chassis.database import Database
from offshift_contracts import sign_in
from offshift_contracts.message import Done
from offshift_contracts.problems import Refusal
from offshift_projects.directory import DirectoryLog
from offshift_projects.people import People, digest_of

_TABLE = """
CREATE TABLE sign_ins (
    code text UNIQUE, cookie text UNIQUE, person text NOT NULL, token text, account text, ends_at timestamptz NOT NULL
);
CREATE INDEX ON sign_ins (ends_at)
"""
_ADD = """
WITH swept AS (DELETE FROM sign_ins WHERE ends_at < now())
INSERT INTO sign_ins VALUES (%s, %s, %s, %s, %s, now() + make_interval(secs => %s)) ON CONFLICT DO NOTHING
"""
_USE_LINK = """
UPDATE sign_ins SET cookie = %(cookie)s, ends_at = now() + make_interval(secs => %(seconds)s)
WHERE code = %(code)s AND ends_at > now() AND (cookie IS NULL OR cookie = %(cookie)s) RETURNING person
"""


class SignIns:
    def __init__(self, database: Database, directory: DirectoryLog, people: People) -> None:
        self._database, self._directory, self._people = database, directory, people

    async def start(self, bus: Bus) -> None:
        await self._database.migrate("sign_ins", [_TABLE])
        bus.on(sign_in.IssueSignInLink, self._issue_link, senders={"gateway"})
        bus.on(sign_in.SignInByLink, self._by_link, senders={"gateway"})
        bus.on(sign_in.SignInByAccount, self._by_account, senders={"gateway"})
        bus.on(sign_in.GetVisitor, self._visitor, senders={"gateway"})
        bus.on(sign_in.SignOut, self._sign_out, senders={"gateway"})

    async def _issue_link(self, request: sign_in.IssueSignInLink, sender: str) -> Done:
        token = digest_of(request.token)
        if not (user := await self._people.holder_of(token)):
            raise Refusal("unauthorized", "this token is not valid", HTTPStatus.UNAUTHORIZED)
        await self._database.rows(_ADD, [digest_of(request.code), None, user.name, token, None, sign_in.LINK_SECONDS])
        return Done()

    async def _by_link(self, request: sign_in.SignInByLink, sender: str) -> Done:
        digests = {"code": digest_of(request.code), "cookie": digest_of(request.cookie)}
        if not await self._database.rows(_USE_LINK, digests | {"seconds": sign_in.SIGN_IN_SECONDS}):
            detail = "this link has been used or has expired; `offshift open` prints a new one"
            raise Refusal("link_spent", detail, HTTPStatus.FORBIDDEN)
        return Done()

    async def _by_account(self, request: sign_in.SignInByAccount, sender: str) -> Done:
        for account in request.accounts:
            if person := await self._linked_to(account):
                row = [None, digest_of(request.cookie), person, None, account, sign_in.SIGN_IN_SECONDS]
                await self._database.rows(_ADD, row)
                return Done()
        command = f"offshift user link NAME {sign_in.OIDC_PLATFORM} {request.accounts[-1]}"
        detail = f"your account is not linked to a user of offshift; an admin can link it with `{command}`"
        raise Refusal("unknown_identity", detail, HTTPStatus.FORBIDDEN)

    async def _visitor(self, request: sign_in.GetVisitor, sender: str) -> sign_in.Visitor:
        found = "SELECT person, token, account FROM sign_ins WHERE cookie = %s AND ends_at > now()"
        for row in await self._database.rows(found, [digest_of(request.cookie)]):
            if row["token"]:
                user = await self._people.holder_of(row["token"])
            else:
                user = (await self._directory.read()).users.get(await self._linked_to(row["account"]))
            if user and user.name == row["person"]:
                return sign_in.Visitor(id=user.name, author=user.author, admin=user.admin)
        raise Refusal("signed_out", "you are signed out; sign in again", HTTPStatus.UNAUTHORIZED)

    async def _sign_out(self, request: sign_in.SignOut, sender: str) -> Done:
        await self._database.rows("DELETE FROM sign_ins WHERE cookie = %s", [digest_of(request.cookie)])
        return Done()

    async def _linked_to(self, account: str) -> str:
        return (await self._directory.read()).identities.get(sign_in.OIDC_PLATFORM, {}).get(account.lower(), "")
