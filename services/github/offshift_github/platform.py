"""GitHub as a place to ask: an issue or a pull request is a thread."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from offshift_chassis.bots.platform import Delivery, Opening, Platform, Post, Said
from offshift_chassis.bus import Bus
from offshift_chassis.github.pulls import PullRequest
from offshift_chassis.jobs import GiveUp
from offshift_chassis.markdown import marker
from offshift_contracts.commands import GetSession
from offshift_contracts.events import Onto
from offshift_contracts.people import Identify
from offshift_contracts.problems import Refusal
from offshift_github import prompts
from offshift_github.api import Calls
from offshift_github.inbound import Happening, delivery_of, verify
from offshift_github.outbound import TEXT_CHARACTERS, Address, Poster
from offshift_github.settings import GitHubBotSettings

SESSION_MARKER = re.compile(marker("session ([a-z0-9]{1,64})"))


class Words(NamedTuple):
    text: str
    addressed: bool = True
    request: str | None = None
    review_thread: int | None = None
    typed: bool = False


class GitHub(Platform):
    text_limit = TEXT_CHARACTERS
    progress_seconds = 2
    edits_progress = True

    def __init__(self, settings: GitHubBotSettings, calls: Calls, bus: Bus) -> None:
        self._settings, self._calls, self._bus, self._poster = settings, calls, bus, Poster(calls)

    def receive(self, headers: Mapping[str, str], body: bytes) -> Delivery | None:
        verify(self._settings.github_webhook_secret, headers, body)
        return delivery_of(headers["X-GitHub-Event"], dict(json.loads(body)), self._settings.github_label)

    async def read(self, delivery: Delivery) -> Said | None:
        happening = Happening.model_validate(delivery.payload)
        if not (words := await self._words(happening)):
            return None
        may_write = await self._may_write(happening)
        # In public, anyone could make the bot use up its rate limit on refusals.
        if not (may_write or happening.is_private):
            return None
        pull = await self._pull(happening)
        address = Address(
            repository=happening.repository,
            number=happening.number,
            since=happening.at,
            request=words.request,
            review_thread=words.review_thread,
            is_fork=bool(pull and pull.is_open and pull.is_from_fork),
        )
        return Said(
            sender=happening.account,
            address=address.model_dump(),
            intent="stop" if words.addressed and prompts.is_stop(words.text) else "ask",
            text=words.text or prompts.whole_issue(happening),
            typed=words.typed,
            addressed=words.addressed,
            session=await self._session_of(pull, happening.account) if pull else None,
            refusal=None if may_write else f"{happening.sender} has no write access to {happening.repository}",
        )

    async def unreadable(self, delivery: Delivery) -> Said | None:
        happening = Happening.model_validate(delivery.payload)
        with suppress(GiveUp):
            if not (happening.is_private or await self._may_write(happening)):
                return None
        is_mentioned = prompts.request_in(happening.text, await self._calls.app_name()) is not None
        address = Address(repository=happening.repository, number=happening.number, since=happening.at)
        addressed = is_mentioned or happening.kind == "label"
        return Said(sender=happening.account, address=address.model_dump(), addressed=addressed)

    async def acknowledge(self, delivery: Delivery, said: Said) -> None:
        await self._poster.acknowledge(Address.model_validate(said.address))

    async def opening(self, delivery: Delivery, said: Said) -> Opening:
        happening = Happening.model_validate(delivery.payload)
        comments = await self._calls.all(happening.repository, f"/issues/{happening.number}/comments")
        seen = [
            comment for comment in comments if comment["created_at"] <= happening.at and comment["id"] != happening.id
        ]
        context = "\n\n".join(filter(None, (prompts.context(happening, seen), await self._inline_thread(said))))
        opening = Opening(target=self._settings.github_clone_url(happening.repository), context=context)
        if not (pull := await self._pull(happening)):
            return opening
        if not pull.is_open:
            return opening.but(ref=pull.base.ref)
        opening = opening.but(ref=pull.head.ref, onto=Onto(number=pull.number))
        if pull.is_from_fork:
            # On a branch of the repository itself, the fork's code would get the secrets of its CI.
            return opening.but(ref=f"refs/pull/{pull.number}/head", secrets=False, publish=False)
        return opening

    async def follow_up(self, delivery: Delivery, said: Said) -> str:
        """With what a "quote reply" quotes, which an answer to a question goes without."""
        happening = Happening.model_validate(delivery.payload)
        whole = "" if happening.kind == "review" else happening.text
        text = prompts.request_in(whole, await self._calls.app_name()) or said.text
        return "\n\n".join(filter(None, (text, await self._inline_thread(said))))

    async def post(self, post: Post) -> str:
        return await self._poster.post(post)

    async def find(self, post: Post) -> str | None:
        return await self._poster.find(post)

    async def _words(self, happening: Happening) -> Words | None:
        if happening.kind == "review":
            return await self._review(happening)
        issue = f"/issues/{happening.number}"
        if happening.kind == "label":
            return Words("", request=issue)
        if (text := prompts.request_in(happening.text, await self._calls.app_name())) is None:
            return None
        if happening.kind == "opened":
            return Words(f"{happening.title}\n\n{text}", request=issue)
        return Words(prompts.without_quotation(text), request=f"/issues/comments/{happening.id}", typed=bool(text))

    async def _review(self, happening: Happening) -> Words | None:
        path, app = f"/pulls/{happening.number}/reviews/{happening.id}", await self._calls.app_name()
        review = await self._calls.call(happening.repository, "GET", path)
        comments = await self._calls.all(happening.repository, f"{path}/comments")
        summary = review["body"] or ""
        texts = (prompts.request_in(text, app) for text in (summary, *(comment["body"] for comment in comments)))
        requests = [text for text in texts if text is not None]
        if not requests:
            # An approval asks for nothing, and replies in a thread are people talking among themselves.
            comments = [comment for comment in comments if not comment.get("in_reply_to_id")]
            if review["state"] == "APPROVED" or not (comments or summary):
                return None
        words = Words(prompts.review(summary, comments, app), addressed=bool(requests))
        if comments:
            words = words._replace(request=f"/pulls/comments/{comments[0]['id']}")
        if len(comments) != 1 or summary:
            return words
        [only] = comments
        words = words._replace(review_thread=only.get("in_reply_to_id") or only["id"])
        # A reply, such as "yes" or "stop", stands as it was written.
        is_reply = requests and requests[0] and only.get("in_reply_to_id")
        return words._replace(text=prompts.without_quotation(requests[0]), typed=True) if is_reply else words

    async def _inline_thread(self, said: Said) -> str:
        """What a reply in a review thread replies to."""
        address = Address.model_validate(said.address)
        if not (first := address.review_thread) or address.request == f"/pulls/comments/{first}":
            return ""
        comments = await self._calls.all(address.repository, f"/pulls/{address.number}/comments")
        thread = [comment for comment in comments if first in (comment["id"], comment.get("in_reply_to_id"))]
        return prompts.inline_thread(thread) if thread else ""

    async def _may_write(self, happening: Happening) -> bool:
        """`author_association` names a relationship, and not a right."""
        path = f"/collaborators/{happening.sender}/permission"
        return (await self._calls.call(happening.repository, "GET", path))["permission"] in ("admin", "write")

    async def _pull(self, happening: Happening) -> PullRequest | None:
        if not happening.is_pull:
            return None
        return PullRequest.model_validate(
            await self._calls.call(happening.repository, "GET", f"/pulls/{happening.number}")
        )

    async def _session_of(self, pull: PullRequest, account: str) -> str | None:
        """The session that opened it. People can edit the body, so the session must agree."""
        if not (named := SESSION_MARKER.search(pull.body or "")):
            return None
        try:
            person = await self._bus.ask(Identify(account=account))
            view = await self._bus.ask(GetSession(person=person.id, session=named[1]))
        except Refusal as refusal:
            if refusal.is_passing:
                raise
            return None
        # The shell agent would run a reviewer's words as a script.
        takes_words = not view.errand and view.agent != "shell"
        return view.session if takes_words and view.pull_request == pull.html_url else None
