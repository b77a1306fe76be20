"""Having services park a message, and listing what they have parked."""

import asyncio
import json

from offshift_chassis.service import connected
from offshift_chassis.settings import Settings


def damage(nats_url, session, position):
    """Put a damaged copy of a session's event on the stream."""

    async def publish():
        async with connected("sessions", Settings(nats_url=nats_url)) as service:
            await service.bus.publish_event("prompt_settled", session, f"copy-{position}", b"{")

    asyncio.run(publish())


def parked(stack):
    return json.loads(stack.cli("parked", "list", "--json", check=True).stdout)["parked"]
