"""How soon a caller hears of a fatal error."""

import os
import signal
import time

from benchmarks.bench import OUTPUT, Bench, Figures, median_of, moment_when
from tests.harness import Receiver
from tests.sandboxes.support import sandbox_id, sandbox_processes

# It leaves time to queue the prompts, and its last words, which the callback carries, are the time.
FAILING_SETUP = "#!/bin/bash\nsleep 0.5\necho at=$EPOCHREALTIME=\nexit 1\n"


async def failures(bench: Bench) -> Figures:
    broken, sound = bench.repository({".offshift/setup.sh": FAILING_SETUP}), bench.repository()

    async def setup_fails() -> float:
        with Receiver() as receiver:
            session = await bench.start(broken, "true", callback_url=receiver.url)
            for _ in range(2):
                await bench.send(session, "true", callback_url=receiver.url)
            await moment_when(lambda: len(receiver.calls) == 3)
        [exited] = {call.json["data"]["error"].rpartition("at=")[2].partition("=")[0] for call in receiver.calls}
        return float(max(call.time for call in receiver.calls)) - float(exited)

    async def sandbox_is_killed() -> float:
        with Receiver() as receiver:
            session = await bench.start(sound, "echo here; sleep 600", callback_url=receiver.url)
            async with bench.watch(session) as watcher:
                await watcher.until(OUTPUT)
            supervisor = max(sandbox_processes(sandbox_id(bench.stack, session)))
            killed = time.time()
            os.kill(supervisor, signal.SIGKILL)
            await moment_when(lambda: receiver.calls)
        assert receiver.calls[0].json["data"]["error_code"] == "sandbox_lost"
        return float(receiver.calls[0].time) - killed

    yield await median_of("a failing setup's exit to the last of three callbacks", setup_fails, times=3)
    yield await median_of("a killed sandbox to its callback", sandbox_is_killed)
