"""NATS subjects. The second word always names the sender, so that bus rights can be enforced."""

EVENT_STREAM = "offshift-events"
EVENT_SUBJECTS = "offshift.*.event.>"
EVENT_RETENTION_SECONDS = 14 * 24 * 3600

# Object store buckets, and how many seconds each keeps an object.
TRANSIT_BUCKET = "offshift-transit"
EVENT_BUCKET = "offshift-large-events"
BUCKETS = {TRANSIT_BUCKET: 3600, EVENT_BUCKET: EVENT_RETENTION_SECONDS}

INBOXES = "_INBOX."
_HOST_SENDER = "sandboxes-"


def request(sender: str, receiver: str) -> str:
    return f"offshift.{sender}.ask.{receiver}"


def event(sender: str, name: str, log: str) -> str:
    """One lifecycle event, kept in the stream until each consumer has handled it."""
    return f"offshift.{sender}.event.{name}.{log}"


def feed(sender: str, log: str) -> str:
    """Every record of one log, in batches, for those who are listening now."""
    return f"offshift.{sender}.feed.{log}"


def replica(service: str, name: str) -> str:
    """One process of a service, as a receiver. Two words, since a right matches only whole words."""
    return f"{service}.{name}"


def host(name: str) -> str:
    """A sandbox host, as a receiver."""
    return replica("sandboxes", name)


def host_sender(name: str) -> str:
    """A sandbox host that has a bus user of its own, as a sender."""
    return f"{_HOST_SENDER}{name}"


def inbox(sender: str) -> str:
    """Where the replies to one sender's requests start."""
    return f"{INBOXES}{sender}"


def sender_of(subject: str) -> str:
    """The service that sent on this subject."""
    return "sandboxes" if host_of(subject) else subject.split(".")[1]


def host_of(subject: str) -> str | None:
    """The sandbox host that sent on this subject, if it has a bus user of its own."""
    sender = subject.split(".")[1]
    return sender.removeprefix(_HOST_SENDER) if sender.startswith(_HOST_SENDER) else None
