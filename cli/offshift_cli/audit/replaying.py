"""Folding an export's logs with the services' own `evolve`, one log at a time."""

from collections.abc import Callable
from typing import Any

from offshift_chassis import chain
from offshift_chassis.audit.checking import LogCheck
from offshift_chassis.store import fold
from offshift_cli.main import CommandError
from offshift_contracts.envelope import Record
from offshift_contracts.events import SessionStarted
from offshift_contracts.people import DIRECTORY_LOG
from offshift_sessions.core.describe import session_view
from offshift_sessions.core.evolve import evolve
from offshift_sessions.core.state import Session

Folding = tuple[Any, Callable[..., Any]]


def _shared_logs() -> dict[str, Folding]:
    from offshift_projects import keys, state

    return {DIRECTORY_LOG: (state.Directory(), state.evolve), keys.LOG: (keys.KeyRing(), keys.evolve)}


class Replay:
    """`show` gets each session as the API gives it, or the state of the one log that `only` names."""

    def __init__(self, only: str | None, at: int | None, show: Callable[[object], None]) -> None:
        self._only, self._at, self._show = only, at, show
        self._check: LogCheck | None = None
        self._state: Any = None
        self._evolve: Callable[..., Any] = evolve
        self._position = self._shown = 0

    def take(self, check: LogCheck, line: bytes) -> None:
        if check is not self._check:
            self._end_log()
            self._check, self._position = check, 0
            self._state, self._evolve = self._folding(check, line) or (None, evolve)
        if self._state is None or (self._at and check.position > self._at):
            return
        if chain.split(line)[2] == chain.NO_CONTENT:
            raise CommandError(
                f"{check.log} cannot be replayed: the export leaves out position {check.position}."
                " Export it whole, or stop earlier with --at"
            )
        try:
            self._state = fold(self._evolve, self._state, Record.model_validate_json(line))
        except (ValueError, LookupError) as error:
            raise CommandError(f"{check.log} cannot be replayed past position {self._position}: {error}") from None
        self._position = check.position

    def finish(self) -> None:
        self._end_log()
        if not self._shown and (self._only or self._at):
            what = f"log named {self._only}" if self._only else "session"
            raise CommandError(f"the export has no {what}{f' that reaches position {self._at}' if self._at else ''}")

    def _folding(self, check: LogCheck, first: bytes) -> Folding | None:
        if self._only not in (None, check.log):
            return None
        if f".{SessionStarted.message_name}." in chain.type_of(first):
            return Session(), evolve
        if self._only and self._only not in _shared_logs():
            raise CommandError(f"only sessions and the logs {' and '.join(_shared_logs())} can be replayed", 2)
        return _shared_logs()[self._only] if self._only else None

    def _end_log(self) -> None:
        if self._check and self._state is not None and self._position == (self._at or self._position):
            self._shown += 1
            if isinstance(self._state, Session):
                self._show(session_view(self._state, self._position).model_dump(mode="json"))
            else:
                state = self._state.model_dump(mode="json")
                self._show({"log": self._check.log, "position": self._position, "state": state})
