"""What a bot remembers: each thread's session, the prompts it sent, and how it took each delivery."""

from typing import NamedTuple

from offshift_chassis.bots.platform import Opening, Said
from offshift_chassis.database import Database
from offshift_contracts.message import Data, Model

_SCHEMA = """
CREATE TABLE threads (id text PRIMARY KEY, state bytea NOT NULL);
CREATE TABLE prompts (
    id text PRIMARY KEY, session text NOT NULL, asked bytea NOT NULL, is_open bool NOT NULL DEFAULT true, progress text
);
CREATE INDEX ON prompts (session) WHERE is_open;
CREATE TABLE readings (delivery text PRIMARY KEY, pause int NOT NULL, question text NOT NULL)
"""
_VERDICTS = """
ALTER TABLE prompts ADD delivery text, ADD is_accepted bool NOT NULL DEFAULT false;
CREATE INDEX ON prompts (delivery);
CREATE TABLE refusals (delivery text PRIMARY KEY, reply text NOT NULL, reason bytea NOT NULL)
"""
# A thread's latest question for a secret. `warned` has, for each person, the delivery that was held back after it.
_SECRET_QUESTIONS = """
CREATE TABLE secret_questions (
    thread text PRIMARY KEY, session text NOT NULL, prompt text NOT NULL,
    was_declined bool NOT NULL DEFAULT false, warned jsonb NOT NULL DEFAULT '{}'
);
CREATE INDEX ON secret_questions (session)
"""
# What is known of a delivery goes once its job has. A thread keeps its session for ever.
_PRUNE = """
WITH kept AS (SELECT id FROM jobs WHERE queue = 'deliveries'),
old_readings AS (DELETE FROM readings WHERE NOT EXISTS (SELECT FROM kept WHERE kept.id = delivery)),
old_refusals AS (DELETE FROM refusals WHERE NOT EXISTS (SELECT FROM kept WHERE kept.id = delivery)),
old_prompts AS (
    DELETE FROM prompts WHERE NOT (is_open AND is_accepted) AND NOT EXISTS (SELECT FROM kept WHERE kept.id = delivery)
    RETURNING id
)
DELETE FROM secret_questions WHERE prompt IN (SELECT id FROM old_prompts)
"""


class Held(Model):
    """A first request that waits for its project."""

    key: str
    person: str
    said: Said
    opening: Opening


class Thread(Model):
    session: str | None = None
    started_by: str | None = None
    """The key of the delivery that started the session."""
    held: Held | None = None


class Place(Model):
    """Where to reply. A prompt's `reply_to` holds it."""

    thread: str
    address: Data


class Asked(Place):
    session: str
    prompt: str
    person: str


class Sent(NamedTuple):
    asked: Asked
    is_accepted: bool


