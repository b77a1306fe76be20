"""The model endpoint: relays inference requests, and adds the key that the sandbox never sees."""

import asyncio
import io
import re
from collections.abc import AsyncIterator
from functools import cached_property

import aiohttp
from aiohttp import web
from yarl import URL

from offshift_chassis.scrub import Scrubber
from offshift_contracts.access import ModelAccess
from offshift_contracts.limits import FAILURE_CHARACTERS, keep_start
from offshift_sandboxes.broker import limits
from offshift_sandboxes.broker.guest import Guest
from offshift_sandboxes.broker.upstream import Upstream
from offshift_sandboxes.broker.usage import Meter, error_message

# Files, batches and administration stay shut: the key may be good for them, but a sandbox has no business there.
_PAID_ROUTES = {
    "anthropic": ("/v1/messages",),
    "openai": ("/v1/responses", "/v1/responses/compact", "/v1/chat/completions"),
}
_FREE_ROUTES = re.compile(r"POST /v1/messages/count_tokens|GET /v1/models(/\w[\w.:@-]*)*")
# Lists of what may pass, since some gateways take a header that says where to send the key.
_REQUEST_HEADERS = re.compile(
    r"accept|content-type|user-agent|anthropic-(version|beta)|openai-beta|x-app|originator|session[-_]id"
    r"|x-(stainless|claude-code|codex)-[\w-]+"
)
_REPLY_HEADERS = re.compile(
    r"content-type|retry-after(-ms)?|(x-)?request-id|x-should-retry|(anthropic|x)-ratelimit-[\w-]+|x-codex-[\w-]+"
)
_STREAMED = re.compile(rb'"stream"\s*:\s*true')
_ERROR_TYPES = {400: "invalid_request_error", 404: "not_found_error", 413: "request_too_large"}
_INLINE_BYTES = 32 * 1024


def error_reply(status: int, message: str) -> web.Response:
    """In a shape that the clients of both providers read."""
    error = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}
    headers = {"x-should-retry": "false"} if status < 500 else {}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)


class ModelEndpoint:
    def __init__(self, guest: Guest, upstream: Upstream) -> None:
        self._guest, self._upstream = guest, upstream
        self._room = asyncio.Semaphore(limits.MODEL_REQUESTS_AT_ONCE)
        self._has_thread = asyncio.Lock()

    async def serve(self, request: web.BaseRequest, path: str) -> web.StreamResponse:
        access = self._guest.model
        if access is None:
            return error_reply(400, "this sandbox may not use a model")
        is_paid = request.method == "POST" and path in _PAID_ROUTES[access.provider]
        if not is_paid and not _FREE_ROUTES.fullmatch(f"{request.method} {path}"):
            return error_reply(404, f"offshift relays only the inference routes of {access.provider}")
        async with self._room:
            body = await request.clone(client_max_size=limits.MODEL_BODY_BYTES).read()
            if len(body) > _INLINE_BYTES:
                async with self._has_thread:
                    body = await asyncio.to_thread(self._prepared, path, body)
            else:
                body = self._prepared(path, body)
            if is_paid and (refusal := self._guest.model_refusal()) is not None:
                return error_reply(400, refusal)
            return await _Call(self._guest, self._upstream, access, request, is_paid).relay(path, body)

    def _prepared(self, path: str, body: bytes) -> bytes:
        if len(body) > limits.MODEL_BODY_MARKS and sum(map(body.count, b",[{")) > limits.MODEL_BODY_MARKS:
            reason = f"a request may have {limits.MODEL_BODY_MARKS:,} commas and opening brackets"
            raise web.HTTPRequestEntityTooLarge(limits.MODEL_BODY_BYTES, len(body), text=reason)
        if path == "/v1/chat/completions":
            body = _asking_for_usage(body)
        return self._guest.scrubber.scrub_bytes(body)


def _asking_for_usage(body: bytes) -> bytes:
    """A streamed chat completion says what it cost only when asked. Parsing the body for this would be slow."""
    if _STREAMED.search(body) and b'"stream_options"' not in body:
        return body.rstrip().removesuffix(b"}") + b',"stream_options":{"include_usage":true}}'
    return body


