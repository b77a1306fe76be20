"""Each project's test account and saved sign-in, as one encrypted value."""

from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_chassis.consumer import consume
from offshift_chassis.database import Cursor, Database
from offshift_chassis.needles import SAFE_LENGTH
from offshift_contracts import accounts
from offshift_contracts.access import OptionalSecret
from offshift_contracts.accounts import AccountView, BrowserAccess, SignInForm, StorageState
from offshift_contracts.envelope import Record
from offshift_contracts.ids import new_id
from offshift_contracts.message import Done, Model
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ProjectDeleted, Scrubbed, ScrubTexts
from offshift_projects.admission import has_secrets
from offshift_projects.projects import Projects
from offshift_projects.values import Values
from offshift_projects.vault import Vault

_SCHEMA = "CREATE TABLE test_accounts (project_id text PRIMARY KEY, label text NOT NULL, sealed bytea NOT NULL)"
_SELECT = "SELECT sealed FROM test_accounts WHERE project_id = %s"


class Account(Model):
    revision: str = ""
    form: SignInForm | None = None
    password: OptionalSecret = None
    state: StorageState | None = None
    state_saved_at: datetime | None = None

    def with_state(self, state: StorageState) -> "Account":
        if (size := len(state.model_dump_json().encode())) > accounts.STATE_BYTES:
            detail = f"this sign-in has {size:,} bytes, and the limit is {accounts.STATE_BYTES:,}"
            raise Refusal("secrets_too_large", detail)
        return self.but(state=state, state_saved_at=datetime.now(UTC))

    def view(self) -> AccountView:
        return AccountView(form=self.form, state_saved_at=self.state_saved_at)


class Accounts:
    def __init__(self, database: Database, vault: Vault, projects: Projects, values: Values) -> None:
        self._database, self._vault, self._projects, self._values = database, vault, projects, values

    async def start(self, bus: Bus) -> None:
        await self._database.migrate("accounts", [_SCHEMA])
        bus.on(accounts.GetAccount, self._get, senders={"gateway"})
        bus.on(accounts.SetAccount, self._set, senders={"gateway"})
        bus.on(accounts.SetStorageState, self._set_state, senders={"gateway"})
        bus.on(accounts.RemoveAccount, self._remove, senders={"gateway"})
        bus.on(accounts.GetBrowserAccess, self._access, senders={"browser"})
        bus.on(accounts.KeepSignIn, self._keep, senders={"browser"})
        bus.on(ScrubTexts, self._scrub, senders={"evaluations", "sessions"})
        await consume(bus, ProjectDeleted, self._project_deleted, sender=bus.name, part="accounts", at_once=2)

    async def _get(self, request: accounts.GetAccount, sender: str) -> AccountView:
        project = await self._projects.require(request.person, "read_project", request.project)
        return (await self._read(project.id)).view()

    async def _set(self, request: accounts.SetAccount, sender: str) -> AccountView:
        def change(old: Account) -> Account:
            if len(request.password.strip()) < SAFE_LENGTH:
                detail = f"a password under {SAFE_LENGTH} characters cannot be masked: give the account a longer one"
                raise Refusal("password_too_short", f"{detail}, or take over the browser, sign in and save that")
            return Account(revision=new_id(), form=request.form, password=request.password)

        return await self._change_for(request.person, request.project, change)

    async def _set_state(self, request: accounts.SetStorageState, sender: str) -> AccountView:
        def change(old: Account) -> Account:
            return old.with_state(request.state).but(revision=new_id())

        return await self._change_for(request.person, request.project, change)

    async def _remove(self, request: accounts.RemoveAccount, sender: str) -> AccountView:
        return await self._change_for(request.person, request.project, lambda old: Account(revision=new_id()))

    async def _access(self, request: accounts.GetBrowserAccess, sender: str) -> BrowserAccess:
        project = await self._projects.find(request.spec.project_id or "")
        if not project:
            raise Refusal("project_not_found", "the session's project was deleted", HTTPStatus.NOT_FOUND)
        # The app is sent the password, so only code that may have the project's secrets gets the account.
        if not has_secrets(request.spec, project):
            return BrowserAccess(withheld=True)
        account, secrets = await self._read(project.id), await self._values.secrets_of(project)
        return BrowserAccess(
            form=account.form,
            password=account.password,
            state=account.state,
            revision=account.revision,
            masks=tuple(secrets.values()),
        )

    async def _scrub(self, request: ScrubTexts, sender: str) -> Scrubbed:
        if not (project := await self._projects.find(request.project_id)):
            return Scrubbed(texts=request.texts)
        password = (await self._read(project.id)).password
        return Scrubbed(texts=await self._values.scrubbed(project, request.texts, password))

    async def _keep(self, request: accounts.KeepSignIn, sender: str) -> Done:
        await self._change(
            request.project_id, lambda old: old.with_state(request.state) if old.revision == request.revision else old
        )
        return Done()

    async def _project_deleted(self, event: ProjectDeleted, record: Record) -> None:
        await self._erase(event.project_id)

    async def _change_for(self, person: str, name: str, change: Callable[[Account], Account]) -> AccountView:
        project = await self._projects.require(person, "manage_project_secrets", name)
        return (await self._change(project.id, change)).view()

    async def _change(self, project_id: str, change: Callable[[Account], Account]) -> Account:
        def replace(cursor: Cursor) -> Account:
            seal, label = self._vault.seal_for(cursor), _label(project_id)
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [label])
            row = cursor.execute(_SELECT, [project_id]).fetchone()
            account = change(self._opened(project_id, row["sealed"]) if row else Account())
            cursor.execute(
                "INSERT INTO test_accounts VALUES (%s, %s, %s)"
                " ON CONFLICT (project_id) DO UPDATE SET sealed = excluded.sealed",
                [project_id, label, seal.close(account.model_dump_json().encode(), label)],
            )
            return account

        account = await self._database.transact(replace)
        # Its deletion may have been handled just before this write.
        if not await self._projects.find(project_id):
            await self._erase(project_id)
        return account

    async def _read(self, project_id: str) -> Account:
        rows = await self._database.rows(_SELECT, [project_id])
        return self._opened(project_id, rows[0]["sealed"]) if rows else Account()

    def _opened(self, project_id: str, sealed: bytes) -> Account:
        return Account.model_validate_json(self._vault.unseal(sealed, _label(project_id)))

    async def _erase(self, project_id: str) -> None:
        await self._database.rows("DELETE FROM test_accounts WHERE project_id = %s", [project_id])


def _label(project_id: str) -> str:
    return f"account/{project_id}"