class SecretQuestion(NamedTuple):
    prompt: str
    was_declined: bool


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def start(self) -> None:
        await self._database.migrate("bot", [_SCHEMA, _VERDICTS, _SECRET_QUESTIONS])

    async def prune(self) -> None:
        await self._database.rows(_PRUNE)

    async def thread(self, thread: str) -> Thread | None:
        rows = await self._database.rows("SELECT state FROM threads WHERE id = %s", [thread])
        return Thread.model_validate_json(rows[0]["state"]) if rows else None

    async def keep_thread(self, thread: str, state: Thread) -> None:
        await self._database.rows(
            "INSERT INTO threads VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET state = excluded.state",
            [thread, state.model_dump_json().encode()],
        )

    async def open_prompt(self, asked: Asked, delivery: str) -> None:
        await self._database.rows(
            "INSERT INTO prompts (id, session, asked, delivery) VALUES (%s, %s, %s, %s)"
            " ON CONFLICT (id) DO UPDATE SET delivery = excluded.delivery",
            [asked.prompt, asked.session, asked.model_dump_json().encode(), delivery],
        )

    async def accept_prompt(self, prompt: str) -> None:
        await self._database.rows("UPDATE prompts SET is_accepted = true WHERE id = %s", [prompt])

    async def sent_for(self, delivery: str) -> Sent | None:
        rows = await self._database.rows("SELECT asked, is_accepted FROM prompts WHERE delivery = %s", [delivery])
        return Sent(Asked.model_validate_json(rows[0]["asked"]), rows[0]["is_accepted"]) if rows else None

    async def keep_refusal(self, delivery: str, reply: str, reason: str) -> None:
        await self._database.rows(
            "INSERT INTO refusals VALUES (%s, %s, %s) ON CONFLICT DO NOTHING", [delivery, reply, reason.encode()]
        )

    async def refusal_of(self, delivery: str) -> tuple[str, str] | None:
        """The key of its reply, and its reason."""
        rows = await self._database.rows("SELECT reply, reason FROM refusals WHERE delivery = %s", [delivery])
        return (rows[0]["reply"], rows[0]["reason"].decode()) if rows else None

    async def unanswered(self, prompt: str) -> Asked | None:
        rows = await self._database.rows("SELECT asked FROM prompts WHERE id = %s AND is_open", [prompt])
        return Asked.model_validate_json(rows[0]["asked"]) if rows else None

    async def unanswered_of(self, session: str) -> list[Asked]:
        rows = await self._database.rows("SELECT asked FROM prompts WHERE session = %s AND is_open", [session])
        return [Asked.model_validate_json(row["asked"]) for row in rows]

    async def owes_answer(self, place: Asked) -> bool:
        """Whether a prompt that was accepted in this thread is still to be answered."""
        rows = await self._database.rows(
            "SELECT asked FROM prompts WHERE session = %s AND is_open AND is_accepted", [place.session]
        )
        return any(Asked.model_validate_json(row["asked"]).thread == place.thread for row in rows)

    async def close_prompt(self, prompt: str) -> None:
        await self._database.rows("UPDATE prompts SET is_open = false WHERE id = %s", [prompt])

    async def progress_message(self, prompt: str) -> str | None:
        rows = await self._database.rows("SELECT progress FROM prompts WHERE id = %s", [prompt])
        return rows[0]["progress"] if rows else None

    async def keep_progress_message(self, prompt: str, message: str | None) -> None:
        await self._database.rows("UPDATE prompts SET progress = %s WHERE id = %s", [message, prompt])

    async def first_reading(self, delivery: str, pause: int, question: str) -> tuple[int, str]:
        """The question that this delivery was first taken to answer, so that a repeat is not taken for more."""
        [row] = await self._database.rows(
            "INSERT INTO readings VALUES (%s, %s, %s) ON CONFLICT (delivery) DO UPDATE SET pause = readings.pause"
            " RETURNING pause, question",
            [delivery, pause, question],
        )
        return row["pause"], row["question"]

    async def keep_secret_question(self, asked: Asked) -> None:
        await self._database.rows(
            "INSERT INTO secret_questions VALUES (%s, %s, %s) ON CONFLICT (thread) DO UPDATE"
            " SET session = excluded.session, prompt = excluded.prompt, warned = excluded.warned",
            [asked.thread, asked.session, asked.prompt],
        )

    async def note_decline(self, session: str) -> None:
        await self._database.rows("UPDATE secret_questions SET was_declined = true WHERE session = %s", [session])

    async def secret_question(self, thread: str) -> SecretQuestion | None:
        rows = await self._database.rows(
            "SELECT prompt, was_declined FROM secret_questions WHERE thread = %s", [thread]
        )
        return SecretQuestion(**rows[0]) if rows else None

    async def warn_once(self, thread: str, person: str, delivery: str) -> bool:
        """Whether this is the one delivery for which this person is warned since the thread's secret question."""
        rows = await self._database.rows(
            "UPDATE secret_questions SET warned = jsonb_build_object(%(person)s::text, %(delivery)s::text) || warned"
            " WHERE thread = %(thread)s RETURNING warned ->> %(person)s::text AS delivery",
            {"thread": thread, "person": person, "delivery": delivery},
        )
        return bool(rows and rows[0]["delivery"] == delivery)
