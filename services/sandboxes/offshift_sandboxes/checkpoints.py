"""Taking a sandbox's work and conversation out, and handing them to the next."""

import io
import json
import os
from dataclasses import asdict

from offshift_chassis.blobs import SessionBlobs
from offshift_chassis.sealing import Seal
from offshift_contracts.access import GetSessionKeys
from offshift_contracts.values import Blob, Cause, Checkpoint
from offshift_sandboxes.agents.catalogue import agent_type
from offshift_sandboxes.context import Context, git_identity
from offshift_sandboxes.programs import JobFailed
from offshift_supervisor import layout


class Made(Checkpoint):
    unpublishable: str = ""


async def take(context: Context, *, commit: bool, room: dict[str, int] | None = None) -> Checkpoint:
    """Raises `JobFailed` if the work cannot be saved. `room` bounds the bytes of `changed` files, and of `all`."""
    record, turn = context.record, context.record.turn
    assert record.start and turn
    arguments = {
        "start": asdict(record.start),
        # Not the whole prompt, which may go on with a private chat that a bot added.
        "message": turn.title,
        "commit": commit,
        "room": room,
        "conversation_paths": agent_type(context.lease.spec.agent).conversation_paths,
    }
    made = await context.programs.result("checkpoint", arguments, git_identity(turn.author), Made)
    if made.unpublishable:
        # It is said only once, and a turn that was cut short has another ending to tell.
        if turn.failure or turn.kill_all or record.rescuing:
            context.reporter.warn(Cause.SUBMODULE_CHANGED, made.unpublishable)
        turn.failure = turn.failure or context.reporter.failure(Cause.SUBMODULE_CHANGED, made.unpublishable)
    scrub = context.reporter.scrubber.scrub
    return Checkpoint(
        head=made.head,
        snapshot=made.snapshot,
        changes=made.changes.but(diffstat=scrub(made.changes.diffstat)),
        work=await _keep(context, layout.WORK_FILE),
        conversation=await _keep(context, layout.CONVERSATION_FILE),
        conversation_id=record.conversation and scrub(record.conversation)[:200],
        masks=await _keep_values(context, record.masks),
        passwords=await _keep_values(context, record.passwords),
    )


def too_slow(context: Context) -> str:
    return f"saving the work took more than {context.host.settings.boot_seconds:g} seconds (OFFSHIFT_BOOT_SECONDS)"


async def hand_in(context: Context) -> None:
    if not (saved := context.lease.checkpoint):
        return
    blobs, bus, sealed_by = context.blobs, context.host.bus, context.lease.checkpoint_session
    if sealed_by != context.directory.session:
        keys = await bus.ask(GetSessionKeys(session=sealed_by), patience=None)
        blobs = SessionBlobs(bus, sealed_by, Seal(keys.seal))
    for name, blob in ((layout.WORK_FILE, saved.work), (layout.CONVERSATION_FILE, saved.conversation)):
        if blob:
            with context.directory.hand_in(name) as file:
                await blobs.fetch(blob, file)
    for blob, mask in ((saved.masks, context.reporter.mask), (saved.passwords, context.reporter.mask_password)):
        if blob:
            await blobs.fetch(blob, values := io.BytesIO())
            for value in json.loads(values.getvalue()):
                mask(value)
    context.record.conversation = saved.conversation_id


async def _keep_values(context: Context, values: list[str]) -> Blob | None:
    return await context.blobs.keep(io.BytesIO(json.dumps(values).encode())) if values else None


async def _keep(context: Context, name: str) -> Blob | None:
    limit = context.host.settings.checkpoint_bytes
    try:
        with context.directory.take_out(name) as file:
            if file and (size := os.fstat(file.fileno()).st_size) > limit:
                raise JobFailed(f"{name} has {size:,} bytes, and the limit is {limit:,} (OFFSHIFT_CHECKPOINT_BYTES)")
            return await context.blobs.keep(file) if file else None
    except OSError as error:
        raise JobFailed(f"{name} could not be read: {error.strerror or error}") from None
