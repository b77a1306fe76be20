"""Who may call each route. Every module here has a `RULES` table, and `NAMES` for its own path parameters."""

from typing import NamedTuple


class Rule(NamedTuple):
    """`least` is the lowest rank that is let through, and `then` the status that it gets."""

    least: str
    then: int
    body: object = None
    denied: int = 403


SESSION, PROJECT = "/sessions/{session}", "/projects/{project}"
