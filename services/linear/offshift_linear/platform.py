"""Linear as a platform for the shared bot. A thread is one of Linear's agent sessions."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from offshift_chassis.bots.platform import Declined, Delivery, Opening, Platform, Post, Said
from offshift_chassis.jobs import GiveUp
from offshift_contracts.message import Data
from offshift_linear import inbound, outbound
from offshift_linear.api import Api
from offshift_linear.payloads import AgentSessionEvent
from offshift_linear.sessions import AgentSessions, activity_id
from offshift_linear.settings import LinearSettings

REMEMBERED_THREADS = 1000


@dataclass
class Shown:
    """What this replica last sent to a thread. It only saves requests, so it may be forgotten."""

    activity: Data | None = None
    plan: list[Data] = field(default_factory=list)
    link: str | None = None


class Linear(Platform):
    text_limit = outbound.TEXT_CHARACTERS
    # At two requests a post, this is 3,600 of the 5,000 that Linear allows in an hour.
    progress_seconds = 2

    def __init__(self, api: Api, settings: LinearSettings) -> None:
        self._api, self._sessions, self._settings = api, AgentSessions(api), settings
        self._shown = lru_cache(REMEMBERED_THREADS)(lambda thread: Shown())

    def receive(self, headers: Mapping[str, str], body: bytes) -> Delivery | None:
        signature = headers.get("Linear-Signature", "")
        return inbound.verified(signature, body, self._settings.linear_webhook_secret, time.time())

    async def read(self, delivery: Delivery) -> Said:
        return inbound.said_in(AgentSessionEvent.model_validate(delivery.payload))

    async def acknowledge(self, delivery: Delivery, said: Said) -> None:
        """Without an activity in its first 10 seconds, Linear shows a session as unresponsive."""
        await self._add(delivery.thread, f"seen {delivery.key}", outbound.thought("Reading the request"))

    async def opening(self, delivery: Delivery, said: Said) -> Opening:
        event = AgentSessionEvent.model_validate(delivery.payload)
        issue = event.agent_session.issue
        project = self._settings.linear_projects.get(issue.team.key.upper()) if issue else None
        return Opening(target=project, context=inbound.context_of(event))

    async def post(self, post: Post) -> str | None:
        # The answer follows the last progress at once, and says the same.
        if post.kind == "progress" and (post.outcome or self._api.is_sparing):
            return None
        # A plan or a link that Linear turns down must not cost the activity.
        with suppress(GiveUp, Declined):
            await self._show_plan(post)
        with suppress(GiveUp, Declined):
            await self._show_links(post)
        activity = outbound.activity_of(post)
        if post.kind == "progress" and activity == self._shown(post.thread).activity:
            return None
        await self._add(post.thread, post.id, activity)
        return activity_id(post.id)

    async def find(self, post: Post) -> str | None:
        return activity_id(post.id) if await self._sessions.has_activity(post.id) else None

    async def _add(self, thread: str, key: str, activity: Data) -> None:
        await self._sessions.add_activity(thread, key, activity)
        self._shown(thread).activity = activity

    async def _show_plan(self, post: Post) -> None:
        shown, plan = self._shown(post.thread), outbound.plan_of(post)
        if plan and plan != shown.plan:
            await self._sessions.set_plan(post.thread, plan)
            shown.plan = plan

    async def _show_links(self, post: Post) -> None:
        shown = self._shown(post.thread)
        link = post.link if post.link != shown.link else None
        await self._sessions.add_links(post.thread, {"offshift": link, "Pull Request": post.pull_request})
        shown.link = post.link
