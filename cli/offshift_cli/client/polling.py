"""The pause between two looks at something that has no stream."""

import time

SHORTEST_SECONDS, LONGEST_SECONDS = 0.05, 1


def pause_since(began: float) -> None:
    """Each look takes the processor from the work itself, so the pause is a twentieth of the wait so far."""
    time.sleep(min(max((time.monotonic() - began) / 20, SHORTEST_SECONDS), LONGEST_SECONDS))
