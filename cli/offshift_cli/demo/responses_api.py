"""OpenAI's Responses API."""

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

EARLY_STOPS = {"refusal": "content_filter", "length": "max_output_tokens"}


class Responses(Api):
    path = "/v1/responses"

    def conversation(self, body: Json, headers: Mapping[str, str]) -> Iterator[Entry]:
        for item in _items(body):
            if item.get("role") in ("user", "assistant"):
                yield from (Entry(item["role"], text) for text in texts(item["content"]))
            elif item.get("type") in ("function_call", "custom_tool_call"):
                yield Entry("call", item["call_id"])
            elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
                yield Entry("result", "".join(texts(item["output"])))

    def offered(self, body: Json) -> Iterator[Offered]:
        for holder in (body, *_items(body)):
            for tool in holder.get("tools", ()):
                if tool["type"] == "namespace":
                    for member in tool["tools"]:
                        yield Offered(member["name"], tool["name"], member.get("description", ""))
                else:
                    yield Offered(tool.get("name", tool["type"]), None, tool.get("description", ""))

    def whole(self, reply: Reply) -> Json:
        output: list[Json] = []
        if reply.thought:
            summary = [{"type": "summary_text", "text": reply.thought}]
            output.append({"type": "reasoning", "id": f"rs_{reply.id}", "summary": summary})
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            message = {"type": "message", "role": "assistant", "status": "completed", "content": content}
            output.append({"id": f"msg_{reply.id}", **message})
        if use := reply.tool_use:
            call = {"call_id": use.call, "name": use.tool.name, "namespace": use.tool.namespace}
            if isinstance(use.arguments, str):
                output.append({"type": "custom_tool_call", "input": use.arguments, **call})
            else:
                output.append({"type": "function_call", "arguments": json.dumps(use.arguments), **call})
        return {
            "id": f"resp_{reply.id}",
            "object": "response",
            "created_at": 0,
            "model": reply.model,
            "status": "incomplete" if reply.stopped_by else "completed",
            "incomplete_details": {"reason": EARLY_STOPS[reply.stopped_by]} if reply.stopped_by else None,
            "output": output,
            "parallel_tool_calls": False,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }

    def frames(self, reply: Reply, body: Json) -> Iterator[Json]:
        return ({**event, "sequence_number": number} for number, event in enumerate(_events(self.whole(reply))))


def _items(body: Json) -> list[Json]:
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def _events(whole: Json) -> Iterator[Json]:
    opening: Json = {**whole, "status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    for index, item in enumerate(whole["output"]):
        is_message = item["type"] == "message"
        started = {**item, "status": "in_progress", "content": []} if is_message else item
        yield {"type": "response.output_item.added", "output_index": index, "item": started}
        if is_message:
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            (part,) = item["content"]
            yield {"type": "response.content_part.added", "part": {**part, "text": ""}, **place}
            for half in halves(part["text"]):
                yield {"type": "response.output_text.delta", "delta": half, "logprobs": [], **place}
            yield {"type": "response.content_part.done", "part": part, **place}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{whole['status']}", "response": whole}
