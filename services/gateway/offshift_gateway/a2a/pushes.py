"""Push notifications: who is to hear of a task, and one stored job each time that it pauses or ends."""

from pydantic import BaseModel, Field

from offshift_chassis.bus import Bus
from offshift_chassis.database import Database
from offshift_chassis.jobs import GiveUp, Job, Jobs
from offshift_contracts.commands import GetSession
from offshift_contracts.ids import derived_id
from offshift_contracts.problems import Refusal, Unavailable
from offshift_gateway.receivers import Receivers

JOB_PREFIX = "push_"
CONFIGS_PER_TASK = 10

# `id` is a digest of the caller's, which may be any text.
_SCHEMA = """
CREATE TABLE push_configs (
    session text, prompt text, person text, id text, receiver text NOT NULL, sealed text NOT NULL,
    PRIMARY KEY (session, prompt, person, id)
)
"""
_ENDS = """
ALTER TABLE push_configs ADD ended_at timestamptz;
CREATE INDEX ON push_configs (ended_at) WHERE ended_at IS NOT NULL
"""
# A week outlasts a notification's last retry.
_NOTE_NEWS = """
WITH swept AS (
    DELETE FROM push_configs
    WHERE ended_at < now() - interval '7 days' AND (session, prompt) <> (%(session)s, %(prompt)s)
)
UPDATE push_configs SET ended_at = CASE WHEN %(has_ended)s THEN now() ELSE ended_at END
WHERE session = %(session)s AND prompt = %(prompt)s RETURNING session, prompt, person, id, receiver
"""
_OWN = "session = %(session)s AND prompt = %(prompt)s AND person = %(person)s"
_SET = f"""
INSERT INTO push_configs SELECT %(session)s, %(prompt)s, %(person)s, %(id)s, %(receiver)s, %(sealed)s
WHERE (SELECT count(*) FROM push_configs WHERE {_OWN} AND id <> %(id)s) < %(limit)s
ON CONFLICT (session, prompt, person, id) DO UPDATE SET receiver = excluded.receiver, sealed = excluded.sealed
RETURNING id
"""
HEADER_TEXT = r"^[\x20-\x7e]*$"


class Listener(BaseModel):
    """One person's interest in one task. Nobody else sees their configurations."""

    session: str
    prompt: str
    person: str


class PushConfig(BaseModel, hide_input_in_errors=True):
    id: str = Field(max_length=255, pattern=HEADER_TEXT)
    url: str = Field(max_length=4096, pattern=HEADER_TEXT, repr=False)
    token: str = Field(max_length=4096, pattern=HEADER_TEXT, repr=False)
    scheme: str = Field(max_length=64, pattern=HEADER_TEXT)
    credentials: str = Field(max_length=8192, pattern=HEADER_TEXT, repr=False)
    is_v03: bool
    server_url: str

    @property
    def headers(self) -> dict[str, str]:
        authorization = f"{self.scheme} {self.credentials}" if self.scheme and self.credentials else ""
        headers = {"x-a2a-notification-token": self.token, "authorization": authorization}
        return {name: value for name, value in headers.items() if value}


class Push(BaseModel):
    listener: Listener
    config: str
    pause: int | None


class Pushes:
    def __init__(self, bus: Bus, database: Database, receivers: Receivers, jobs: Jobs) -> None:
        self._bus, self._database, self._receivers, self._jobs = bus, database, receivers, jobs

    async def start(self) -> None:
        await self._database.migrate("push_configs", [_SCHEMA, _ENDS])

    async def admit(self, config: PushConfig) -> str:
        return await self._receivers.admit(config.url, "the push notification's url")

    async def set(self, listener: Listener, config: PushConfig, receiver: str) -> None:
        sealed = self._receivers.seal(config.model_dump_json(), listener.prompt)
        row = {"id": derived_id(config.id), "receiver": receiver, "sealed": sealed, "limit": CONFIGS_PER_TASK}
        if not await self._database.rows(_SET, dict(listener) | row):
            raise Refusal("too_many_push_configs", f"a task takes {CONFIGS_PER_TASK} push configurations from a caller")
        # The task may have paused or ended before the row was there.
        view = await self._bus.ask(GetSession(person=listener.person, session=listener.session))
        stage = next(prompt.stage for prompt in view.prompts if prompt.prompt == listener.prompt)
        if stage in ("waiting", "settled"):
            pause = view.pause.pause if view.pause and stage == "waiting" else None
            await self.announce(listener.session, listener.prompt, pause)

    async def configs(self, listener: Listener) -> dict[str, PushConfig]:
        rows = await self._database.rows(f"SELECT sealed FROM push_configs WHERE {_OWN} ORDER BY id", dict(listener))
        configs = (
            PushConfig.model_validate_json(self._receivers.unseal(row["sealed"], listener.prompt)) for row in rows
        )
        return {config.id: config for config in configs}

    async def delete(self, listener: Listener, config: str) -> None:
        await self._database.rows(
            f"DELETE FROM push_configs WHERE {_OWN} AND id = %(id)s", dict(listener) | {"id": derived_id(config)}
        )

    async def announce(self, session: str, prompt: str, pause: int | None) -> None:
        """Of this pause, or with None of the end. Announcing it again adds nothing."""
        rows = await self._database.rows(_NOTE_NEWS, {"session": session, "prompt": prompt, "has_ended": pause is None})
        for row in rows:
            push = Push(listener=Listener.model_validate(row), config=row["id"], pause=pause).model_dump_json()
            await self._jobs.add(
                JOB_PREFIX + derived_id(push, row["receiver"]), push.encode(), row["receiver"], session=session
            )

    async def deliver(self, job: Job) -> None:
        """The task is read with its listener's rights of now."""
        from offshift_gateway.a2a.tasks import Tasks, push_body

        push = Push.model_validate_json(job.payload)
        listener = push.listener
        configs = {derived_id(name): config for name, config in (await self.configs(listener)).items()}
        if not (config := configs.get(push.config)):
            return
        tasks = Tasks(self._bus, listener.person, config.server_url)
        try:
            progress = await tasks.find(listener.session, listener.prompt)
        except Unavailable:
            raise
        except Refusal as refusal:
            raise GiveUp(refusal.detail) from None
        if push.pause in (None, progress.pause):
            body = push_body(await tasks.whole(progress), is_v03=config.is_v03)
            try:
                await self._receivers.post(config.url, listener.person, job.id, body, config.headers)
            except GiveUp:
                # A 410 asks for no more calls of any kind.
                await self.delete(listener, config.id)
                raise
