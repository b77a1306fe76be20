"""Connects an agent's translation to its running program."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from offshift_contracts import limits
from offshift_contracts.transcript import ToolCall, TranscriptEvent
from offshift_contracts.values import Cause, Failure, Question
from offshift_sandboxes.agents.catalogue import agent_type
from offshift_sandboxes.agents.interface import Agent, Asked, CloseInput, Effect, Finished, Launch, Send, StartOver
from offshift_sandboxes.context import Context
from offshift_sandboxes.record import AgentRecord
from offshift_supervisor import wire

# JSON can spell half a surrogate pair, which no text can hold.
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


class Driver:
    def __init__(self, context: Context) -> None:
        self._record, self._programs, self._reporter = context.record, context.programs, context.reporter
        self._type = agent_type(context.lease.spec.agent)
        self.load()

    @property
    def is_running(self) -> bool:
        return self._record.agent is not None and self._record.agent.program.status is None

    def load(self) -> None:
        self._agent = self._type.model_validate(self._record.agent.state) if self._record.agent else None

    def save(self) -> None:
        if self._agent and self._record.agent:
            self._record.agent.state = self._agent.model_dump(mode="json")

    def begin(self, launch: Launch, env: dict[str, str]) -> None:
        """On the program of the turn before, unless that has ended or has another environment."""
        self._apply(self._started(launch, env).begin(launch))

    def start_ahead(self, launch: Launch, env: dict[str, str]) -> None:
        self._apply(self._started(launch, env).warm_up())

    def _started(self, launch: Launch, env: dict[str, str]) -> Agent:
        record = self._record
        if not (self._agent and record.agent and self.is_running and record.agent.env == env):
            self.dismiss()
            self._agent = self._type(conversation=record.conversation)
            command = self._agent.command(replace(launch, variable_names=tuple(env)))
            command = replace(command, env={**env, **command.env})
            record.agent = AgentRecord(program=self._programs.start(command, lines=self._type.speaks_lines), env=env)
        return self._agent

    def dismiss(self) -> None:
        if self._record.agent and self.is_running:
            self._programs.kill(self._record.agent.program)
        self._agent = self._record.agent = None

    def end_turn(self, answer: str = "", failure: Failure | None = None, *, kill_all: bool = False) -> None:
        """The first ending of a turn is the one that counts."""
        turn = self._record.turn
        if turn and not turn.over:
            turn.over, turn.kill_all = True, turn.kill_all or kill_all
            turn.answer = self._reporter.start_of(answer, limits.ANSWER_CHARACTERS)
            turn.failure = failure and self._reporter.failure(failure.code, failure.message)
            self._programs.changed()

    def ask(self, questions: Sequence[Question]) -> None:
        turn, scrub = self._record.turn, self._reporter.scrubber.scrub
        if not turn or turn.over or not self._type.speaks_lines:
            raise ValueError("only an agent that is at work on a prompt can ask")
        asked = turn.questions | {
            question.name: question.but(
                text=scrub(question.text)[:10_000], choices=tuple(scrub(choice)[:1000] for choice in question.choices)
            )
            for question in questions
        }
        if len(asked) > limits.QUESTIONS_PER_PAUSE:
            raise ValueError(f"ask at most {limits.QUESTIONS_PER_PAUSE} questions at a time")
        if any(scrub(name) != name for name in asked):
            raise ValueError("a question's name must not hold a secret")
        turn.questions = asked

    def on_frame(self, kind: int, number: int, payload: bytes) -> None:
        if not (self._agent and self._record.agent and self._record.agent.program.number == number):
            return self._programs.on_job_frame(kind, number, payload)
        program = self._record.agent.program
        self._programs.follow(program, kind, payload)
        if program.status is not None:
            if self._record.turn and self._record.turn.begun:
                self._apply([self._agent.exited(program.status, program.stderr)])
        elif kind == wire.LINE_CUT:
            self._reporter.warn(Cause.OUTPUT_CUT, f"a message of over {wire.LINE_BYTES:,} bytes was left out")
        elif not self._type.speaks_lines:
            self._programs.show(kind, payload)
        elif kind == wire.STDOUT:
            self._read(payload)
        return None

    def _read(self, lines: bytes) -> None:
        if b"\\ud" in lines or b"\\uD" in lines:
            lines = _ESCAPES.sub(lambda escape: b"\\ufffd" if escape[1] else escape[0], lines)
        for line in lines.decode(errors="replace").split("\n"):
            if self._agent and line and not line.isspace():
                try:
                    self._apply(self._agent.read(line))
                except Exception:
                    self._reporter.warn(Cause.UNREADABLE_OUTPUT, "the agent printed something outside its protocol")

    def _apply(self, effects: Iterable[Effect]) -> None:
        record = self._record
        for effect in effects:
            if not (self._agent and record.agent):
                return
            match effect:
                case TranscriptEvent():
                    self._reporter.transcribe(effect)
                    if record.turn and isinstance(effect, ToolCall):
                        record.turn.rejections = 0
                case Send():
                    self._programs.write(record.agent.program, f"{effect.line}\n")
                case CloseInput():
                    self._programs.write(record.agent.program, None)
                case Asked():
                    self.ask(effect.questions)
                case Finished():
                    self.end_turn(effect.answer, effect.failure)
                case StartOver():
                    self._start_over()
        if self._agent:
            record.conversation = self._agent.conversation

    def _start_over(self) -> None:
        turn = self._record.turn
        if not turn or turn.over:
            return
        if turn.started_over:
            self.end_turn(failure=Failure(code=Cause.AGENT_CRASHED, message="the agent could open no conversation"))
            return
        self.dismiss()
        self._record.conversation, turn.begun, turn.started_over = None, False, True
        self._reporter.warn(
            Cause.CONVERSATION_LOST, "the agent could not resume its conversation, and starts a new one"
        )
        self._programs.changed()
