"""Writing to Linear's agent sessions. Each of these can be repeated without showing twice."""

import hashlib
from collections.abc import Mapping
from uuid import UUID

from offshift_chassis.jobs import GiveUp
from offshift_contracts.message import Data
from offshift_linear.api import Api

_CREATE = """
mutation CreateActivity($input: AgentActivityCreateInput!) { agentActivityCreate(input: $input) { success } }
"""
_FIND = """
query FindActivity($id: ID!) {
  agentActivities(filter: {id: {eq: $id}}, includeArchived: true, first: 1) { nodes { id } }
}
"""
_UPDATE = """
mutation UpdateSession($id: String!, $input: AgentSessionUpdateInput!) {
  agentSessionUpdate(id: $id, input: $input) { success }
}
"""
_LINKS = "query SessionLinks($id: String!) { agentSession(id: $id) { externalLinks { url } } }"


def activity_id(key: str) -> str:
    """Linear takes only ids in the form of a version 4 UUID."""
    return str(UUID(bytes=hashlib.sha256(key.encode()).digest()[:16], version=4))


class AgentSessions:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def add_activity(self, session: str, key: str, activity: Data) -> None:
        try:
            await self._api.call(_CREATE, input=activity | {"id": activity_id(key), "agentSessionId": session})
        except GiveUp:
            # How Linear words the refusal of an id that it already has is not documented.
            if not await self.has_activity(key):
                raise

    async def has_activity(self, key: str) -> bool:
        return bool((await self._api.call(_FIND, id=activity_id(key)))["agentActivities"]["nodes"])

    async def set_plan(self, session: str, plan: list[Data]) -> None:
        await self._api.call(_UPDATE, id=session, input={"plan": plan})

    async def add_links(self, session: str, links: Mapping[str, str | None]) -> None:
        """`links` are labels and their addresses. One without an address, or there already, is left out."""
        if not any(links.values()):
            return
        present = {link["url"] for link in (await self._api.call(_LINKS, id=session))["agentSession"]["externalLinks"]}
        if added := [{"label": label, "url": url} for label, url in links.items() if url and url not in present]:
            await self._api.call(_UPDATE, id=session, input={"addedExternalUrls": added})
