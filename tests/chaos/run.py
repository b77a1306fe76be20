"""One run: conversations go on side by side, and each prompt that is sent may set off the next fault."""

import asyncio
import time
from contextlib import ExitStack, suppress
from functools import partial
from urllib.parse import urlsplit

import aiohttp

from tests.chaos import checks
from tests.chaos.bots import BotCaller, set_up_bots
from tests.chaos.callers import HttpCaller
from tests.chaos.cluster import REPLICATED, Cluster
from tests.chaos.faults import Saboteur
from tests.chaos.plan import plan_conversations, plan_faults, with_disasters
from tests.chaos.watching import watch
from tests.harness import Receiver, Repository, Stack, eventually, wait_until
from tests.harness.replay import replay_differences

PROCESSES = ("postgres", "nats", "sessions", "sandboxes", "publisher", "projects")
CONVERSATIONS_AT_ONCE = 8
# Less room than conversations, so that prompts wait, and follow-ups start from checkpoints.
SETTINGS = {"max_sandboxes": 5, "idle_seconds": 2, "lease_seconds": 4}
# Longer than any freeze, so that only the host that is lost for good is fenced off.
ON_A_CLUSTER = {"max_sandboxes": 4, "host_lost_seconds": 45}
# The only limit on time: a slow machine still makes progress.
STALL_SECONDS = 90


def run_chaos(directory, *, prompts, faults, seed, bots=(), cluster=False, say=print):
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
        home = directory / f"state-{time.time_ns()}"
        if cluster:
            stack = Cluster(home, services=(*REPLICATED, *bots), **settings | ON_A_CLUSTER)
        else:
            stack = Stack(home, separate=True, **settings)
        with stack:
            if bots:
                set_up_bots(stack, repository, bot_callers)
            planned = plan_faults(seed, faults, stack.processes if cluster else processes)
            run = Run(stack, conversations, with_disasters(seed, planned) if cluster else planned, witness.url, say)
            if stalled := asyncio.run(run.to_the_end(callers, repository)):
                return stalled
            stack.wait_healthy()
            problems = [f"{key} was not provisioned" for key in stack.unprovisioned_keys()] if cluster else []
            for host_home in stack.host_homes if cluster else [home]:
                problems += _lasting(partial(checks.sandbox_leftovers, host_home))
            lost_hosts = [name.removeprefix("sandboxes-") for name in run.saboteur.lost]
            for conversation in conversations:
                problems += checks.check_conversation(conversation, stack, repository, lost_hosts)
            problems += [found for caller in bot_callers for found in caller.driver.stand_in.violations]
            problems += checks.check_runs(conversations, witness)
            problems += checks.check_no_others(conversations, stack, repository)
            problems += replay_differences(stack)
            if cluster:
                say(f"{sum(prompt.is_lost for each in conversations for prompt in each.prompts)} failed as host_lost")
        return problems + _lasting(lambda: checks.stack_leftovers(stack))


def _lasting(leftovers):
    with suppress(AssertionError):
        wait_until(lambda: not any(leftovers()), STALL_SECONDS)
    return list(leftovers())


class Run:
    def __init__(self, stack, conversations, faults, witness_url, say):
        self._stack, self._conversations, self._faults, self._witness_url = stack, conversations, faults, witness_url
        self._say = lambda words: say(f"{time.strftime('%H:%M:%S')} {self._answered:4}/{self._total} {words}")
        self.saboteur = Saboteur(stack, self._note_fault)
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
        self._note_progress()
        if (seconds := time.monotonic() - sent) > STALL_SECONDS / 2:
            self._say(f"{prompt.name} ({prompt.id}) was slow: it took {seconds:.0f} s")

    def _note_fault(self, words):
        self._say(words)
        # A rolling restart may outlast the prompts.
        if self._answered == self._total:
            self._note_progress()

    def _note_progress(self):
        if not self._stall.expired():
            self._stall.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)

    def _set_off_faults(self):
        self._sent += 1
        while self._inflicted < self._sent * len(self._faults) // self._total:
            self._tasks.create_task(self.saboteur.inflict(self._faults[self._inflicted]))
            self._inflicted += 1

    def _describe(self, conversation):
        untold = [prompt.name for prompt in conversation.prompts if prompt.id not in conversation.caller.told()]
        last = conversation.streamed[-1][1][:400] if conversation.streamed else None
        return f"{conversation.session}: {untold} got no answer; the last event that its watcher got: {last}"
