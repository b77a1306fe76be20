"""Telling a caller how its prompt ended: stored first, then posted under one id until the receiver takes it."""

from collections.abc import Collection
from datetime import datetime

from pydantic import BaseModel

from offshift_chassis.consumer import consume
from offshift_chassis.database import Database
from offshift_chassis.jobs import Job, Jobs
from offshift_chassis.service import Service
from offshift_contracts.envelope import Record
from offshift_contracts.events import InputRequested, PromptSettled
from offshift_contracts.values import Changes, Outcome
from offshift_gateway.a2a.pushes import JOB_PREFIX, Pushes
from offshift_gateway.receivers import Receivers

MINUTE, HOUR = 60, 3600
RETRY_SECONDS = (1, 2, 5, 15, 30, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 2 * HOUR, 5 * HOUR, *[10 * HOUR] * 7)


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
        self._service, self._receivers = service, Receivers(key, listed_hosts)
        self._jobs = Jobs(database, "callbacks", self._deliver, RETRY_SECONDS)
        self.signing_secret = self._receivers.signing_secret
        self.pushes = Pushes(service.bus, database, self._receivers, self._jobs)

    async def start(self) -> None:
        await self.pushes.start()
        await self._jobs.start(self._service.tasks, self._service.bus)
        await consume(self._service.bus, PromptSettled, self._settled)
        await consume(self._service.bus, InputRequested, self._paused)

    async def note(self, callback_url: str, person: str, prompt: str) -> str:
        receiver = await self._receivers.admit(callback_url, "callback_url")
        sealed_url = self._receivers.seal(callback_url, prompt)
        return Note(person=person, receiver=receiver, sealed_url=sealed_url).model_dump_json()

    async def _paused(self, event: InputRequested, record: Record) -> None:
        await self.pushes.announce(record.subject, event.prompt, event.pause)

    async def _settled(self, event: PromptSettled, record: Record) -> None:
        if event.caller == self._service.name and event.reply_to:
            await self._store(event, record)
        await self.pushes.announce(record.subject, event.prompt, None)

    async def _store(self, event: PromptSettled, record: Record) -> None:
        settlement = Settlement(
            session=record.subject,
            error=event.failure.message if event.failure else None,
            error_code=event.failure.code if event.failure else None,
            position=record.position,
            **event.model_dump(include={"prompt", "outcome", "answer", "branch", "pull_request", "changes"}),
        )
        note = Note.model_validate_json(event.reply_to)
        delivery = Delivery(note=note, body=CallbackBody(timestamp=record.time, data=settlement))
        job = f"msg_{record.subject}_{event.prompt}"
        await self._jobs.add(job, delivery.model_dump_json().encode(), note.receiver, session=record.subject)

    async def _deliver(self, job: Job) -> None:
        if job.id.startswith(JOB_PREFIX):
            return await self.pushes.deliver(job)
        delivery = Delivery.model_validate_json(job.payload)
        note, body = delivery.note, delivery.body
        url = self._receivers.unseal(note.sealed_url, body.data.prompt)
        return await self._receivers.post(url, note.person, job.id, body.model_dump_json().encode(), {})
