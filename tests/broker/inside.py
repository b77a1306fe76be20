"""The two sides of a broker: the host's record of a sandbox, and the ports that programs inside it use."""

import asyncio
from contextlib import suppress
from functools import partial

from offshift_chassis.scrub import Scrubber
from offshift_chassis.tasks import Tasks
from offshift_supervisor import layout


class NoTools:
    are_all = False

    async def list(self):
        return []


class RecordingGuest:
    def __init__(self):
        self.model, self.scrubber, self.lent_tools = None, Scrubber(), NoTools()
        self.allowed, self.refusal, self.ask_refusal = set(), None, None
        self.controls, self.reaches, self.refusals, self.uses, self.failures, self.questions = [], [], [], [], [], []

    def control(self, connection):
        self.controls.append(connection)

    async def may_reach(self, host):
        return host in self.allowed

    def reached(self, host):
        self.reaches.append(host)

    def refused(self, host, reason):
        self.refusals.append((host, reason))

    def model_refusal(self):
        return self.refusal

    def model_used(self, input_tokens, output_tokens, cached_tokens):
        self.uses.append((input_tokens, output_tokens, cached_tokens))

    def model_failed(self, status, message):
        self.failures.append((status, message))

    def ask(self, questions):
        if self.ask_refusal:
            raise ValueError(self.ask_refusal)
        self.questions += questions


class Inside:
    """Relays two loopback ports to the broker's channels, as the supervisor does."""

    def __init__(self, path):
        self._path, self._tasks, self._servers, self._writers = path, Tasks(), [], []

    async def __aenter__(self):
        self.proxy_port, self.api_port = [await self._listen(c) for c in (layout.PROXY_CHANNEL, layout.API_CHANNEL)]
        self.proxy, self.api = f"http://127.0.0.1:{self.proxy_port}", f"http://127.0.0.1:{self.api_port}"
        return self

    async def __aexit__(self, *_):
        for each in self._servers + self._writers:
            each.close()
        await self._tasks.__aexit__()

    async def open(self, data):
        """A connection straight to the socket, on which `data` has been sent."""
        reader, writer = await asyncio.open_unix_connection(self._path)
        self._writers.append(writer)
        writer.write(data)
        return reader, writer

    async def _listen(self, channel):
        relay = partial(self._relay, channel)
        server = await asyncio.start_server(lambda *client: self._tasks.spawn(relay(*client)), "127.0.0.1", 0)
        self._servers.append(server)
        return server.sockets[0].getsockname()[1]

    async def _relay(self, channel, reader, writer):
        self._writers.append(writer)
        broker_reader, broker_writer = await self.open(channel)
        await asyncio.gather(_copy(reader, broker_writer), _copy(broker_reader, writer))
        writer.close()
        broker_writer.close()


async def _copy(reader, writer):
    with suppress(OSError, RuntimeError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    with suppress(OSError, RuntimeError):
        writer.write_eof()
