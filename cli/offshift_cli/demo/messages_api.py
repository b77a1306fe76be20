"""Anthropic's Messages API."""

import json
from collections.abc import Iterator, Mapping

from offshift_cli.demo.script import Entry
from offshift_cli.demo.wire import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Api,
    Json,
    Malformed,
    Offered,
    Reply,
    halves,
    texts,
)

ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}

EARLY_STOPS = {"refusal": "refusal", "length": "max_tokens"}


class Messages(Api):
    path = "/v1/messages"

    def key(self, headers: Mapping[str, str]) -> str:
        return headers.get("x-api-key") or super().key(headers)

    def error(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": ERROR_TYPES.get(status, "api_error"), "message": message}}

    def conversation(self, body: Json, headers: Mapping[str, str]) -> Iterator[Entry]:
        if "anthropic-version" not in headers or body["max_tokens"] < 1:
            raise Malformed("The anthropic-version header and a positive max_tokens are required.")
        for message in body["messages"]:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "text" and message["role"] != "system":
                    yield Entry(message["role"], block["text"])
                elif block["type"] == "tool_use":
                    yield Entry("call", block["id"])
                elif block["type"] == "tool_result":
                    yield Entry("result", "".join(texts(block.get("content"))))

    def offered(self, body: Json) -> Iterator[Offered]:
        return (Offered(tool["name"]) for tool in body.get("tools", ()))

    def whole(self, reply: Reply) -> Json:
        content: list[Json] = []
        if reply.thought:
            content.append({"type": "thinking", "thinking": reply.thought, "signature": "c2NyaXB0ZWQ="})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        if use := reply.tool_use:
            content.append({"type": "tool_use", "id": use.call, "name": use.tool.name, "input": use.arguments})
        usual_stop = "tool_use" if reply.tool_use else "end_turn"
        return {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": content,
            "stop_reason": EARLY_STOPS[reply.stopped_by] if reply.stopped_by else usual_stop,
            "stop_sequence": None,
            "usage": {
                "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
                "cache_read_input_tokens": CACHED_TOKENS,
                "cache_creation_input_tokens": 0,
                "output_tokens": OUTPUT_TOKENS,
            },
        }

    def frames(self, reply: Reply, body: Json) -> Iterator[Json]:
        whole = self.whole(reply)
        opening: Json = {**whole, "content": [], "stop_reason": None, "usage": {**whole["usage"], "output_tokens": 1}}
        yield {"type": "message_start", "message": opening}
        for index, block in enumerate(whole["content"]):
            empty, deltas = _pieces(block)
            yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}


def _pieces(block: Json) -> tuple[Json, list[Json]]:
    """A block's fields as they start, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(block["thinking"])]
        signing = {"type": "signature_delta", "signature": block["signature"]}
        return {"thinking": "", "signature": ""}, [*deltas, signing]
    arguments = json.dumps(block["input"])
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in halves(arguments)]
