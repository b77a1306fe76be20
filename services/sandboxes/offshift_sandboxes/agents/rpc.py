"""JSON-RPC over lines, which Codex and ACP both speak."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from offshift_contracts.values import Cause
from offshift_sandboxes.agents.conversing import MISSHAPEN, Conversing, Json, send
from offshift_sandboxes.agents.endings import failed
from offshift_sandboxes.agents.interface import Effect, Send, StartOver

METHOD_NOT_FOUND, INVALID_PARAMS = -32601, -32602


class RpcAgent(Conversing):
    """offshift has one request open at a time: a greeting, then opening a conversation, then each prompt."""

    requests_sent: int = 0
    awaited: str | None = None
    """The method of the open request."""

    held_prompt: str = ""
    """Kept until the conversation is open."""

    @abstractmethod
    def answered(self, method: str, result: Json) -> Iterable[Effect]: ...

    @abstractmethod
    def notified(self, method: str, params: Json) -> Iterable[Effect]: ...

    @abstractmethod
    def serve(self, method: str, params: Json) -> Generator[Effect, None, Json | None]:
        """Return the result of the program's own request, or None for a method that offshift lacks."""

    def prompt_failed(self, error: Json) -> Effect:
        return failed(Cause.AGENT_FAILED, describe_error(error))

    def request(self, method: str, params: Json) -> Send:
        self.requests_sent += 1
        self.awaited = method
        return send({"jsonrpc": "2.0", "id": self.requests_sent, "method": method, "params": params})

    def opened(self, conversation: str) -> str:
        """Note that the conversation is open, and give up the held prompt."""
        prompt, self.held_prompt = self.held_prompt, ""
        self.started, self.conversation = True, conversation
        return prompt

    def handle(self, message: Json) -> Iterator[Effect]:
        match message:
            case {"method": str(method), "id": request_id}:
                outcome = yield from self._outcome(method, message.get("params") or {})
                yield send({"jsonrpc": "2.0", "id": request_id, **outcome})
            case {"method": str(method)}:
                yield from self.notified(method, message.get("params") or {})
            case {"id": self.requests_sent} if self.awaited:
                method, self.awaited = self.awaited, None
                yield from self._reply(method, message)

    def _outcome(self, method: str, params: Json) -> Generator[Effect, None, Json]:
        try:
            result = yield from self.serve(method, params)
        except MISSHAPEN as fault:
            return {"error": {"code": INVALID_PARAMS, "message": f"offshift cannot read this request: {fault!r}"}}
        if result is None:
            return {"error": {"code": METHOD_NOT_FOUND, "message": f"offshift does not offer {method}"}}
        return {"result": result}

    def _reply(self, method: str, reply: Json) -> Iterator[Effect]:
        if not (error := reply.get("error")):
            try:
                yield from self.answered(method, reply.get("result") or {})
                return
            except MISSHAPEN as fault:
                # No other line would end the turn.
                error = {"message": f"The agent's answer to {method} cannot be read: {fault!r}"}
        if self.started:
            yield self.prompt_failed(error)
        else:
            yield StartOver() if self.conversation else failed(Cause.AGENT_START_FAILED, describe_error(error))


def describe_error(error: object) -> str:
    if not isinstance(error, dict):
        return str(error)
    data: Any = error.get("data")
    details = data.get("details") or data.get("message") if isinstance(data, dict) else data
    message = str(error.get("message", ""))
    return f"{message}: {details}" if details and str(details) not in message else message
