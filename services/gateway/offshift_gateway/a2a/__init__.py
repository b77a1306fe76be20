"""The A2A protocol, as a view of the session log. Only `pushes` loads at start, so it must not import the SDK."""
