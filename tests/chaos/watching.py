"""An SSE client that follows a session through every outage."""

import asyncio
from contextlib import suppress

import aiohttp


async def watch(api, conversation):
    """Returns when it has seen each of the conversation's prompts settle."""
    streamed, unsettled = conversation.streamed, len(conversation.prompts)
    while True:
        headers = {"Last-Event-ID": str(streamed[-1][0])} if streamed else {}
        with suppress(aiohttp.ClientError):
            async with api.get(f"/api/v1/sessions/{conversation.session}/events", headers=headers) as response:
                assert response.status in (200, 503), await response.text()
                fields = {}
                async for line in response.content:
                    if line.strip():
                        name, _, value = line.rstrip(b"\r\n").partition(b": ")
                        fields[name] = value
                    elif data := fields.pop(b"data", None):
                        streamed.append((int(fields[b"id"]), data))
                        unsettled -= b'"offshift.session.prompt_settled.' in data
                        if not unsettled:
                            return
        await asyncio.sleep(0.1)
