"""What each service may do on the bus, as the permissions of a NATS user."""

from collections.abc import Iterator
from typing import Any

from offshift_contracts import subjects
from offshift_contracts.audit import AUDITED
from offshift_contracts.subjects import EVENT_BUCKET, EVENT_STREAM, TRANSIT_BUCKET

Rights = dict[str, Any]

BOT_EVENTS = ("prompt_settled", "prompt_queued", "input_requested", "input_answered")
STREAMS = (EVENT_STREAM, *(f"OBJ_{bucket}" for bucket in subjects.BUCKETS))


def service_rights(name: str) -> Rights:
    """For offshift's own services, which answer requests and may read every event."""
    publish = [*_everyones(name), f"{subjects.INBOXES}>", f"$JS.API.STREAM.PURGE.OBJ_{TRANSIT_BUCKET}"]
    publish += [f"$JS.API.CONSUMER.{verb}.{EVENT_STREAM}" for verb in ("CREATE", "LIST", "NAMES")]
    publish += [f"$JS.API.CONSUMER.{verb}.{EVENT_STREAM}.>" for verb in ("CREATE", "INFO", "MSG.NEXT")]
    publish += [f"$JS.ACK.{EVENT_STREAM}.>", f"$JS.FC.{EVENT_STREAM}.>", f"$JS.API.STREAM.MSG.GET.{EVENT_STREAM}"]
    if name in AUDITED:
        publish += [f"$O.{EVENT_BUCKET}.>", f"$JS.API.STREAM.PURGE.OBJ_{EVENT_BUCKET}"]
    if name in ("sessions", "projects"):
        publish += [f"$JS.API.STREAM.CREATE.{stream}" for stream in STREAMS]
    if name in ("sessions", "gateway"):
        publish += [f"$JS.API.STREAM.MSG.DELETE.{EVENT_STREAM}"]
    feeds = ["*"] if name == "gateway" else ["sessions", name]
    subscribe = [*_addressed_to(name, name), *(subjects.feed(sender, "*") for sender in dict.fromkeys(feeds))]
    return {"publish": {"allow": publish}, "subscribe": {"allow": subscribe}}


def bot_rights(name: str) -> Rights:
    """A bot asks, and follows sessions. Nothing is addressed to it but replies."""
    publish = [*_everyones(name), *(right for event in BOT_EVENTS for right in _consuming(name, event))]
    subscribe = [f"{subjects.inbox(name)}.>", subjects.feed("sessions", "*")]
    return {"publish": {"allow": publish}, "subscribe": {"allow": subscribe}}


def host_rights(name: str) -> Rights:
    sender = subjects.host_sender(name)
    publish = [*_everyones(sender), *_consuming("sandboxes", "sandbox_requested")]
    publish += [f"$JS.API.STREAM.PURGE.OBJ_{TRANSIT_BUCKET}"]
    return {
        # A host may answer wherever a request says. One that could ask itself could so send on any subject.
        "publish": {"allow": publish, "deny": [f"offshift.{sender}.*.{subjects.host('>')}"]},
        "subscribe": {"allow": list(_addressed_to(subjects.host(name), sender))},
        "allow_responses": {"max": 1, "expires": "10m"},
    }


def _everyones(sender: str) -> Iterator[str]:
    """Its own subjects, and long bodies. Never a direct get, which sends stored bytes on any subject."""
    yield from (f"offshift.{sender}.>", f"$O.{TRANSIT_BUCKET}.>")
    yield from (f"$JS.API.STREAM.INFO.{stream}" for stream in STREAMS)
    for bucket in subjects.BUCKETS:
        yield from (f"$JS.API.{verb}.OBJ_{bucket}" for verb in ("STREAM.MSG.GET", "CONSUMER.CREATE"))
        yield from (f"$JS.API.CONSUMER.CREATE.OBJ_{bucket}.>", f"$JS.FC.OBJ_{bucket}.>")


def _addressed_to(receiver: str, sender: str) -> Iterator[str]:
    yield f"{subjects.inbox(sender)}.>"
    for kind in ("ask", "tunnel"):
        yield from (f"offshift.*.{kind}.{receiver}", f"offshift.*.{kind}.{receiver}.>")


def _consuming(service: str, event: str) -> Iterator[str]:
    consumer = f"{EVENT_STREAM}.{service}-{event}"
    yield f"$JS.API.CONSUMER.CREATE.{consumer}.{subjects.event('sessions', event, '*')}"
    yield from (f"$JS.API.CONSUMER.INFO.{consumer}", f"$JS.API.CONSUMER.MSG.NEXT.{consumer}", f"$JS.ACK.{consumer}.>")
