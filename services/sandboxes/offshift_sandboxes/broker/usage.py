"""Reading token counts, errors and the end out of a reply of the Messages, Responses or Chat Completions API."""

import json
from dataclasses import dataclass, field
from typing import Any

_FINAL_EVENTS = ("message_stop", "response.completed", "response.incomplete")
_LARGEST_COUNT = 2**31


def _member(value: Any, name: str) -> dict[str, Any]:
    member = value.get(name) if isinstance(value, dict) else None
    return member if isinstance(member, dict) else {}


def _parsed(data: bytes) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def error_message(body: bytes) -> str:
    reply = _parsed(body)
    error = reply.get("error") or _member(reply, "response").get("error") or reply
    message = error.get("message") if isinstance(error, dict) else error
    return message if isinstance(message, str) and message else body.decode(errors="replace").strip()


@dataclass
class Meter:
    error: str | None = None
    is_complete: bool = False
    is_over: bool = False
    """The last event has come. A chat completion is complete a little earlier, before its usage."""

    _counts: dict[str, int] = field(default_factory=dict)

    @property
    def tokens(self) -> tuple[int, int, int]:
        """Input, output, and how much of the input was cached. Anthropic alone counts the cache apart from input."""

        def total(*names: str) -> int:
            return sum(self._counts.get(name, 0) for name in names)

        return (
            total("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens") or total("prompt_tokens"),
            total("output_tokens") or total("completion_tokens"),
            total("cache_read_input_tokens") or total("cached_tokens"),
        )

    def read_body(self, body: bytes) -> None:
        self._read(body)
        self.is_complete = True

    def read_line(self, line: bytes) -> None:
        """One line of an event stream. All three APIs put an event's data on one line."""
        if line.startswith(b"data:"):
            if (data := line[5:].strip()) == b"[DONE]":
                self.is_complete = self.is_over = True
            else:
                self._read(data)

    def _read(self, data: bytes) -> None:
        event = _parsed(data)
        for holder in (event, _member(event, "message"), _member(event, "response")):
            usage = _member(holder, "usage")
            counts = usage | _member(usage, "input_tokens_details") | _member(usage, "prompt_tokens_details")
            # Each count is a running total, and a later event may leave one out or make it null.
            self._counts |= {name: n for name, n in counts.items() if isinstance(n, int) and 0 < n < _LARGEST_COUNT}
        if event.get("error") or event.get("type") in ("error", "response.failed"):
            self.error, self.is_over = self.error or error_message(data), True
        elif event.get("type") in _FINAL_EVENTS:
            self.is_complete = self.is_over = True
        elif isinstance(choices := event.get("choices"), list):
            self.is_complete |= any(isinstance(choice, dict) and choice.get("finish_reason") for choice in choices)
