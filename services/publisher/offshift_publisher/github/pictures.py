"""A note's pictures, where a pull request can show them.

GitHub's API takes no attachments, so they are pushed as a commit on no branch. Whoever may read the code sees them.
"""

from base64 import b64decode

import structlog

from offshift_chassis.bus import Bus
from offshift_chassis.git import GitFailure, git
from offshift_contracts.access import GitCredential
from offshift_contracts.values import Author, Note
from offshift_contracts.work import GetLastNote, SavedWork
from offshift_publisher.opening import Opener
from offshift_publisher.push import push
from offshift_publisher.scratch import Scratch

log = structlog.get_logger()

REFS = "refs/offshift/pictures/"
AUTHOR = Author(name="offshift", email="offshift@localhost")
# So that each attempt makes the same commit.
TIME = "@0 +0000"

Places = dict[tuple[int, str], str]
"""`COMMIT/FILE`, by row and side."""


class Pictures:
    def __init__(self, bus: Bus, opener: Opener) -> None:
        self._bus, self._opener = bus, opener

    async def push(self, session: str, saved: SavedWork, credential: GitCredential) -> Places:
        note = await self._bus.ask(GetLastNote(session=session)) if saved.note else None
        if not (note and saved.note and note.note == saved.note.note and any(r.before or r.after for r in note.rows)):
            return {}
        try:
            async with self._opener.bare(saved.spec.repository, credential, saved.base) as (scratch, mirror, _):
                commit, names = await _commit(scratch, note)
                await push(scratch, mirror.remote(credential), commit, f"{REFS}{session}-{note.note}")
        except GitFailure as failure:
            # The results stand without them.
            log.warning("pictures_not_pushed", session=session, error=str(failure))
            return {}
        return {place: f"{commit}/{name}" for place, name in names.items()}


async def _commit(scratch: Scratch, note: Note) -> tuple[str, Places]:
    names, entries = {}, []
    for number, row in enumerate(note.rows):
        for side, picture in (("before", row.before), ("after", row.after)):
            if picture:
                stored = await git(scratch.path, "hash-object", "-w", "--stdin", stdin=b64decode(picture.data))
                name = names[number, side] = f"{number + 1}-{side}.{picture.media_type.removeprefix('image/')}"
                entries.append(f"100644 blob {stored.output.strip()}\t{name}\n")
    tree = await git(scratch.path, "mktree", stdin="".join(entries).encode())
    return await scratch.commit(tree.output.strip(), [], "Pictures for a pull request", AUTHOR, TIME), names
