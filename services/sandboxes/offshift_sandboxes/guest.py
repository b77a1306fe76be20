"""One sandbox's rules and accounts, as its broker asks for them."""

import socket
from collections.abc import Sequence

from offshift_contracts.access import ModelAccess
from offshift_contracts.reports import HostRefused, ModelFailed, ModelUsed
from offshift_contracts.values import Cause, Failure, Question
from offshift_sandboxes.context import Context
from offshift_sandboxes.driver import Driver
from offshift_sandboxes.link import Link
from offshift_sandboxes.project_hosts import ProjectHosts
from offshift_sandboxes.service_tools import ServiceTools

MOST_HOSTS = 1000
MOST_REFUSALS_REPORTED = 50
KEY_REFUSED = (401, 403)
REQUEST_REJECTED = (400, 413)
MOST_REJECTIONS = 3


def names_host(entry: str, host: str) -> bool:
    """Whether an entry of an allow list is this host, or `*.` and a domain that it is under, or `*`."""
    entry = entry.strip().lower().removesuffix(":443").removesuffix(":80")
    return entry in ("*", host) or (entry.startswith("*.") and host.endswith(entry[1:]))


class SandboxGuest:
    def __init__(self, context: Context, driver: Driver, link: Link, *, is_spare: bool = False) -> None:
        self.serve(context, driver, link, is_spare=is_spare)

    def serve(self, context: Context, driver: Driver, link: Link, *, is_spare: bool = False) -> None:
        """Again when a session takes a spare, whose connections stay open."""
        self._is_spare = is_spare
        self._model_key, self.scrubber = context.model_key, context.reporter.scrubber
        self._record, self._reporter, self._settings = context.record, context.reporter, context.host.settings
        self._driver, self._link, self._sandbox = driver, link, context.directory.sandbox
        self.lent_tools = ServiceTools(context)
        self._project_hosts = ProjectHosts(context)
        # A later sandbox of the session runs a setup script that the agent may have edited.
        self._setup_hosts = context.lease.hosts

    @property
    def model(self) -> ModelAccess | None:
        return self._model_key.access

    def control(self, connection: socket.socket) -> None:
        self._link.offer(connection)

    async def may_reach(self, host: str) -> bool:
        if self._is_spare:
            return False
        if not self._is_allowed(host):
            await self._project_hosts.renew()
        return self._is_allowed(host)

    def _is_allowed(self, host: str) -> bool:
        known = self._record.hosts if self._setup_hosts is None else self._setup_hosts
        is_first_setup = not self._record.ready and self._setup_hosts is None
        listed = (*self._settings.allowed_hosts, *self._settings.hosts(), *self._record.project_hosts)
        return is_first_setup or host in known or any(names_host(entry, host) for entry in listed)

    def reached(self, host: str) -> None:
        hosts = self._record.hosts
        if not self._record.ready and host not in hosts and len(hosts) < MOST_HOSTS:
            hosts.append(host)

    def refused(self, host: str, reason: str) -> None:
        refused, scrub = self._record.refused_hosts, self.scrubber.scrub
        if host not in refused and len(refused) < MOST_REFUSALS_REPORTED:
            refused.append(host)
            self._reporter.note(HostRefused(sandbox=self._sandbox, host=scrub(host), reason=scrub(reason)))

    def model_refusal(self) -> str | None:
        turn, settings = self._record.turn, self._settings
        if not turn or turn.over:
            return "the model answers only during a turn"
        for used, limit, what, setting in (
            (turn.requests, settings.prompt_model_requests, "model requests", "OFFSHIFT_PROMPT_MODEL_REQUESTS"),
            (turn.tokens, settings.prompt_model_tokens, "tokens", "OFFSHIFT_PROMPT_MODEL_TOKENS"),
        ):
            if used >= limit:
                message = f"the prompt reached its limit of {limit:,} {what} ({setting})"
                self._driver.end_turn(failure=Failure(code=Cause.MODEL_LIMIT, message=message), kill_all=True)
                return message
        if turn.quota_tokens is not None and turn.quota_tokens <= 0:
            self._driver.end_turn(failure=Failure(code=Cause.QUOTA_EXCEEDED, message=turn.quota), kill_all=True)
            return turn.quota
        turn.requests += 1
        return None

    def model_used(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> None:
        if turn := self._record.turn:
            turn.is_rejected = False
            turn.tokens += input_tokens + output_tokens
            if turn.quota_tokens is not None:
                turn.quota_tokens -= input_tokens + output_tokens
        self._reporter.note(
            ModelUsed(
                sandbox=self._sandbox,
                input_tokens=input_tokens,
                output_tokens=output_tokens,
                cached_tokens=cached_tokens,
            )
        )

    def model_failed(self, status: int | None, message: str) -> None:
        said = f"the model answered {status}: {message}" if status else f"the model request failed: {message}"
        if status in KEY_REFUSED and self.model:
            # Agents retry this for minutes, and it never helps.
            said += f"\nIf the key is wrong, replace it: offshift key set {self.model.provider}"
            self._driver.end_turn(failure=Failure(code=Cause.MODEL_ERROR, message=said), kill_all=True)
        elif status in REQUEST_REJECTED and self._is_going_in_circles():
            said += "\nThe agent's request was rejected again each time that it started afresh."
            self._driver.end_turn(failure=Failure(code=Cause.MODEL_ERROR, message=said), kill_all=True)
        else:
            failure = self._reporter.failure(Cause.MODEL_ERROR, said)
            self._reporter.note(ModelFailed(sandbox=self._sandbox, message=failure.message))

    def _is_going_in_circles(self) -> bool:
        """An agent whose own prompt does not fit the model's context summarises and is rejected, without end."""
        if not (turn := self._record.turn) or turn.is_rejected:
            return False
        turn.is_rejected, turn.rejections = True, turn.rejections + 1
        return turn.rejections >= MOST_REJECTIONS

    def ask(self, questions: Sequence[Question]) -> None:
        self._driver.ask(questions)
