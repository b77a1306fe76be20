"""A bot for a shared folder. `ACCOUNT/PROJECT/NAME.ask` is a request, and its answer appears as `NAME.answer`."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

import nats

from offshift_contracts import commands, envelope, ids, message, people, problems, subjects

BOT, FOLDER = "folder", Path(sys.argv[1])


async def ask(bus, request):
    """Every request may be repeated, so it is, until it is granted or refused for good."""
    while True:
        with suppress(nats.errors.Error):
            sent = await bus.request(subjects.request(BOT, request.topic), envelope.encode(request, BOT), timeout=10)
            reply = message.Tagged.model_validate_json(sent.data).read()
            if not isinstance(reply, problems.Refused):
                return reply
            if reply.status < 500:
                raise ValueError(reply.detail)
        await asyncio.sleep(1)


async def main():
    bus = await nats.connect(os.environ["OFFSHIFT_NATS_URL"], max_reconnect_attempts=-1)
    answers = await bus.jetstream().pull_subscribe(subjects.event("sessions", "prompt_settled", "*"), durable=BOT)
    while True:
        for path in FOLDER.glob("*/*/*.ask"):
            try:
                name, text = str(path.relative_to(FOLDER)), path.read_text(encoding="utf-8-sig")
                person = await ask(bus, people.Identify(account=path.parts[-3]))
                same = dict.fromkeys(("session", "prompt"), ids.derived_id(BOT, name, text))  # A repeat starts nothing.
                await ask(
                    bus,
                    commands.StartSession(person=person.id, target=path.parts[-2], text=text, reply_to=name, **same),
                )
            except ValueError as refusal:
                path.with_suffix(".answer").write_text(f"refused: {refusal}\n", encoding="utf-8")
            path.unlink()
        with suppress(TimeoutError):
            [told] = await answers.fetch(timeout=1)
            if (settled := envelope.Record.model_validate_json(told.data).read()).caller == BOT:
                words = settled.failure.message if settled.failure else f"{settled.branch}\n{settled.answer}"
                (FOLDER / settled.reply_to).with_suffix(".answer").write_text(f"{settled.outcome}: {words}\n", "utf-8")
            await told.ack()  # Last, so that a crash before it only writes the same file again.


asyncio.run(main())
