"""One run: conversations go on side by side, and each prompt that is sent may set off the next fault."""

import asyncio
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import aiohttp

from tests.chaos import checks
from tests.chaos.bots import BotCaller, set_up_bots
from tests.chaos.callers import HttpCaller
from tests.chaos.faults import Saboteur
from tests.chaos.plan import plan_conversations, plan_faults
from tests.chaos.watching import watch
from tests.harness import Receiver, Repository, Stack, eventually, wait_until

PROCESSES = ("postgres", "nats", "sessions", "sandboxes", "publisher", "projects")
CONVERSATIONS_AT_ONCE = 8
# Less room than conversations, so that prompts wait, and follow-ups start from checkpoints.
SETTINGS = {"max_sandboxes": 5, "idle_seconds": 2, "lease_seconds": 4}
# The only limit on time: a slow machine still makes progress.
STALL_SECONDS = 90


def run_chaos(directory, *, prompts, faults, seed, bots=(), say=print):
    """The broken promises, in words. The stack's state and logs stay in `directory`."""
    with ExitStack() as opened:
        witness = opened.enter_context(Receiver())
        repository = Repository(directory / "repository", {"README.md": "# Chaos\n"})
        bot_callers = [BotCaller(name, repository) for name in bots]
        callers = [opened.enter_context(caller) for caller in (HttpCaller(), *bot_callers)]
        conversations = plan_conversations(seed, prompts, callers)
        processes = dict.fromkeys((*PROCESSES, *(name for caller in callers for name in caller.services)))
        settings = SETTINGS | dict.fromkeys(("allowed_hosts", "private_hosts"), urlsplit(witness.url).netloc)
        for caller in callers:
            settings |= caller.settings
        with Stack(directory / f"state-{time.time_ns()}", separate=True, **settings) as stack:
            if bots:
                set_up_bots(stack, repository, bot_callers)
            run = Run(stack, conversations, plan_faults(seed, faults, processes), witness.url, say)
            if stalled := asyncio.run(run.to_the_end(callers, repository)):
                return stalled
            stack.wait_healthy()
            problems = _lasting(lambda: checks.sandbox_leftovers(stack))
            for conversation in conversations:
                problems += checks.check_conversation(conversation, stack, repository)
            problems += [found for caller in bot_callers for found in caller.driver.stand_in.violations]
            problems += checks.check_runs(conversations, witness)
            problems += checks.check_no_others(conversations, stack, repository)
        return problems + _lasting(lambda: checks.stack_leftovers(stack))


def _lasting(leftovers):
    with suppress(AssertionError):
        wait_until(lambda: not any(leftovers()), STALL_SECONDS)
    return list(leftovers())


class Run:
    def __init__(self, stack, conversations, faults, witness_url, say):
        self._stack, self._conversations, self._faults, self._witness_url = stack, conversations, faults, witness_url
        self._say = lambda words: say(f"{time.strftime('%H:%M:%S')} {self._answered:4}/{self._total} {words}")
        self._saboteur = Saboteur(stack, self._say)
        self._total = sum(len(conversation.prompts) for conversation in conversations)
        self._sent = self._answered = self._inflicted = 0
        self._room = asyncio.Semaphore(CONVERSATIONS_AT_ONCE)
        self._unfinished = []

    async def to_the_end(self, callers, repository):
        """What was unfinished when progress stopped, if it did."""
        options = {"timeout": aiohttp.ClientTimeout(), "read_bufsize": 2**21}
        headers = {"Authorization": f"Bearer {self._stack.token}"}
        async with aiohttp.ClientSession(self._stack.url, headers=headers, **options) as self._api:
            for caller in callers:
                await caller.prepare(self._api, repository)
            try:
                async with asyncio.timeout(STALL_SECONDS) as self._stall, asyncio.TaskGroup() as self._tasks:
                    for conversation in self._conversations:
                        self._tasks.create_task(self._converse(conversation))
            except TimeoutError:
                return [f"no answer came for {STALL_SECONDS} s", *map(self._describe, self._unfinished)]
        return []

    async def _converse(self, conversation):
        async with self._room:
            self._unfinished.append(conversation)
            async with asyncio.TaskGroup() as listening:
                for prompt in conversation.prompts:
                    self._set_off_faults()
                    text = prompt.script(self._witness_url)
                    conversation.session, prompt.id = await conversation.caller.send(conversation, prompt, text)
                    if prompt is conversation.prompts[0]:
                        listening.create_task(watch(self._api, conversation))
                    answer = listening.create_task(self._hear(conversation.caller, prompt))
                    if prompt.waits_for_answer:
                        await answer
            self._unfinished.remove(conversation)

    async def _hear(self, caller, prompt):
        sent = time.monotonic()
        await eventually(lambda: prompt.id in caller.told(), float("inf"))
        self._answered += 1
        self._stall.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
        if (seconds := time.monotonic() - sent) > STALL_SECONDS / 2:
            self._say(f"{prompt.name} ({prompt.id}) was slow: it took {seconds:.0f} s")

    def _set_off_faults(self):
        self._sent += 1
        while self._inflicted < self._sent * len(self._faults) // self._total:
            self._tasks.create_task(self._saboteur.inflict(self._faults[self._inflicted]))
            self._inflicted += 1

    def _describe(self, conversation):
        untold = [prompt.name for prompt in conversation.prompts if prompt.id not in conversation.caller.told()]
        last = conversation.streamed[-1][1][:400] if conversation.streamed else None
        return f"{conversation.session}: {untold} got no answer; the last event that its watcher got: {last}"