class _Call:
    """One request to the provider. The guest hears how it went once, before the agent does."""

    def __init__(
        self, guest: Guest, upstream: Upstream, access: ModelAccess, request: web.BaseRequest, is_paid: bool
    ) -> None:
        self._guest, self._upstream, self._access, self._request = guest, upstream, access, request
        self._credentials = upstream.company.model_headers(access)
        self._meter = Meter()
        self._must_report = is_paid

    @cached_property
    def _key_mask(self) -> Scrubber:
        """For errors only: a local server's key may be an ordinary word, which the model is free to say."""
        return Scrubber(
            [self._access.key or "", *(value.removeprefix("Bearer ") for value in self._credentials.values())]
        )

    async def relay(self, path: str, body: bytes) -> web.StreamResponse:
        scrub = self._guest.scrubber.scrub
        url = URL(self._access.base_url + path).with_query([(k, scrub(v)) for k, v in self._request.query.items()])
        data = io.BytesIO(body) if len(body) > _INLINE_BYTES else body or None
        proxy = self._upstream.company.proxy_for(url.host or "", url.port or 0)
        try:
            async with self._upstream.http.request(
                self._request.method, url, data=data, headers=self._headers(), proxy=proxy, allow_redirects=False
            ) as reply:
                headers = [(name, v) for name, v in reply.headers.items() if _REPLY_HEADERS.fullmatch(name.lower())]
                if reply.status == 200 and reply.content_type == "text/event-stream":
                    return await self._relay_stream(reply, web.StreamResponse(headers=headers))
                return web.Response(status=reply.status, headers=headers, body=await self._read_whole(reply))
        except (aiohttp.ClientError, TimeoutError) as error:
            message = self._key_mask.scrub(f"the model endpoint {url.origin()} did not answer: {_cause(error)}")
            self._report(failure=message)
            return error_reply(502, message)
        finally:
            # If the sandbox hung up, what was used until then still counts.
            self._report()

    def _headers(self) -> dict[str, str]:
        headers = {
            name.lower(): self._guest.scrubber.scrub(value)
            for name, value in self._request.headers.items()
            if _REQUEST_HEADERS.fullmatch(name.lower()) and value.isascii() and value.isprintable()
        }
        return headers | self._credentials

    async def _read_whole(self, reply: aiohttp.ClientResponse) -> bytes:
        whole = bytearray()
        async for chunk in reply.content.iter_any():
            whole += chunk
            _check_size(whole)
        body = bytes(whole)
        if reply.status >= 300:
            self._report(reply.status, error_message(body) or f"{reply.status} {reply.reason}")
            return self._key_mask.scrub_bytes(body)
        self._meter.read_body(body)
        self._report()
        return self._key_mask.scrub_bytes(body) if self._meter.error else body

    async def _relay_stream(self, reply: aiohttp.ClientResponse, response: web.StreamResponse) -> web.StreamResponse:
        cut = "the model's stream ended before the reply was complete"
        try:
            await response.prepare(self._request)
            async for lines in _whole_lines(reply.content):
                for line in lines.splitlines():
                    self._meter.read_line(line)
                if self._meter.is_over:
                    self._report()
                await response.write(self._key_mask.scrub_bytes(lines) if self._meter.error else lines)
        except (aiohttp.ClientError, OSError) as error:
            transport = self._request.transport
            if transport is None or transport.is_closing():
                return response
            if not self._meter.is_complete:
                self._report(failure=f"{cut}: {_cause(error)}")
                # Without the last chunk, so that the agent sees a broken stream too.
                transport.close()
        self._report(failure=None if self._meter.is_complete else cut)
        return response

    def _report(self, status: int | None = None, failure: str | None = None) -> None:
        if not self._must_report:
            return
        self._must_report = False
        failure = self._meter.error or failure
        if any(self._meter.tokens) or (self._meter.is_complete and not failure):
            self._guest.model_used(*self._meter.tokens)
        if failure:
            scrubbed = self._guest.scrubber.scrub(self._key_mask.scrub(failure))
            self._guest.model_failed(status, keep_start(scrubbed, FAILURE_CHARACTERS // 2))


async def _whole_lines(content: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """All complete lines, as soon as they are there. No client acts on less than a line."""
    rest = bytearray()
    async for chunk in content.iter_any():
        lines, newline, start = chunk.rpartition(b"\n")
        if newline:
            yield b"".join((rest, lines, newline))
            rest.clear()
        rest += start
        _check_size(rest)
    if rest:
        yield bytes(rest)


def _check_size(reply: bytearray) -> None:
    if len(reply) > limits.MODEL_BODY_BYTES:
        raise aiohttp.ClientPayloadError(f"the reply is longer than {limits.MODEL_BODY_BYTES:,} bytes")


def _cause(error: Exception) -> str:
    return str(error) or type(error).__name__
