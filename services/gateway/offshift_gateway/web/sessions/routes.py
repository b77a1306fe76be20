"""The routers of the sessions' pages."""

from fastapi import APIRouter

from offshift_gateway.web.parts import Parts
from offshift_gateway.web.sessions.conversation import conversation
from offshift_gateway.web.sessions.listing import listing
from offshift_gateway.web.sessions.reviewing import reviewing
from offshift_gateway.web.sessions.steering import steering


def routers(parts: Parts) -> list[APIRouter]:
    return [make(parts) for make in (listing, conversation, steering, reviewing)]
