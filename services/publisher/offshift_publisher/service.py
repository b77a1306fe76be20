"""The publisher: pushes saved work to its branch, and shows it as a patch. It keeps no state of its own."""

import asyncio
import io
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import structlog

from offshift_chassis.blobs import SessionBlobs
from offshift_chassis.bus import Bus
from offshift_chassis.consumer import consume
from offshift_chassis.git import GitError, GitFailure
from offshift_chassis.mirror import Mirror
from offshift_chassis.scrub import Scrubber
from offshift_chassis.sealing import Seal
from offshift_chassis.service import Service
from offshift_chassis.settings import Settings
from offshift_chassis.tasks import every
from offshift_contracts import limits
from offshift_contracts.access import GetGitCredential, GetSessionKeys, GitCredential
from offshift_contracts.envelope import Record
from offshift_contracts.events import PublishRequested
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.values import Blob, Cause, Failure
from offshift_contracts.work import Diff, FinishPublish, GetDiff, GetSavedWork
from offshift_publisher.diff import patch
from offshift_publisher.push import push_work
from offshift_publisher.scratch import Scratch, ScratchSpace

log = structlog.get_logger()

SWEEP_SECONDS = 60


class OpenWork(NamedTuple):
    scratch: Scratch
    mirror: Mirror
    credential: GitCredential
    scrubber: Scrubber


class Publisher:
    def __init__(self, bus: Bus, mirrors: Path, space: ScratchSpace) -> None:
        self._bus, self._mirrors, self._space = bus, mirrors, space

    async def publish(self, request: PublishRequested, record: Record) -> None:
        session = record.subject
        if (await self._bus.ask(GetSavedWork(session=session), patience=None)).publishing != request:
            return
        result: str | Failure
        try:
            result = await self._push(session, request)
        except Unavailable:
            raise
        except Exception as error:
            # Whatever went wrong, the prompt gets its answer. The work is kept, and can be published again.
            log.warning("publish_refused", exc_info=not isinstance(error, GitFailure | GitError))
            message = limits.keep_end(str(error) or type(error).__name__, limits.FAILURE_CHARACTERS)
            is_secret = isinstance(error, GitFailure) and error.failure.code == Cause.SECRET_IN_CHANGE
            result = Failure(code=Cause.SECRET_IN_CHANGE if is_secret else Cause.PUSH_REFUSED, message=message)
        await self._bus.ask(FinishPublish(session=session, prompt=request.prompt, result=result), patience=None)

    async def diff(self, request: GetDiff, sender: str) -> Diff:
        saved = await self._bus.ask(GetSavedWork(session=request.session))
        if not ((checkpoint := saved.checkpoint) and checkpoint.work and checkpoint.snapshot):
            return Diff(patch="")
        try:
            async with self._open(
                request.session, saved.spec.repository, saved.base, checkpoint.work, checkpoint.masks
            ) as work:
                return Diff(patch=await patch(work.scratch, saved.base, checkpoint.snapshot, work.scrubber))
        except (GitFailure, GitError) as error:
            raise Refusal("diff_failed", str(error), HTTPStatus.BAD_GATEWAY) from None

    async def _push(self, session: str, request: PublishRequested) -> str:
        async with self._open(session, request.repository, request.base, request.work, request.masks) as work:
            return await push_work(work.scratch, work.mirror, request, work.credential, work.scrubber)

    @asynccontextmanager
    async def _open(
        self, session: str, repository: str, base: str | None, work: Blob, masks: Blob | None
    ) -> AsyncIterator[OpenWork]:
        keys, credential = await asyncio.gather(
            self._bus.ask(GetSessionKeys(session=session)),
            self._bus.ask(GetGitCredential(session=session, repository=repository)),
        )
        blobs = SessionBlobs(self._bus, session, Seal(keys.seal))
        scrubber = Scrubber()
        if masks:
            await blobs.fetch(masks, values := io.BytesIO())
            scrubber = Scrubber(json.loads(values.getvalue()))
        mirror = Mirror(self._mirrors, repository)
        start = await mirror.ensure(base, credential)
        async with self._space.over(mirror, start.object_format) as scratch:
            try:
                with scratch.new_file() as bundle:
                    await blobs.fetch(work, bundle)
                    await scratch.unbundle(bundle)
                yield OpenWork(scratch, mirror, credential, scrubber)
            except (GitFailure, GitError) as error:
                # Git's words may quote a path or a message of the change.
                code = error.failure.code if isinstance(error, GitFailure) else Cause.PUSH_REFUSED
                raise GitFailure(code, scrubber.scrub(str(error))) from None


async def start(service: Service) -> None:
    home = Settings().home
    space = ScratchSpace(home / "publishing")
    publisher = Publisher(service.bus, home / "mirrors", space)
    service.tasks.spawn(every(SWEEP_SECONDS, space.sweep))
    service.bus.on(GetDiff, publisher.diff, senders={"gateway"})
    await service.bus.serve()
    await consume(service.bus, PublishRequested, publisher.publish)
