"""How much a sandbox may report at once. A large batch is cheaper for each event, and all others wait behind it."""

import asyncio

from offshift_sandboxes.reporter import BATCH_BYTES

CONSIDERATE_BYTES = 24 * 1024
LONGEST_REST_SECONDS = 0.02


class Pacing:
    def __init__(self) -> None:
        self._quiet: set[str] = set()
        """Those whose agent is at work, and that have little to report."""

    def batch_bytes(self, sandbox: str, *, is_working: bool, backlog: int) -> int:
        self.forget(sandbox)
        most = CONSIDERATE_BYTES if self._quiet else BATCH_BYTES
        if is_working and backlog < CONSIDERATE_BYTES:
            self._quiet.add(sandbox)
        return most

    async def give_way(self, backlog: int, seconds_taken: float) -> None:
        """Beside a quiet one, a sandbox that floods rests for twice as long as its batch took."""
        if self._quiet and backlog >= CONSIDERATE_BYTES:
            await asyncio.sleep(min(2 * seconds_taken, LONGEST_REST_SECONDS))

    def forget(self, sandbox: str) -> None:
        self._quiet.discard(sandbox)
