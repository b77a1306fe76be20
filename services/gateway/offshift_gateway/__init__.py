"""The HTTP API, its event streams and its callbacks."""
