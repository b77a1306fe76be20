"""The bot's comments and reactions."""

from contextlib import suppress

from offshift_chassis.bots.platform import Post
from offshift_chassis.github.api import LONGEST_BODY
from offshift_chassis.jobs import GiveUp
from offshift_chassis.markdown import harmless, marker
from offshift_contracts.message import Model
from offshift_github.api import Calls

TEXT_CHARACTERS = 50_000
PLAN_STEPS = 20
SEEN = "eyes"
ENDINGS = {"completed": "rocket", "failed": "confused"}
FORK_NOTE = (
    "This pull request comes from a fork, so the session has no secrets and pushes nothing. `offshift diff {0}` shows"
    " its work. `offshift publish {0}` puts that, with the fork's code, on a new branch here, where CI may run it."
)
REMEMBERED = 1000


class Address(Model):
    repository: str
    number: int
    since: str
    """When it was asked, by GitHub's clock. No reply is older."""
    request: str | None = None
    """The path of what gets the reactions. A review's summary takes none."""
    review_thread: int | None = None
    """The first comment of the inline thread to reply in."""
    is_fork: bool = False


def _marker_of(post: Post) -> str:
    return marker(f"{post.kind} {post.id}")


def body_of(post: Post, app: str) -> str:
    text, notes = post.text, []
    if post.kind == "progress" and post.outcome:
        text = f"_This request has ended ({post.outcome}). Its answer is below._"
    elif post.kind == "progress":
        steps = (f"- [{'x' if step.status == 'completed' else ' '}] {step.text}" for step in post.plan[:PLAN_STEPS])
        text = "\n".join((text, "", *steps)).strip()
        notes.append(f"To stop it, write `@{app} stop`.")
    if post.question and post.question.kind != "secret":
        notes.append(f"Begin your reply with `@{app}`.")
    if post.kind == "answer" and post.address.get("is_fork") and not post.pull_request:
        notes.append(FORK_NOTE.format(post.session))
    if post.session:
        notes.append(f"[Session `{post.session}`]({post.link})" if post.link else f"`offshift show {post.session}`")
    cut = f"… cut; the rest is at {post.link or f'`offshift show {post.session}`'}"
    # The marker comes first, where no open block of the text can swallow it.
    return "\n\n".join((_marker_of(post), harmless(text, cut, LONGEST_BODY - 5000), *notes))


class Poster:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._shown: dict[str, str] = {}

    async def acknowledge(self, address: Address) -> None:
        await self._react(address, SEEN)

    async def post(self, post: Post) -> str:
        address, body = Address.model_validate(post.address), body_of(post, await self._calls.app_name())
        if post.replaces:
            await self._edit(address, post.replaces, body)
            return post.replaces
        if post.kind in ("answer", "refusal"):
            # Before the comment: an attempt that finds the comment does nothing more.
            with suppress(GiveUp):
                await self._show_end(address, ENDINGS.get(post.outcome or "failed"))
        if address.review_thread:
            # If that thread was deleted, the answer still belongs on the pull request.
            with suppress(GiveUp):
                path = f"/pulls/{address.number}/comments/{address.review_thread}/replies"
                return await self._create(address, path, body)
        return await self._create(address, f"/issues/{address.number}/comments", body)

    async def find(self, post: Post) -> str | None:
        address = Address.model_validate(post.address)
        for place in ("pulls", "issues") if address.review_thread else ("issues",):
            path = f"/{place}/{address.number}/comments"
            for comment in await self._calls.all(address.repository, path, since=address.since):
                if comment["body"].startswith(_marker_of(post)) and await self._calls.is_own(comment):
                    return f"/{place}/comments/{comment['id']}"
        return None

    async def _create(self, address: Address, path: str, body: str) -> str:
        comment = await self._calls.call(address.repository, "POST", path, {"body": body})
        return self._remember(f"/{path.split('/')[1]}/comments/{comment['id']}", body)

    async def _edit(self, address: Address, path: str, body: str) -> None:
        """GitHub allows 500 writes an hour, so one that would change nothing is left out."""
        if self._shown.pop(path, None) != body:
            await self._calls.call(address.repository, "PATCH", path, {"body": body})
        self._remember(path, body)

    def _remember(self, path: str, body: str) -> str:
        self._shown[path] = body
        if len(self._shown) > REMEMBERED:
            del self._shown[next(iter(self._shown))]
        return path

    async def _show_end(self, address: Address, reaction: str | None) -> None:
        if not address.request:
            return
        path = f"{address.request}/reactions"
        for seen in await self._calls.all(address.repository, path, content=SEEN):
            if await self._calls.is_own(seen):
                await self._calls.call(address.repository, "DELETE", f"{path}/{seen['id']}")
        if reaction:
            await self._react(address, reaction)

    async def _react(self, address: Address, content: str) -> None:
        if address.request:
            await self._calls.call(address.repository, "POST", f"{address.request}/reactions", {"content": content})
