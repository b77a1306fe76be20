"""An ACP agent that counts to its prompt: first in one text, which waits half-way for SIGUSR1, then in calls."""

import json
import signal
import sys


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def count(end):
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    say("**" + " ".join(f"#{number};" for number in range(20)) + " and so on" * 20)
    signal.sigwait({signal.SIGUSR1})
    say("".join(f" #{number};" for number in range(20, 40)) + " end**")
    # Each result comes after the next call, so that some fall on the other side of any cut.
    for number in range(40, end + 1):
        if number < end:
            update("tool_call", toolCallId=str(number), kind="search", title=f"#{number};")
        if number > 40:
            update("tool_call_update", toolCallId=str(number - 1), status="completed")


for request in map(json.loads, sys.stdin):
    if request["method"] == "initialize":
        send(id=request["id"], result={"protocolVersion": 1})
    elif request["method"] == "session/new":
        send(id=request["id"], result={"sessionId": "s"})
    elif request["method"] == "session/prompt":
        count(int(request["params"]["prompt"][0]["text"].split()[-1]))
        send(id=request["id"], result={"stopReason": "end_turn"})
