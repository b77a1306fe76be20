"""What stands before replicas: each connection goes to any of them that accepts it."""

import asyncio
import random
import threading
from contextlib import suppress


class Balancer:
    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._servers = []
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def serve(self, port, replica_ports):
        async def relay(reader, writer):
            with suppress(OSError, asyncio.CancelledError):
                if replica := await _connect(replica_ports):
                    await asyncio.gather(_copy(reader, replica[1]), _copy(replica[0], writer))
            writer.close()

        self._servers.append(self._run(asyncio.start_server(relay, "127.0.0.1", port)))

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _close(self):
        for server in self._servers:
            server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)


async def _connect(ports):
    for port in random.sample(ports, len(ports)):
        with suppress(OSError):
            return await asyncio.open_connection("127.0.0.1", port)
    return None


async def _copy(reader, writer):
    try:
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()
