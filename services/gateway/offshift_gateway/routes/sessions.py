"""The routes that start, steer and read sessions. The sessions service checks the person's rights."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from offshift_chassis.bus import Bus
from offshift_contracts import commands
from offshift_contracts.ids import Id, derived_id, keyed_id
from offshift_contracts.problems import Refusal
from offshift_contracts.views import SessionList, SessionView
from offshift_contracts.work import GetDiff
from offshift_gateway.answers import submit_answers
from offshift_gateway.callbacks import Callbacks
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.schemas import Accepted, GivenAnswers, NewPrompt, NewPublish, NewSession, Queueing
from offshift_gateway.senders import Sender, SentBy


class DiffResponse(Response):
    media_type = "text/x-diff"


def session_routes(bus: Bus, callbacks: Callbacks) -> APIRouter:
    router = APIRouter(prefix="/sessions", tags=["sessions"], route_class=JsonRoute)

    async def enqueue(
        command: type[commands.Enqueue], sender: Sender, session: str, body: Queueing, **fields: Any
    ) -> Accepted:
        key = derived_id(*sender, command.message_name)
        prompt = keyed_id(key, body.model_dump_json(exclude_defaults=True))
        reply_to = await callbacks.note(body.callback_url, sender.person, prompt) if body.callback_url else ""
        fields |= {"author": body.author, "reply_to": reply_to}
        view = await bus.ask(command(person=sender.person, session=session, prompt=prompt, key=key, **fields))
        return Accepted.model_construct(**dict(view), prompt=prompt)

    @router.post("", status_code=HTTPStatus.CREATED)
    async def start_session(request: Request, sender: SentBy, response: Response, body: NewSession) -> Accepted:
        """Start a session with its first prompt."""
        session = derived_id(*sender)
        response.headers["Location"] = f"{request.scope['path']}/{session}"
        spec = body.model_dump(include={"target", "ref", "agent", "model", "secrets", "publish"})
        try:
            return await enqueue(
                commands.StartSession, sender, session, body, text=body.prompt, backend=body.sandbox, **spec
            )
        except Refusal as refusal:
            if refusal.code != "session_exists":
                raise
            detail = f"this Idempotency-Key already started session {session} with another body; use a new key"
            raise Refusal("idempotency_key_reused", detail, HTTPStatus.CONFLICT) from None

    @router.get("")
    async def list_sessions(
        request: Request,
        after: Annotated[Id | None, Query(description="The last session of the page before.")] = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> SessionList:
        """Newest first."""
        return await bus.ask(commands.ListSessions(person=request.user, after=after, limit=limit))

    @router.get("/{session}")
    async def get_session(request: Request, session: Id) -> SessionView:
        return await bus.ask(commands.GetSession(person=request.user, session=session))

    @router.post("/{session}/prompts", status_code=HTTPStatus.CREATED)
    async def send_prompt(sender: SentBy, session: Id, body: NewPrompt) -> Accepted:
        """Queue a follow-up."""
        return await enqueue(commands.SendPrompt, sender, session, body, text=body.prompt)

    @router.post("/{session}/publish", status_code=HTTPStatus.CREATED)
    async def publish_again(sender: SentBy, session: Id, body: NewPublish | None = None) -> Accepted:
        """Push the saved work. This waits its turn and settles like a prompt, and is listed under `publishes`."""
        body = body or NewPublish()
        return await enqueue(commands.PublishAgain, sender, session, body, review=body.review)

    @router.post("/{session}/prompts/{prompt}/stop")
    async def stop_prompt(request: Request, session: Id, prompt: Id) -> SessionView:
        """Stop this prompt, or withdraw it if it is still queued. Safe to repeat."""
        return await bus.ask(commands.StopPrompt(person=request.user, session=session, prompt=prompt))

    @router.post("/{session}/stop")
    async def stop_session(request: Request, session: Id) -> SessionView:
        """Stop the first unfinished prompt, if there is one."""
        view = await get_session(request, session)
        first = (view.unfinished or view.prompts)[0]
        # Stopping one that has settled changes nothing, and still needs the right.
        return await stop_prompt(request, session, first.prompt)

    @router.post("/{session}/answers")
    async def answer_questions(request: Request, sender: SentBy, session: Id, body: GivenAnswers) -> SessionView:
        """Answer or decline some of the questions of the session's pause."""
        return await submit_answers(bus, sender.person, sender.key, await get_session(request, session), body)

    @router.get("/{session}/diff", response_class=DiffResponse)
    async def get_diff(request: Request, session: Id, binary: bool = True) -> Response:
        """The saved work against the base commit, for `git apply`. `binary=false` gives UTF-8 text, for reading."""
        await get_session(request, session)
        diff = await bus.ask(GetDiff(session=session, binary=binary), timeout=30)
        return DiffResponse(diff.content, headers={"Offshift-Snapshot": diff.snapshot} if diff.snapshot else {})

    return router
