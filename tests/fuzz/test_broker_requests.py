"""What a sandbox sends to its broker. No host is allowed and no model is set, so nothing leaves."""

import asyncio
import gzip
import json
import re
import socket
from contextlib import suppress

import pytest
import uvloop
from hypothesis import example
from hypothesis import strategies as st

from offshift_contracts.tools import CallTool, ToolReply
from offshift_sandboxes.broker import Upstream, limits
from offshift_sandboxes.broker.api import Api
from offshift_sandboxes.broker.proxy import Proxy, ProxyError, read_request
from offshift_sandboxes.broker.usage import Meter
from tests.broker.inside import NoTools, RecordingGuest
from tests.fuzz.making import ANY_JSON, damaged, fuzz, misshapen, nested, pieces_of

HEAD = b"GET http://a.example:81/b?c HTTP/1.1\r\nHost: a.example\r\nAccept: */*\r\n\r\n"
ADDRESSES = pieces_of("http://", "a", ".", ":", "@", "[", "]", "::1", "%", "/", "\\", "#", "?", "80", "99999", "\xe9")
HEADERS = pieces_of("Accept: a", "Host: b", "Content-Length: 1", "\r", "\n", "\r\nRange:", " ", "\0")
HEADS = damaged(HEAD) | st.builds(
    lambda *parts: "{}{} HTTP/1.1\r\n{}\r\n\r\n".format(*parts).encode("latin-1"),
    st.sampled_from(["CONNECT ", "GET http://", "GET http://a/", "POST "]),
    ADDRESSES,
    HEADERS,
)
QUESTION = {"name": "a", "kind": "choice", "text": "Which?", "choices": ["b"]}
ASK = {"id": 1, "method": "tools/call", "params": {"name": "ask", "arguments": {"questions": [QUESTION]}}}
CLICK = {"id": 1, "method": "tools/call", "params": {"name": "browser_click", "arguments": {"name": "Buy"}}}


class Lent(NoTools):
    async def call(self, tool, arguments):
        """As over the bus."""
        CallTool.model_validate_json(CallTool(session="s", call="c", tool=tool, arguments=arguments).model_dump_json())
        return ToolReply(text="Done")


@pytest.fixture(scope="module")
def reply_to():
    async def exchange(channel, request):
        guest, (ours, theirs) = RecordingGuest(), socket.socketpair()
        guest.lent_tools = Lent()
        serving = asyncio.create_task(channel(guest, upstream).serve(theirs))
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        writer.write(request)
        # The API takes a closed half for a sandbox that has hung up.
        if channel is Proxy:
            writer.write_eof()
        reply = await reader.read()
        writer.close()
        with suppress(OSError):
            await serving
        return reply

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        upstream = runner.run(Upstream([]).__aenter__())
        yield lambda channel, request: runner.run(exchange(channel, request))
        runner.run(upstream.__aexit__(None, None, None))


def posted(reply_to, body, headers=b""):
    request = b"POST /mcp HTTP/1.0\r\n%bContent-Length: %d\r\n\r\n%b" % (headers, len(body), body)
    head, _, answer = reply_to(Api, request).partition(b"\r\n\r\n")
    return int(head.split()[1]), answer


@fuzz(head=HEADS)
def test_the_proxy_answers_any_head_with_one_clean_refusal(reply_to, head):
    assert re.fullmatch(rb"HTTP/1.1 40[03] [ -~]+(\r\n[ -~]+){3}\r\n\r\noffshift: [ -~]+\n", reply_to(Proxy, head))


@example(head=HEAD.replace(b"*/*", b"*/*\nHost: b.example"))
@fuzz(head=HEADS)
def test_a_head_that_is_passed_on_names_only_the_host_that_was_checked(head):
    with suppress(ProxyError):
        request = read_request(head.partition(b"\r\n\r\n")[0] + b"\r\n\r\n")
        for passed in filter(None, [request.head, request.download]):
            # Many servers take a bare line feed for the end of a line.
            [host] = [line for line in passed.splitlines() if line.lower().startswith(b"host:")]
            assert request.name.encode() in host


@fuzz(message=st.one_of(misshapen(call, ANY_JSON | st.just("\ud800")) for call in (ASK, CLICK)), data=st.data())
def test_a_tool_call_of_any_shape_gets_an_answer_of_json_rpc(reply_to, message, data):
    body = json.dumps(message).encode()
    status, answer = posted(reply_to, data.draw(st.just(body) | damaged(body)))
    assert status == 202 or (status in (200, 400) and json.loads(answer)["jsonrpc"] == "2.0")


def test_a_tool_call_past_a_limit_is_refused(reply_to):
    padded = json.dumps(CLICK).encode().ljust(limits.TOOL_BODY_BYTES + 1)
    assert posted(reply_to, gzip.compress(padded), b"Content-Encoding: gzip\r\n")[0] == 413
    deep = CLICK | {"params": {"name": "browser_click", "arguments": {"name": nested(300)}}}
    assert json.loads(posted(reply_to, json.dumps(deep).encode())[1])["error"]["code"] == -32700


USAGE = {"input_tokens": 5, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 1}}
EVENT = {"type": "a", "response": {"usage": USAGE, "error": {"message": "No"}}, "error": {}, "choices": [{}]}


@fuzz(event=misshapen(EVENT), data=st.data())
def test_a_model_s_event_of_any_shape_is_counted_as_whole_numbers(event, data):
    meter, line = Meter(), b"data: " + json.dumps(event).encode()
    meter.read_line(data.draw(st.just(line) | damaged(line)))
    assert all(type(count) is int and 0 <= count < 2**33 for count in meter.tokens)
    assert meter.error is None or isinstance(meter.error, str)
