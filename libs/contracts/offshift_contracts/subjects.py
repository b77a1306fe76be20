"""NATS subjects. The second word always names the sender, so that bus rights can be enforced."""

EVENT_STREAM = "offshift-events"
EVENT_SUBJECTS = "offshift.*.event.>"
EVENT_RETENTION_SECONDS = 14 * 24 * 3600

# Object store buckets, and how many seconds each keeps an object.
TRANSIT_BUCKET = "offshift-transit"
EVENT_BUCKET = "offshift-large-events"
BUCKETS = {TRANSIT_BUCKET: 3600, EVENT_BUCKET: EVENT_RETENTION_SECONDS}


def request(sender: str, receiver: str) -> str:
    return f"offshift.{sender}.ask.{receiver}"


def event(sender: str, name: str, log: str) -> str:
    """One lifecycle event, kept in the stream until each consumer has handled it."""
    return f"offshift.{sender}.event.{name}.{log}"


def feed(sender: str, log: str) -> str:
    """Every record of one log, in batches, for those who are listening now."""
    return f"offshift.{sender}.feed.{log}"


def host(name: str) -> str:
    """A sandbox host, as the receiver of a request."""
    return f"host-{name}"


def sender_of(subject: str) -> str:
    return subject.split(".")[1]
