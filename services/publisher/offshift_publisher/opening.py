"""Bringing a session's saved work onto this machine, to push it or to show it."""

import io
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from offshift_chassis.blobs import SessionBlobs
from offshift_chassis.bus import Bus
from offshift_chassis.git import GitError, GitFailure
from offshift_chassis.mirror import Mirror
from offshift_chassis.scrub import Scrubber
from offshift_chassis.sealing import Seal
from offshift_contracts.access import GetSessionKeys, GitCredential
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Blob, Cause
from offshift_contracts.work import FinishPublish
from offshift_publisher.choosing import commit_of_chosen
from offshift_publisher.push import Rules, push_work
from offshift_publisher.scratch import Scratch, ScratchSpace


class OpenWork(NamedTuple):
    scratch: Scratch
    mirror: Mirror
    scrubber: Scrubber


class Opener:
    def __init__(self, bus: Bus, mirrors: Path, space: ScratchSpace) -> None:
        self._bus, self._mirrors, self._space = bus, mirrors, space

    async def push(
        self, session: str, request: PublishRequested, credential: GitCredential, rules: Rules
    ) -> FinishPublish:
        async with self.open(
            session, request.repository, credential, request.base, request.work, request.masks
        ) as work:
            if request.files:
                tip = await work.mirror.branch_tip(request.branch, credential)
                work.scratch.follow_mirror()
                request = request.but(head=await commit_of_chosen(work.scratch, request, tip))
            commit = await push_work(work.scratch, work.mirror, request, credential, work.scrubber, rules)
        return FinishPublish(
            session=session, prompt=request.prompt, result=commit, branch=request.branch, head=request.head
        )

    @asynccontextmanager
    async def bare(self, repository: str, credential: GitCredential, base: str | None) -> AsyncIterator[OpenWork]:
        """The repository alone."""
        mirror = Mirror(self._mirrors, repository)
        start = await mirror.ensure(base, credential)
        async with self._space.over(mirror, start.object_format) as scratch:
            yield OpenWork(scratch, mirror, Scrubber())

    @asynccontextmanager
    async def open(
        self, session: str, repository: str, credential: GitCredential, base: str | None, work: Blob, masks: Blob | None
    ) -> AsyncIterator[OpenWork]:
        keys = await self._bus.ask(GetSessionKeys(session=session))
        blobs = SessionBlobs(self._bus, session, Seal(keys.seal))
        scrubber = Scrubber()
        if masks:
            await blobs.fetch(masks, values := io.BytesIO())
            scrubber = Scrubber(json.loads(values.getvalue()))
        async with self.bare(repository, credential, base) as (scratch, mirror, _):
            try:
                with scratch.new_file() as bundle:
                    await blobs.fetch(work, bundle)
                    await scratch.unbundle(bundle)
                yield OpenWork(scratch, mirror, scrubber)
            except (GitFailure, GitError) as error:
                # Git's words may quote a path or a message of the change.
                code = error.failure.code if isinstance(error, GitFailure) else Cause.PUSH_REFUSED
                raise GitFailure(code, scrubber.scrub(str(error))) from None
