"""One turn: run the agent, end it however it ends, save its work, and report. A restarted host picks it up."""

import asyncio
import time
from collections.abc import Sequence

from pydantic import BaseModel

from offshift_chassis.git import GitFailure
from offshift_chassis.tasks import both
from offshift_contracts.access import GetHeldSecrets
from offshift_contracts.hosting import Turn
from offshift_contracts.problems import Refusal
from offshift_contracts.reports import TurnEnded
from offshift_contracts.values import Answer, Cause, Failure, Question
from offshift_sandboxes import checkpoints
from offshift_sandboxes.context import Context, Fatal, git_identity
from offshift_sandboxes.driver import Driver
from offshift_sandboxes.launching import launch_of
from offshift_sandboxes.programs import JobFailed
from offshift_sandboxes.record import TurnRecord

CATCH_UP_SECONDS = 30


class MergeResult(BaseModel):
    merged: bool
    reason: str = ""


class TurnRun:
    def __init__(self, context: Context, driver: Driver, turn: Turn) -> None:
        self._context, self._driver, self._turn = context, driver, turn
        self._settings = context.host.settings
        if context.record.turn is None:
            context.reporter.reset_limits()
            context.record.turn = TurnRecord(
                number=turn.number,
                title=turn.title,
                author=turn.author,
                deadline=time.time() + self._settings.turn_seconds,
                requests=turn.requests,
                tokens=turn.tokens,
                # No process may keep a secret answer in its environment once the turn is over.
                kill_all=bool(turn.secrets),
            )
        self._state = context.record.turn
        # A host that was away first hears what happened meanwhile, as the turn may have ended in time.
        catching_up = min(CATCH_UP_SECONDS, self._settings.turn_seconds)
        self._state.deadline = max(self._state.deadline, time.time() + catching_up)

    async def run(self) -> None:
        context, state = self._context, self._state
        try:
            async with asyncio.timeout(state.deadline - time.time()):
                await self._work()
        except TimeoutError:
            message = f"the turn took more than {self._settings.turn_seconds:g} seconds (OFFSHIFT_TURN_SECONDS)"
            self._driver.end_turn(failure=Failure(code=Cause.TURN_TIMEOUT, message=message), kill_all=True)
        if limit := await context.backend.broken_limit(context.directory):
            state.kill_all = True
            await self._end_programs()
            raise Fatal(limit.code, limit.message)
        if state.failure and state.failure.code == Cause.AGENT_START_FAILED:
            raise Fatal(state.failure.code, state.failure.message)

        questions = () if state.failure else tuple(state.questions.values())
        failure, checkpoint = state.failure, None
        try:
            async with asyncio.timeout(self._settings.boot_seconds):
                await self._end_programs()
                checkpoint = await checkpoints.take(context, commit=not questions)
            failure = state.failure
            if left_out := context.record.jobs["checkpoint"].stderr.strip():
                context.reporter.warn(Cause.WORKSPACE_INCOMPLETE, left_out)
        except JobFailed as error:
            if limit := await context.backend.broken_limit(context.directory):
                raise Fatal(limit.code, limit.message) from None
            earlier = f"{failure.message}\n" if failure else ""
            failure = context.reporter.failure(Cause.CHECKPOINT_FAILED, f"{earlier}the work was not saved: {error}")
        except TimeoutError:
            raise Fatal(Cause.CHECKPOINT_FAILED, checkpoints.too_slow(context)) from None
        context.record.turn, context.record.finished_turn, context.record.jobs = None, state.number, {}
        context.reporter.report(
            TurnEnded(
                sandbox=context.directory.sandbox,
                turn=state.number,
                answer=state.answer,
                failure=failure,
                questions=questions,
                checkpoint=checkpoint,
            )
        )

    async def _work(self) -> None:
        state, programs = self._state, self._context.programs
        while not state.over:
            # A stop does not wait for a repository or a service that is slow to answer.
            beginning = asyncio.create_task(self._begin())
            beginning.add_done_callback(lambda _: programs.changed())
            try:
                await programs.until(lambda: state.over or beginning.done())  # noqa: B023
                if beginning.done():
                    beginning.result()
            finally:
                beginning.cancel()
            await programs.until(lambda: state.over or not state.begun)

    async def _begin(self) -> None:
        context, turn = self._context, self._turn
        if self._state.begun:
            return
        try:
            access, _ = await both(context.project_access(turn.sender), context.model_key.renew())
        except Refusal as refusal:
            self._driver.end_turn(failure=refusal.failure)
            return
        # After the access, which tells what secrets the session has.
        if turn.branch and not turn.questions:
            await self._merge_others_commits(turn.branch)
        self._state.quota_tokens, self._state.quota = access.tokens_left, access.quota
        env = context.environment(access.variables | access.secrets, turn.author)
        if turn.secrets:
            request = GetHeldSecrets(session=context.directory.session, secrets=turn.secrets)
            secrets = (await context.host.bus.ask(request, patience=None)).values
            for secret in secrets.values():
                context.reporter.mask(secret)
            env |= secrets
        prompt = turn.text
        if turn.questions:
            answers = describe_answers(turn.questions, turn.answers)
            prompt = answers if context.record.conversation else f"{prompt}\n\n{answers}"
        launch = await launch_of(context, access.settings, prompt)
        if self._state.over:
            return
        self._state.begun = True
        self._driver.begin(launch, env)

    async def _merge_others_commits(self, branch: str) -> None:
        """If this fails the turn goes on, and the publisher merges or refuses."""
        context = self._context
        try:
            tip = await context.mirror.branch_tip(branch, await context.git_credential())
            if tip:
                has_secrets = bool(context.record.masks or context.record.passwords)
                arguments = {"branch": branch, "commit": tip, "has_secrets": has_secrets}
                result = await context.programs.result("merge", arguments, git_identity(self._turn.author), MergeResult)
                if not result.merged:
                    raise JobFailed(result.reason)
        except (GitFailure, JobFailed) as error:
            context.reporter.warn(Cause.BRANCH_NOT_MERGED, f"origin/{branch} was not merged in: {error}")

    async def _end_programs(self) -> None:
        context, state = self._context, self._state
        if "checkpoint" in context.record.jobs:
            return
        if "merge" in context.record.jobs:
            await context.programs.run("merge", {}, {})
        if state.kill_all:
            context.programs.kill(None)
            # What it printed before it died still belongs to this turn.
            await context.programs.until(lambda: not self._driver.is_running)
        if state.kill_all or state.failure:
            self._driver.dismiss()


def describe_answers(questions: Sequence[Question], answers: Sequence[Answer]) -> str:
    given = {answer.name: answer for answer in answers}
    lines = ["Your questions have been answered. Carry on with the task."]
    for question in questions:
        answer = given[question.name]
        if answer.declined:
            reply = "The person declined to answer. Go on without it."
        elif question.kind == "secret":
            reply = f"Your commands now have it in the environment variable {question.name}. Do not print or save it."
        else:
            reply = answer.value or ""
        lines.append(f"\nQuestion ({question.name}): {question.text}\nAnswer: {reply}")
    return "\n".join(lines)
