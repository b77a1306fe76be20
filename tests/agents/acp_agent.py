"""A small ACP agent for a sandbox. It writes every message, both ways, to `wire.jsonl` for a check of their shapes."""

import json
import subprocess
import sys
from pathlib import Path


def record(message):
    with Path("wire.jsonl").open("a") as wire:
        print(json.dumps(message), file=wire)
    return message


def send(**message):
    print(json.dumps(record({"jsonrpc": "2.0", **message})), flush=True)


def receive():
    return record(json.loads(sys.stdin.readline()))


def update(name, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": name, **fields}})


def request(method, **params):
    send(id=method, method=method, params={"sessionId": "s", **params})
    return receive()


def text(words):
    return {"type": "text", "text": words}


def tool_names(server):
    listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    reply = subprocess.check_output([server["command"], *server["args"]], input=f"{listing}\n", text=True)
    return " ".join(tool["name"] for tool in json.loads(reply)["result"]["tools"])


def work(prompt, server):
    if prompt == "crash":
        sys.exit("out of ideas")
    update("agent_thought_chunk", content=text("Hmm."))
    update("plan", entries=[{"content": "List", "priority": "high", "status": "in_progress"}])
    update("tool_call", toolCallId="t", title="List the tools", kind="execute", status="pending")
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
    permission = request("session/request_permission", toolCall={"toolCallId": "t"}, options=options)
    listed = [{"type": "content", "content": text(tool_names(server))}]
    update("tool_call_update", toolCallId="t", status="completed", content=listed)
    unknown = request("fs/read_text_file", path="/workspace/README.md")
    for piece in prompt, f" {permission['result']['outcome']['optionId']}", f" {unknown['error']['code']}":
        update("agent_message_chunk", content=text(piece))


if __name__ == "__main__":
    print("A banner that is not JSON", flush=True)
    send(id=receive()["id"], result={"protocolVersion": 1})
    opening = receive()
    send(id=opening["id"], result={"sessionId": "s"})
    while prompting := receive():
        work(prompting["params"]["prompt"][0]["text"], opening["params"]["mcpServers"][0])
        send(id=prompting["id"], result={"stopReason": "end_turn"})
