"""Keeping secret values, and what is shaped like a credential, out of what is published."""

import asyncio
import io
from collections.abc import Callable, Iterator, Sequence
from typing import IO

from offshift_chassis.git import GitFailure, git
from offshift_chassis.scrub import Scrubber
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Cause
from offshift_publisher.places import Place, added_lines, places_of
from offshift_publisher.scratch import Scratch
from offshift_publisher.shapes import LONGEST_BYTES, credentials_in

CHUNK_BYTES = 4 * 1024 * 1024
# Longer than anything that the scrubber looks for in one piece.
OVERLAP_BYTES = 4096
PLACES_NAMED = 10


async def refuse_secrets(scratch: Scratch, scrubber: Scrubber, request: PublishRequested, tip: str | None) -> None:
    """Read every commit, file and path that the push would add, those removed again too."""
    known = [commit for commit in (request.base, tip) if commit]
    with scratch.new_file() as content:
        places = await places_of(scratch, (request.head, "--not", *known), content)
        what, found = "a secret value", await _with_new_secret(scratch, scrubber, content, places, known)
        if not found:
            what, found = await _with_new_credential(scratch, content, places, known)
    if not found:
        return
    names = list(dict.fromkeys(scrubber.scrub(place.name) for place in found))
    where = ", ".join(names[:PLACES_NAMED]) + (" and more" if names[PLACES_NAMED:] else "")
    clean = request.previous or request.base
    undo = f"`git reset --soft {clean[:12]}`" if clean else "`git update-ref -d HEAD`"
    raise GitFailure(
        Cause.SECRET_IN_CHANGE,
        f"{what} is in {where}, so nothing was pushed. "
        f"Send a follow-up that asks the agent to undo its commits ({undo}) and then take the value out.",
    )


def holds_secret(scrubber: Scrubber, content: IO[bytes], place: Place | None = None) -> bool:
    return bool(scrubber) and any(scrubber.scrub_bytes(chunk) != chunk for chunk, _ in _chunks(content, place))


async def _with_new_secret(
    scratch: Scratch, scrubber: Scrubber, content: IO[bytes], places: Sequence[Place], known: Sequence[str]
) -> list[Place]:
    """A line that its file had already gives nothing away, as when a password is a word such as `postgres`."""
    found: list[Place] = []
    if await asyncio.to_thread(holds_secret, scrubber, content):
        for place in await _where(places, lambda place: holds_secret(scrubber, content, place)):
            added = await added_lines(scratch, content, place, known)
            if added is None or await asyncio.to_thread(holds_secret, scrubber, io.BytesIO(added)):
                found.append(place)
            if len(found) > PLACES_NAMED:
                break
    return found


async def _with_new_credential(
    scratch: Scratch, content: IO[bytes], places: Sequence[Place], known: Sequence[str]
) -> tuple[str, list[Place]]:
    """One that the repository already holds, as in a test's fixture, is not this change's doing."""
    shaped = await asyncio.to_thread(_credentials, content)
    if shaped and known:
        # Git searches line by line. A private key's last line stands for it, as its first ones may be any key's.
        needles = {text.split()[-1] for text in shaped}
        search = ("grep", "--text", "--only-matching", "-h", "--fixed-strings", "-f", "-", *known, "--")
        found = await git(scratch.path, *search, stdin=b"\n".join(needles), accept=(0, 1))
        old = set(found.output.encode().split())
        shaped = {text: kind for text, kind in shaped.items() if text.split()[-1] not in old}
    if not shaped:
        return "", []
    kinds = " or ".join(dict.fromkeys(shaped.values()))
    holding = await _where(places, lambda place: not shaped.keys().isdisjoint(_credentials(content, place)))
    return f"what looks like {kinds}", holding


async def _where(places: Sequence[Place], holds: Callable[[Place], bool]) -> list[Place]:
    """Slower than one pass over all the content, so it is for when that has found something."""
    return await asyncio.to_thread(lambda: list(filter(holds, places)))


def _credentials(content: IO[bytes], place: Place | None = None) -> dict[bytes, str]:
    return {text: kind for chunk, whole in _chunks(content, place) for kind, text in credentials_in(chunk, whole)}


def _chunks(content: IO[bytes], place: Place | None) -> Iterator[tuple[bytes, int]]:
    """Overlapping pieces of the place, or of all, each with the offset before which whatever starts is whole."""
    start, end = (place.start, place.end) if place else (0, content.seek(0, io.SEEK_END))
    content.seek(start)
    chunk = b""
    while more := content.read(min(CHUNK_BYTES, end - content.tell())):
        # The first byte keeps the scrubber from reading a chunk as JSON, where it overlooks short values.
        chunk = b"\0" + chunk[-OVERLAP_BYTES:] + more
        yield chunk, len(chunk) - LONGEST_BYTES
    yield b"\0" + chunk[-OVERLAP_BYTES:], OVERLAP_BYTES
