"""An ACP agent for a sandbox. The prompt `COUNT RATE` makes it report that many tool calls; a rate of 0 is no limit."""

import json
import sys
import time


def send(**message: object) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def tick(prompt: int, count: int, rate: int) -> None:
    start = time.time()
    for number in range(count):
        if rate and (early := start + number / rate - time.time()) > 0:
            time.sleep(early)
        path = f"src/components/section_{number % 97}/module_{number}.py"
        given = {"command": f"grep --line-number 'def handler_{number}' {path}", "sent": time.time()}
        call = {"toolCallId": f"call-{prompt}-{number}", "kind": "search", "title": f"Search {path}", "rawInput": given}
        send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": "tool_call", **call}})


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if request["method"] == "initialize":
            send(id=request["id"], result={"protocolVersion": 1})
        elif request["method"] == "session/new":
            send(id=request["id"], result={"sessionId": "s"})
        elif request["method"] == "session/prompt":
            tick(request["id"], *map(int, request["params"]["prompt"][0]["text"].split()[-2:]))
            send(id=request["id"], result={"stopReason": "end_turn"})
