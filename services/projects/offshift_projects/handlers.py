"""The answers to the requests about keys, secret answers and views."""

from dataclasses import dataclass
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_contracts import access
from offshift_contracts.commands import RebuildViews
from offshift_contracts.envelope import Record
from offshift_contracts.events import PromptSettled
from offshift_contracts.message import Done
from offshift_contracts.problems import Refusal
from offshift_projects.boots.assistant import Assistant
from offshift_projects.directory import DirectoryLog
from offshift_projects.held import HeldAnswers
from offshift_projects.keys import Keys
from offshift_projects.ledger import Ledger
from offshift_projects.models import PROVIDERS, Models
from offshift_projects.people import People
from offshift_projects.vault import Vault


@dataclass
class Handlers:
    people: People
    vault: Vault
    keys: Keys
    models: Models
    held: HeldAnswers
    assistant: Assistant
    directory: DirectoryLog
    ledger: Ledger

    def register(self, bus: Bus) -> None:
        bus.on(RebuildViews, self._rebuild_views, senders={"gateway"})
        bus.on(access.RotateMasterKey, self._rotate_master_key, senders={"gateway"})
        bus.on(access.SetKey, self._set_key, senders={"gateway"})
        bus.on(access.RemoveKey, self._remove_key, senders={"gateway"})
        bus.on(access.ListKeys, self._list_keys, senders={"gateway"})
        bus.on(access.HoldSecrets, self._hold_secrets, senders={"gateway"})
        bus.on(access.GetGitCredential, self._get_git_credential, senders={"sandboxes", "publisher"})
        bus.on(access.GetSessionKeys, self._get_session_keys, senders={"sandboxes", "publisher"})
        bus.on(access.GetHeldSecrets, self._get_held_secrets, senders={"sandboxes", "publisher"})

    async def _rebuild_views(self, request: RebuildViews, sender: str) -> Done:
        await self.people.require(request.person, "operate")
        await self.directory.forget()
        await self.ledger.rebuild()
        return Done()

    async def _rotate_master_key(self, request: access.RotateMasterKey, sender: str) -> Done:
        await self.people.require(request.person, "manage_credentials")
        await self.vault.rotate()
        return Done()

    async def _set_key(self, request: access.SetKey, sender: str) -> Done:
        await self.people.require(request.person, "manage_credentials")
        await self.keys.set(request.person, request.name, request.host, request.value)
        return Done()

    async def _remove_key(self, request: access.RemoveKey, sender: str) -> Done:
        await self.people.require(request.person, "manage_credentials")
        await self.keys.remove(request.person, request.name, request.host)
        return Done()

    async def _list_keys(self, request: access.ListKeys, sender: str) -> access.KeyList:
        await self.people.require(request.person, "manage_credentials")
        ring = await self.keys.ring()
        keys = [access.KeyInfo(name=key.name, host=key.host, set_at=key.set_at) for key in ring.keys]
        keys += [
            access.KeyInfo(name=provider, host=None, set_at=None)
            for provider in PROVIDERS
            if self.models.keys_in_settings[provider] and not ring.find(provider)
        ]
        return access.KeyList(keys=tuple(sorted(keys, key=lambda key: (key.name, key.host or ""))))

    async def _get_git_credential(self, request: access.GetGitCredential, sender: str) -> access.GitCredential:
        return await self.keys.git_credential(request.repository)

    async def _get_session_keys(self, request: access.GetSessionKeys, sender: str) -> access.SessionKeys:
        if request.provider and sender != "sandboxes":
            raise Refusal("forbidden", f"the {sender} service may not have a model key", HTTPStatus.FORBIDDEN)
        model = await self.models.access(request.provider) if request.provider else None
        return access.SessionKeys(seal=self.vault.session_key(request.session), model=model)

    async def _hold_secrets(self, request: access.HoldSecrets, sender: str) -> Done:
        await self.people.require(request.person, "answer_input_request", request.project)
        await self.assistant.keep_secrets(request)
        await self.held.hold(request)
        return Done()

    async def _get_held_secrets(self, request: access.GetHeldSecrets, sender: str) -> access.HeldSecrets:
        return access.HeldSecrets(values=await self.held.values(request))

    async def prompt_settled(self, event: PromptSettled, record: Record) -> None:
        await self.held.forget(record.subject, event.prompt)
