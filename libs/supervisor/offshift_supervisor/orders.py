"""Carrying out the host's orders, each once, however often connections break."""

import json
from collections.abc import Iterable

from offshift_supervisor import wire
from offshift_supervisor.processes import Processes
from offshift_supervisor.spool import Spool


class Orders:
    def __init__(self, spool: Spool, processes: Processes) -> None:
        self._spool, self._processes, self._obeyed = spool, processes, 0

    def obey(self, lines: Iterable[bytes]) -> None:
        """Those of one connection. A line that was cut off comes again on the next."""
        for line in lines:
            if not line.endswith(b"\n"):
                return
            message, before = json.loads(line), self._obeyed
            self._spool.confirm(message["frame"])
            for order in message["orders"]:
                if order["order"] > self._obeyed:
                    self._obeyed = order["order"]
                    getattr(self._processes, order["verb"])(**order["arguments"])
            if self._obeyed > before:
                self._spool.add(wire.OBEYED, 0, b"%d" % self._obeyed)
