"""Drives the pure session core as the service does, with a clock that the test moves."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from offshift_contracts import events, reports
from offshift_contracts.commands import AnswerQuestions
from offshift_contracts.message import Stamp
from offshift_contracts.values import Answer, Author, Blob, Checkpoint, Failure
from offshift_sessions.core import callers, deadlines, describe, hosts, publishing
from offshift_sessions.core.decision import Decision, Policy
from offshift_sessions.core.evolve import REPORTS_CAUSE, SANDBOX_ACTOR, evolve
from offshift_sessions.core.state import Session

BASE, HEAD = "a" * 40, "b" * 40
WORK = Checkpoint(head=HEAD, snapshot=HEAD, work=Blob(id="work", size=1))
NO_WORK = Checkpoint(head=BASE, snapshot=BASE)
BROKEN = Failure(code="setup_failed", message="no such package")


def queued(prompt, kind="prompt", sender="admin"):
    author = Author(name=sender, email=f"{sender}@example.com")
    return events.PromptQueued(prompt=prompt, kind=kind, text="Mend it", sender=sender, author=author, caller="gateway")


def names(recorded):
    return [event.message_name for event in recorded]


class Story:
    def __init__(self, *prompts, publish=True):
        self.state, self.log, self.now = Session(), [], datetime(2027, 1, 1, tzinfo=UTC)
        self.policy = Policy(idle=timedelta(minutes=10), input_expiry=timedelta(days=1))
        spec = events.SessionSpec(repository="/repository", agent="shell", publish=publish)
        self.started = events.SessionStarted(session="s1", spec=spec, owner="admin", title="Mend it")
        self.do(callers.start, self.started, queued(prompts[0]))
        for prompt in prompts[1:]:
            self.send(prompt)

    def do(self, command, *arguments, actor="", cause=""):
        decision = Decision(self.state, self.policy, self.now)
        command(decision, *arguments)
        decision.advance()
        stamp = Stamp(self.now, actor, cause)
        for event in decision.events:
            self.state = evolve(self.state, event, stamp)
            self.log.append((event, stamp))
        return decision.events

    @property
    def sandbox(self):
        return self.state.sandbox.id

    @property
    def view(self):
        return describe.session_view(self.state, len(self.log))

    @property
    def outcomes(self):
        return [prompt.outcome for prompt in self.view.prompts]

    def recorded(self, event_type):
        return [event for event, _ in self.log if isinstance(event, event_type)]

    def assignment(self, sandbox=None, known_turn=0):
        return describe.assignment(self.state, sandbox or self.sandbox, known_turn)

    def send(self, prompt, **details):
        return self.do(callers.enqueue, queued(prompt, **details))

    def stop(self, prompt):
        return self.do(callers.stop, prompt)

    def answer(self, pause, *answers, **details):
        answers = [Answer(name=given[0], value=given[1]) if isinstance(given, tuple) else given for given in answers]
        request = AnswerQuestions(person="admin", session="s1", pause=pause, answers=answers, **details)
        return self.do(callers.answer, request)

    def claim(self, host="one", owner="first"):
        return self.do(hosts.claim, self.sandbox, host, owner)

    def report(self, *batch, sandbox=None, after=None, fence=None):
        sandbox = sandbox or self.sandbox
        lease = self.state.leases[sandbox]
        after = lease.reported if after is None else after
        stamp = {"actor": SANDBOX_ACTOR + sandbox, "cause": f"{REPORTS_CAUSE}{after + len(batch)}"}
        return self.do(hosts.take_reports, sandbox, fence or lease.fence, after, batch, **stamp)

    def boot(self):
        self.claim()
        sandbox = self.sandbox
        self.report(reports.CheckedOut(sandbox=sandbox, commit=BASE, ref="main"), reports.SandboxReady(sandbox=sandbox))
        return self

    def end_turn(self, checkpoint=WORK, sandbox=None, **details):
        sandbox = sandbox or self.sandbox
        ended = reports.TurnEnded(sandbox=sandbox, turn=self.state.turn, checkpoint=checkpoint, **details)
        return self.report(ended, sandbox=sandbox)

    def error(self, fatal=True, sandbox=None):
        sandbox = sandbox or self.sandbox
        return self.report(reports.ErrorReported(sandbox=sandbox, failure=BROKEN, fatal=fatal), sandbox=sandbox)

    def published(self, prompt, result=HEAD):
        return self.do(publishing.finish, prompt, result)

    def wait(self, **duration):
        self.now += timedelta(**duration)
        return self.do(deadlines.tick)

    def disable(self, reason="an operator has disabled execution"):
        self.policy = replace(self.policy, disabled=reason)
