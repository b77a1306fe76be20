"""Each way in and each way out, on a small and a large input."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from benchmarks.bench import OUTPUT, SESSIONS, Bench, Figure, Figures, median_of
from offshift_cli.demo.script import Say
from offshift_contracts.commands import ReleaseSandbox
from offshift_contracts.people import ADMIN
from tests.a2a import wire
from tests.bots import world
from tests.harness import Stack, wait_until

OUTPUTS = {"1 line": "echo done", "5 MB": "head -c 3750000 /dev/urandom | base64"}
CHANGES = {
    "1 line": "echo more >> README.md",
    "5,000 files": "mkdir many; for n in $(seq 5000); do echo $n > many/$n; done",
    "200 MB": "for n in $(seq 10); do head -c 20000000 /dev/urandom > $n.bin; done",
}


async def _seconds(work: Callable[[], object]) -> float:
    began = time.time()
    await asyncio.to_thread(work)
    return time.time() - began


async def commands(bench: Bench) -> Figures:
    repository, run = bench.repository(), partial(bench.stack.cli, check=True)
    for size, script in OUTPUTS.items():
        job = partial(run, "run", repository.url, script, "--agent=shell")
        yield await median_of(f"`offshift run`, printing {size}", partial(_seconds, job), times=3)
        session = bench.stack.wait(bench.stack.start(repository, script))["session"]
        for command in ("events", "watch", "why"):
            name = f"`offshift {command}`, after printing {size}"
            yield await median_of(name, partial(_seconds, partial(run, command, session)), times=3)
    yield await median_of("`offshift list`", partial(_seconds, partial(run, "list")))


async def a2a(bench: Bench) -> Figures:
    repository, client = bench.repository(), wire.Wire(bench.stack)

    def complete(script: str) -> dict[str, object]:
        task = client.send(wire.message(script, repository))
        assert wire.state(task) == wire.COMPLETED, task
        return task

    for size, script in OUTPUTS.items():
        name = f"A2A: send a task that prints {size}, to its end"
        yield await median_of(name, partial(_seconds, partial(complete, script)), times=3)
        yield await median_of("A2A: get that task", partial(_seconds, partial(client.get, complete(script))))


async def saving(bench: Bench) -> Figures:
    """One run of each."""
    repository, stack = bench.repository(), bench.stack
    for size, script in CHANGES.items():
        session = await bench.start(repository, f"{script}; echo written", publish=False)
        async with bench.watch(session) as watcher:
            await watcher.until(OUTPUT)
            began = time.time()
            await watcher.completed()
            yield Figure(f"checkpoint, {size}", 1000 * (time.time() - began), "ms")

            seconds = await _seconds(lambda: stack.api.get(f"{SESSIONS}/{session}/diff").raise_for_status())  # noqa: B023
            yield Figure(f"diff, {size}", 1000 * seconds, "ms")

            await asyncio.to_thread(world.ask, stack, ReleaseSandbox(person=ADMIN, session=session))
            began = time.time()
            await bench.send(session, "echo restored")
            await watcher.until(OUTPUT)
            yield Figure(f"restore in a new sandbox, to first output, {size}", 1000 * (time.time() - began), "ms")
            await watcher.completed()

            began = time.time()
            stack.api.post(f"{SESSIONS}/{session}/publish").raise_for_status()
            await watcher.completed()
            yield Figure(f"publish, {size}", 1000 * (time.time() - began), "ms")


async def bots(bench: Bench) -> Figures:
    """Against the platforms' stand-ins, with Claude Code and the scripted model."""
    bench.stack.down()
    for name in world.PLATFORMS:
        repositories = {"shop": bench.repository(), "broken": bench.repository()}
        with (
            world.make_driver(name, repositories) as driver,
            Stack(bench.directory / name, **bench.model.settings, **world.settings_of(driver)) as stack,
        ):
            await asyncio.to_thread(world.furnish, stack, repositories, [driver])

            def ask(answer: str, driver=driver) -> None:
                thread = driver.new_thread()
                driver.deliver(driver.say(thread, bench.model.script(Say(answer))))
                wait_until(lambda: driver.replies(thread))
                assert "Done." in driver.replies(thread)[0]

            for size, answer in {"1 line": "Nothing to do.", "60 KB": "A long line of an answer.\n" * 2300}.items():
                yield await median_of(
                    f"{name}: request to an answer of {size}", partial(_seconds, partial(ask, answer)), 3
                )
