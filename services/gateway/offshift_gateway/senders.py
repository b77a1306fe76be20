"""Who sends a change, and the key that makes a repeat of it harmless."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Header, Request

from offshift_contracts.ids import new_id

IdempotencyKey = Annotated[
    str | None, Header(min_length=1, max_length=255, description="The same key and body again queue nothing new.")
]


class Sender(NamedTuple):
    person: str
    key: str


async def _sender_of(request: Request, idempotency_key: IdempotencyKey = None) -> Sender:
    return Sender(request.user, idempotency_key or new_id())


SentBy = Annotated[Sender, Depends(_sender_of)]
