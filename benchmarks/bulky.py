"""An ACP agent for a sandbox. The prompt `text MIB` or `tool result MIB` makes it send one message of that size."""

import json
import sys

LINE = "src/components/section/module.py:12: def handler(request): return respond(request)\n"


def update(prompt: str) -> dict[str, object]:
    text = LINE * (int(prompt.split()[-1]) * 2**20 // (len(LINE) + 1))
    if prompt.startswith("text"):
        return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    return {"sessionUpdate": "tool_call_update", "toolCallId": "call", "status": "completed", "rawOutput": text}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if prompt := request["params"].get("prompt"):
            print(json.dumps({"method": "session/update", "params": {"update": update(prompt[0]["text"])}}))
        result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
        print(json.dumps({"id": request["id"], "result": result}), flush=True)
