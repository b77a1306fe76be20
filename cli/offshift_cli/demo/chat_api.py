"""OpenAI's Chat Completions API, with the `reasoning_content` that compatible servers add."""

import json
from collections.abc import Iterator, Mapping

from offshift_cli.demo.script import Entry
from offshift_cli.demo.wire import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Api,
    Json,
    Offered,
    Reply,
    halves,
    texts,
)

EARLY_STOPS = {"refusal": "content_filter", "length": "length"}


class Chat(Api):
    path = "/v1/chat/completions"
    names_events = False

    def conversation(self, body: Json, headers: Mapping[str, str]) -> Iterator[Entry]:
        for message in body["messages"]:
            if message["role"] in ("user", "assistant"):
                yield from (Entry(message["role"], text) for text in texts(message.get("content")))
                yield from (Entry("call", call["id"]) for call in message.get("tool_calls", ()))
            elif message["role"] == "tool":
                yield Entry("result", "".join(texts(message["content"])))

    def offered(self, body: Json) -> Iterator[Offered]:
        return (Offered(tool["function"]["name"]) for tool in body.get("tools", ()))

    def whole(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text, "reasoning_content": reply.thought}
        if use := reply.tool_use:
            function = {"name": use.tool.name, "arguments": json.dumps(use.arguments)}
            message["tool_calls"] = [{"id": use.call, "type": "function", "function": function}]
        reason = EARLY_STOPS[reply.stopped_by] if reply.stopped_by else "tool_calls" if reply.tool_use else "stop"
        return {
            "id": f"chatcmpl-{reply.id}",
            "object": "chat.completion",
            "created": 0,
            "model": reply.model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": INPUT_TOKENS,
                "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
                "completion_tokens": OUTPUT_TOKENS,
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }

    def frames(self, reply: Reply, body: Json) -> Iterator[Json]:
        whole = self.whole(reply)
        (choice,) = whole["choices"]
        message = choice["message"]
        deltas: list[Json] = [{"role": "assistant"}]
        deltas += [{name: half} for name in ("reasoning_content", "content") for half in halves(message[name]) if half]
        deltas += [{"tool_calls": [{"index": 0, **call}]} for call in message.get("tool_calls", ())]
        chunk = {**whole, "object": "chat.completion.chunk", "usage": None}
        for delta in deltas:
            yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        if (body.get("stream_options") or {}).get("include_usage"):
            yield {**chunk, "choices": [], "usage": whole["usage"]}
