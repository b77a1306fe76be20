"""Asking again for a project's hosts, so that one that was just allowed is not refused."""

import asyncio
import time
from contextlib import suppress

from offshift_contracts.boots import GetProjectAccess
from offshift_contracts.problems import Refusal
from offshift_sandboxes.context import Context

# The sandbox decides how often it is refused.
PAUSE_SECONDS = 0.2


class ProjectHosts:
    def __init__(self, context: Context) -> None:
        self._context, self._asking, self._asked_at = context, asyncio.Lock(), 0.0

    async def renew(self) -> None:
        """Those who wait at the same time share one request. If it fails, the hosts stay as they were."""
        context, lease, wanted_at = self._context, self._context.lease, time.monotonic()
        if not lease.spec.project:
            return
        async with self._asking:
            if self._asked_at > wanted_at:
                return
            await asyncio.sleep(self._asked_at + PAUSE_SECONDS - time.monotonic())
            self._asked_at = time.monotonic()
            request = GetProjectAccess(
                session=context.directory.session, project=lease.spec.project, person=lease.sender, secrets=False
            )
            with suppress(Refusal):
                access = await context.host.bus.ask(request, patience=0)
                context.record.project_hosts = access.settings.allowed_hosts
