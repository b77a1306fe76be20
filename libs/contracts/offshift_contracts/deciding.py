"""What the services' pure rules build on. It is here because they may import no adapter."""

from collections.abc import Callable
from datetime import datetime
from typing import Generic, TypeVar

from offshift_contracts.message import Event, Stamp

S = TypeVar("S")


class Deciding(Generic[S]):
    """A decision in the making: the events so far, and the state that they lead to."""

    def __init__(self, state: S, evolve: Callable[[S, Event, Stamp], S], now: datetime) -> None:
        self.state, self.now = state, now
        self.events: list[Event] = []
        self._evolve, self._stamp = evolve, Stamp(now, "", "")

    def record(self, event: Event) -> None:
        self.events.append(event)
        self.state = self._evolve(self.state, event, self._stamp)
