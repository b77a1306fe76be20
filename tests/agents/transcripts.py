def transcript(stack, session):
    """Each transcript event as its name and its data."""
    events = [record for record in stack.events(session) if record["type"].startswith("offshift.transcript.")]
    return [(record["type"].split(".")[2], record["data"]) for record in events]


def only(events, wanted):
    return [data for name, data in events if name == wanted]


def joined(events, wanted):
    return "".join(data["text"] for data in only(events, wanted))
