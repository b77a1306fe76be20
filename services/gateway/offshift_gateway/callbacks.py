"""Telling a caller how its prompt ended: stored first, then posted under one id until the receiver takes it."""

import asyncio
import hmac
from base64 import b64decode, b64encode
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from cryptography.exceptions import InvalidTag
from pydantic import BaseModel

from offshift_chassis.addresses import AddressRefused, HostNotFound
from offshift_chassis.consumer import consume
from offshift_chassis.database import Database
from offshift_chassis.jobs import Job, Jobs, TryAgain
from offshift_chassis.sealing import Seal
from offshift_chassis.service import Service
from offshift_contracts.envelope import Record
from offshift_contracts.events import PromptSettled
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Changes, Outcome
from offshift_gateway import webhooks

MINUTE, HOUR = 60, 3600
RETRY_SECONDS = (1, 2, 5, 15, 30, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 2 * HOUR, 5 * HOUR, *[10 * HOUR] * 7)
# A request waits no longer than this for a name server. The address is checked again at each delivery.
CHECK_SECONDS = 1


class Settlement(BaseModel):
    session: str
    prompt: str
    outcome: Outcome
    answer: str
    error: str | None
    error_code: str | None
    branch: str | None
    pull_request: str | None
    changes: Changes
    position: int


class CallbackBody(BaseModel):
    type: str = "prompt.settled"
    timestamp: datetime
    data: Settlement


class Note(BaseModel):
    """What a prompt's `reply_to` holds. Its URL is sealed: the log is readable, and a URL may hold a token."""

    person: str
    receiver: str
    sealed_url: str


class Delivery(BaseModel):
    note: Note
    body: CallbackBody


class Callbacks:
    def __init__(self, service: Service, database: Database, key: str, listed_hosts: Collection[str]) -> None:
        self._service, self._key, self._listed_hosts = service, key.encode(), listed_hosts
        self._seal = Seal(self._derive("urls").hex())
        self._jobs = Jobs(database, "callbacks", self._deliver, RETRY_SECONDS)

    async def start(self) -> None:
        await self._jobs.start(self._service.tasks)
        await consume(self._service.bus, PromptSettled, self._store)

    def signing_secret(self, person: str) -> str:
        """Each person has their own, so that none can forge a call to another's receiver."""
        return f"whsec_{b64encode(self._derive(f'signing/{person}')).decode()}"

    async def note(self, callback_url: str, person: str, prompt: str) -> str:
        try:
            url = webhooks.parse_url(callback_url)
            with suppress(HostNotFound, TimeoutError):
                await asyncio.wait_for(webhooks.allowed_addresses(url, self._listed_hosts), CHECK_SECONDS)
        except ValueError:
            detail = "callback_url: give an http:// or https:// URL, with spaces and non-ASCII text percent-encoded"
            raise Refusal("invalid_request", detail) from None
        except AddressRefused as error:
            detail = f"callback_url: {error.reason}, which is allowed only if OFFSHIFT_CALLBACK_HOSTS lists it"
            raise Refusal("callback_not_allowed", detail) from None
        receiver = self._derive(f"receiver/{url.raw_host}:{url.port}").hex()[:16]
        sealed_url = b64encode(self._seal.close(callback_url.encode(), prompt)).decode()
        return Note(person=person, receiver=receiver, sealed_url=sealed_url).model_dump_json()

    async def _store(self, event: PromptSettled, record: Record) -> None:
        if event.caller != self._service.name or not event.reply_to:
            return
        settlement = Settlement(
            session=record.subject,
            error=event.failure.message if event.failure else None,
            error_code=event.failure.code if event.failure else None,
            position=record.position,
            **event.model_dump(include={"prompt", "outcome", "answer", "branch", "pull_request", "changes"}),
        )
        note = Note.model_validate_json(event.reply_to)
        delivery = Delivery(note=note, body=CallbackBody(timestamp=record.time, data=settlement))
        await self._jobs.add(f"msg_{record.subject}_{event.prompt}", delivery.model_dump_json().encode(), note.receiver)

    async def _deliver(self, job: Job) -> None:
        delivery = Delivery.model_validate_json(job.payload)
        note, body = delivery.note, delivery.body
        try:
            url = webhooks.parse_url(self._seal.open(b64decode(note.sealed_url), body.data.prompt).decode())
        except InvalidTag:
            raise TryAgain("this gateway's OFFSHIFT_CALLBACK_KEY is not the one that took the prompt") from None
        secret = self.signing_secret(note.person)
        await webhooks.post(url, self._listed_hosts, secret, job.id, body.model_dump_json().encode())

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self._key, purpose.encode(), "sha256")
