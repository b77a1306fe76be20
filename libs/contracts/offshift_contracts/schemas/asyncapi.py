"""The bus as an AsyncAPI 3 document. It refers to the JSON Schemas beside it."""

from collections.abc import Iterable, Sequence
from typing import Any

from offshift_contracts import envelope, subjects
from offshift_contracts.message import Event, Message, Reply, Request
from offshift_contracts.problems import Refused
from offshift_contracts.transcript import TranscriptEvent

Document = dict[str, Any]
Kinds = Sequence[type[Message]]

_PARAMETERS = {
    "sender": "The service that sends.",
    "receiver": "The service that the type's topic names, or `host-<name>` for a sandbox host.",
    "name": "The event's name, such as `prompt_settled`.",
    "log": "The log that holds the event, such as a session's id.",
}


def document(kinds: Kinds) -> Document:
    requests = [kind for kind in kinds if issubclass(kind, Request)]
    events = [kind for kind in kinds if issubclass(kind, Event)]
    lifecycle = [kind for kind in events if not issubclass(kind, TranscriptEvent)]
    replies = [kind for kind in kinds if issubclass(kind, Reply)]
    batch = {
        "contentType": envelope.BATCH_CONTENT_TYPE,
        "payload": {"type": "array", "items": {"oneOf": [_payload(kind) for kind in events]}},
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "offshift's bus", "version": "1", "description": "Each message's type holds its version."},
        "defaultContentType": envelope.CONTENT_TYPE,
        "channels": {
            "requests": _channel(subjects.request("{sender}", "{receiver}"), _messages(requests)),
            "replies": {"address": None, "description": "The request's reply subject.", "messages": _messages(replies)},
            "events": _channel(subjects.event("{sender}", "{name}", "{log}"), _messages(lifecycle)),
            "feeds": _channel(subjects.feed("{sender}", "{log}"), {"batch": batch}),
        },
        "operations": {
            "announce": {"action": "send", **_on("events", lifecycle)},
            "feed": {"action": "send", "channel": {"$ref": "#/channels/feeds"}},
            **{
                f"{kind.topic}.{kind.message_name}": {
                    "action": "receive",
                    **_on("requests", [kind]),
                    "reply": _on("replies", [_reply_to(kind), Refused]),
                }
                for kind in requests
            },
        },
    }


def _channel(address: str, messages: Document) -> Document:
    parameters = {name: {"description": text} for name, text in _PARAMETERS.items() if f"{{{name}}}" in address}
    return {"address": address, "parameters": parameters, "messages": messages}


def _messages(kinds: Iterable[type[Message]]) -> Document:
    return {kind.message_type: {"payload": _payload(kind)} for kind in kinds}


def _payload(kind: type[Message]) -> Document:
    return {
        "allOf": [{"$ref": "record.json" if issubclass(kind, Event) else "envelope.json"}],
        "properties": {"type": {"const": kind.message_type}, "data": {"$ref": f"{kind.message_type}.json"}},
    }


def _on(channel: str, kinds: Kinds) -> Document:
    place = f"#/channels/{channel}"
    return {"channel": {"$ref": place}, "messages": [{"$ref": f"{place}/messages/{k.message_type}"} for k in kinds]}


def _reply_to(request: type[Message]) -> type[Message]:
    bases = (base for base in request.__mro__ if issubclass(base, Request))
    reply: type[Message] = next(given for base in bases for given in base.__pydantic_generic_metadata__["args"])
    return reply
