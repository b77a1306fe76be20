"""A sandbox's exchange with the sessions service: its reports go out, and its turns and stops come back."""

import time
from collections.abc import Callable

from offshift_chassis.tasks import pause
from offshift_contracts.hosting import SyncSandbox, Turn
from offshift_sandboxes.context import Context
from offshift_sandboxes.driver import Driver


class Assignments:
    def __init__(self, context: Context, driver: Driver, save: Callable[[], None], on_idle: Callable[[], None]) -> None:
        self._context, self._record = context, context.record
        self._driver, self._save, self._on_idle = driver, save, on_idle
        self._turn: Turn | None = None
        self._stop: int | None = None
        self.closing: str | None = None
        self.idle_since: float | None = None

    async def follow(self) -> None:
        """Returns when the sandbox is released."""
        context, record = self._context, self._record
        reporter, lease, directory, pacing = context.reporter, context.lease, context.directory, context.host.pacing
        while True:
            reporter.due.clear()
            self._save()
            is_working = bool(record.turn and not record.turn.over)
            most = pacing.batch_bytes(directory.sandbox, is_working=is_working, backlog=reporter.backlog)
            began = time.monotonic()
            assignment = await context.host.bus.ask(
                SyncSandbox(
                    session=directory.session,
                    sandbox=directory.sandbox,
                    fence=lease.fence,
                    after=record.reported,
                    reports=reporter.batch(most),
                    turn=self._turn.number if self._turn else record.finished_turn,
                ),
                patience=None,
            )
            if assignment.released:
                return
            reporter.confirm(assignment.reported)
            if assignment.turn or assignment.stop != self._stop:
                self._turn, self._stop = assignment.turn or self._turn, assignment.stop
                self.obey_stop()
                context.programs.changed()
            self._note_idleness()
            await pacing.give_way(reporter.backlog, time.monotonic() - began)
            if not record.reports:
                await pause(reporter.due, lease.seconds / 3)

    def close(self, reason: str) -> None:
        self.closing, self.idle_since = reason, None
        self._context.programs.changed()

    def next_turn(self) -> Turn | None:
        return self._turn if self._turn and self._turn.number > self._record.finished_turn else None

    def obey_stop(self) -> None:
        if (turn := self._record.turn) and turn.number == self._stop:
            turn.kill_all, turn.questions = True, {}
            self._driver.end_turn()

    def is_stop_owed(self) -> bool:
        """A stop can come after its turn's end: it crossed the result, or the prompt was waiting for a person."""
        return self._stop == self._record.finished_turn != self._record.stopped_turn

    def _note_idleness(self) -> None:
        record = self._record
        if self.next_turn() or record.reports or record.ended or self.closing or not record.finished_turn:
            self.idle_since = None
        elif self.idle_since is None:
            self.idle_since = time.monotonic()
            self._on_idle()
