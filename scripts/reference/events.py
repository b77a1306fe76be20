"""The tables of events, from the contracts."""

from offshift_contracts.message import MESSAGES, Event

from .markdown import code, described, table

SESSION_TOPICS = ("session", "sandbox", "transcript")


def reference() -> str:
    events = [kind for kind in MESSAGES.values() if issubclass(kind, Event)]
    own = (
        (
            f"[`{kind.message_type.removeprefix('offshift.')}`](../schemas/{kind.message_type}.json)",
            described(kind.__name__, kind.__doc__),
        )
        for topic in SESSION_TOPICS
        for kind in sorted(events, key=lambda kind: kind.__module__, reverse=True)
        if kind.topic == topic
    )
    others = (
        (code(topic), ", ".join(sorted(code(kind.message_name) for kind in events if kind.topic == topic)))
        for topic in sorted({kind.topic for kind in events}.difference(SESSION_TOPICS))
    )
    tables = table(("Type, after `offshift.`", "Meaning"), own), table(("Topic of another log", "Events"), others)
    return "\n\n".join(tables)
