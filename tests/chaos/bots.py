"""A bot as a caller: prompts are said in a thread of its platform's stand-in, and answers are read there."""

import asyncio
import random
from contextlib import suppress

import aiohttp

from offshift_contracts.people import ADMIN
from offshift_contracts.projects import ChangeProject, ListProjects
from tests.bots import world
from tests.bots.stand_in import FailAfterEffect, Outage, RateLimit
from tests.chaos.callers import Caller


def set_up_bots(stack, repository, callers):
    world.add_people(stack)
    world.add_project(stack, "shop", repository)
    for caller in callers:
        world.link_accounts(stack, caller.driver)
        caller.driver.prepare(stack)
    [listed] = world.ask(stack, ListProjects(person=ADMIN))
    names = [entry.project for entry in listed.projects]
    world.ask(stack, *(ChangeProject(person=ADMIN, project=name, settings={"agent": "shell"}) for name in names))


class BotCaller(Caller):
    def __init__(self, name, repository):
        self.services, self.driver = (name,), world.make_driver(name, {"shop": repository})
        self._threads, self._prompts = {}, {}

    def __enter__(self):
        self.settings = world.settings_of(self.driver.__enter__())
        return self

    def __exit__(self, *error):
        self.driver.__exit__(*error)

    async def prepare(self, api, repository):
        self._api = api

    async def send(self, conversation, prompt, text):
        thread = self._threads.get(conversation.session) or self.driver.new_thread()
        if (chance := random.Random(prompt.name)).random() < 0.3:
            self.driver.stand_in.script(chance.choice([RateLimit(1), Outage(), FailAfterEffect()]), when=["Done."])
        # The first line is the title, by which the session and the prompt are found.
        title = f"# {prompt.name}"
        await asyncio.to_thread(self.driver.deliver, self.driver.say(thread, f"{title}\n{text}"), times=3)
        session = conversation.session or (await self._listed("/api/v1/sessions", "sessions", title))["session"]
        prompt_id = (await self._listed(f"/api/v1/sessions/{session}", "prompts", title))["prompt"]
        self._threads[session] = thread
        self._prompts.setdefault(session, []).append(prompt_id)
        return session, prompt_id

    async def _listed(self, path, field, title):
        while True:
            with suppress(aiohttp.ClientError, StopIteration):
                async with self._api.get(path, raise_for_status=True) as response:
                    return next(entry for entry in (await response.json())[field] if entry["title"] == title)
            await asyncio.sleep(0.2)

    def told(self):
        """A thread's replies belong to its prompts in order, and any beyond those to the last."""
        told = {}
        for session, prompts in self._prompts.items():
            for number, text in enumerate(self.driver.replies(self._threads[session])):
                outcome = "completed" if "Done." in text else text
                told.setdefault(prompts[min(number, len(prompts) - 1)], {})[number] = outcome
        return told
