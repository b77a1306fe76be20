"""The core under a bus that repeats and reorders everything."""

import random
from collections import Counter
from contextlib import suppress
from functools import partial, reduce

import pytest

from offshift_contracts import events, reports
from offshift_contracts.problems import Refusal
from offshift_contracts.transcript import Text
from offshift_contracts.values import Question
from offshift_sessions.core import hosts
from offshift_sessions.core.evolve import evolve
from offshift_sessions.core.state import Session
from tests.sessions.story import BROKEN, HEAD, NO_WORK, WORK, Story

QUESTION = Question(name="q", kind="text", text="?")


class World:
    """Makes the messages that callers, hosts and the publisher might send now, to be delivered at any later time."""

    def __init__(self, seed):
        self.random, self.story, self.sent, self.reports = random.Random(seed), Story("p0"), [], {}

    def step(self):
        if self.sent and self.random.random() < 0.4:
            message = self.random.choice(self.sent)
        else:
            self.sent.append(message := self.random.choice([self.caller, self.host, self.host, self.other])())
            if self.random.random() < 0.3:
                return
        with suppress(Refusal):
            message()

    def caller(self):
        story, name = self.story, f"p{len(self.sent) + 1}"
        return self.random.choice(
            [
                partial(story.send, name, kind=self.random.choice(["prompt", "prompt", "prompt", "publish"])),
                partial(story.stop, self.random.choice(story.state.order)),
                partial(story.answer, story.state.pauses, ("q", "a"), request=name),
            ]
        )

    def host(self):
        story, state = self.story, self.story.state
        if not state.sandbox:
            return self.caller()
        sandbox = story.sandbox
        if not state.lease or self.random.random() < 0.03:
            return partial(story.do, hosts.claim, sandbox, "one", f"owner{len(self.sent)}")
        made = self.reports.setdefault(sandbox, [])
        ended = partial(reports.TurnEnded, sandbox=sandbox, turn=state.turn)
        choices = {
            3: Text(text=f"{sandbox} {len(made)}"),
            4: reports.SandboxReady(sandbox=sandbox),
            5: ended(checkpoint=self.random.choice([NO_WORK, WORK.but(snapshot=f"{len(self.sent):040}")])),
            2: self.random.choice([ended(failure=BROKEN), ended(questions=[QUESTION], checkpoint=WORK)]),
            1: reports.ErrorReported(sandbox=sandbox, failure=BROKEN, fatal=self.random.random() < 0.5),
            0.5: reports.SandboxClosed(sandbox=sandbox, turn=state.turn - self.random.randint(0, 1), reason="room"),
        }
        made += self.random.choices(list(choices.values()), list(choices))
        after = self.random.choice([state.lease.reported, len(made) - 1])
        return partial(story.report, *made[after:], sandbox=sandbox, after=after, fence=state.lease.fence)

    def other(self):
        story, state = self.story, self.story.state
        if state.sandbox and self.random.random() < 0.1:
            silence = self.random.choice([(hosts.host_lost, story.sandbox, 1), (hosts.probed, story.sandbox, "failed")])
            return partial(story.do, *silence)
        if state.current and self.random.random() < 0.8:
            return partial(story.published, state.current.id, self.random.choice([HEAD, BROKEN]))
        return partial(story.wait, hours=self.random.choice([0, 1, 30]))

    def calm_down(self):
        """With everyone answering again, whatever is unfinished must finish."""
        story = self.story
        while prompt := story.state.current:
            if prompt.stage == "publishing":
                assert story.published(prompt.id)
            elif prompt.stage == "waiting":
                assert story.answer(story.state.pauses, ("q", "a"))
            elif prompt.stage == "running":
                assert story.end_turn()
            else:
                assert story.boot().state.running


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in range(0, 200, 50)], ids=str)
def test_each_prompt_settles_exactly_once_and_the_log_gives_the_same_state(seeds):
    outcomes = Counter()
    for seed in seeds:
        world = World(seed)
        story = world.story
        for _ in range(150):
            world.step()
        world.calm_down()

        settled = story.recorded(events.PromptSettled)
        assert Counter(event.prompt for event in settled) == Counter(story.state.order), seed
        assert len(set(story.state.order)) == len(story.state.order), seed
        over, stopped = set(), set()
        for event, _ in story.log:
            if isinstance(event, events.TurnStarted | events.PublishRequested):
                assert event.prompt not in over | stopped, seed
            if isinstance(event, events.StopRequested):
                stopped.add(event.prompt)
            if isinstance(event, events.PromptSettled):
                assert (event.outcome == "cancelled") == (event.prompt in stopped), seed
                over.add(event.prompt)
        for sandbox, made in world.reports.items():
            recorded = [event for event in story.recorded(Text) if event.text.startswith(sandbox)]
            assert recorded == [event for event in made if isinstance(event, Text)][: len(recorded)], seed

        half = len(story.log) // 2
        snapshot = reduce(lambda state, entry: evolve(state, *entry), story.log[:half], Session())
        restored = Session.model_validate_json(snapshot.model_dump_json())
        assert reduce(lambda state, entry: evolve(state, *entry), story.log[half:], restored) == story.state, seed
        outcomes.update(event.outcome for event in settled)
    assert set(outcomes) == {"completed", "failed", "cancelled"}
