"""What the three model APIs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from offshift_cli.demo.script import Entry

Json = dict[str, Any]

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 120, 20, 30
"""What every reply claims to have used. The cached tokens are part of the input."""


class Malformed(Exception):
    pass


@dataclass(frozen=True)
class Offered:
    name: str
    namespace: str | None = None
    description: str = ""


@dataclass(frozen=True)
class ToolUse:
    call: str
    tool: Offered
    arguments: Mapping[str, Any] | str


@dataclass(frozen=True)
class Reply:
    id: str
    model: str
    thought: str = ""
    text: str = ""
    tool_use: ToolUse | None = None
    stopped_by: Literal["refusal", "length", None] = None


class Api(ABC):
    """One API's requests and replies. A request that lacks a field may raise any `LookupError` or `TypeError`."""

    path: str
    names_events = True

    def key(self, headers: Mapping[str, str]) -> str:
        return headers.get("Authorization", "").removeprefix("Bearer ")

    def error(self, status: int, message: str) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    @abstractmethod
    def conversation(self, body: Json, headers: Mapping[str, str]) -> Iterator[Entry]: ...

    @abstractmethod
    def offered(self, body: Json) -> Iterator[Offered]: ...

    @abstractmethod
    def whole(self, reply: Reply) -> Json: ...

    @abstractmethod
    def frames(self, reply: Reply, body: Json) -> Iterator[Json]: ...


def texts(content: str | list[Json] | None) -> list[str]:
    return [content] if isinstance(content, str) else [part["text"] for part in content or () if "text" in part]


def halves(text: str) -> list[str]:
    """Streams carry everything in two pieces, so that a reader must join them."""
    return [text[: len(text) // 2], text[len(text) // 2 :]]
