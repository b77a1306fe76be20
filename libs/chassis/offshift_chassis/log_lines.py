"""What a process says of its work: one JSON object a line, on standard error."""

import logging
import sys
from contextlib import suppress

import structlog
from structlog.typing import Processor


class _Lines(structlog.PrintLogger):
    def msg(self, message: str) -> None:
        with suppress(OSError):  # A line that a full disk has no room for must not end the work that it tells of.
            super().msg(message)

    info = warning = error = exception = critical = msg


def log_as_json() -> None:
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        structlog.processors.EventRenamer("action"),
    ]
    as_json = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*processors, as_json],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: _Lines(sys.stderr),
    )
    # Libraries log through the standard library.
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(as_json, foreign_pre_chain=processors))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
