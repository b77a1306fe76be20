"""The protocol's operations, for one request of one person."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from a2a import types
from a2a.server.context import ServerCallContext as Context
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.utils.errors import UnsupportedOperationError

from offshift_chassis.bus import Bus
from offshift_contracts.commands import ReadLog, StopPrompt
from offshift_contracts.ids import derived_id
from offshift_contracts.problems import Refusal
from offshift_gateway.a2a.errors import as_protocol_errors
from offshift_gateway.a2a.frames import Frame, Frames
from offshift_gateway.a2a.history import history_of
from offshift_gateway.a2a.messages import Messages
from offshift_gateway.a2a.progress import Progress
from offshift_gateway.a2a.pushes import Listener, PushConfig, Pushes
from offshift_gateway.a2a.tasks import Tasks, parts_of
from offshift_gateway.permits import Permit
from offshift_gateway.watching import Watching

# How long a cancel waits for the agent to be ended and its work saved.
CANCEL_SECONDS = 20


class Handler(RequestHandler):
    """The SDK passes on only events, so a stream's response finds their `frame` and its `permit` here."""

    frame: Frame | None = None
    permit: Permit

    def __init__(
        self,
        bus: Bus,
        pushes: Pushes,
        watching: Watching,
        person: str,
        server_url: str,
        permit_for: Callable[[ReadLog], Permit],
    ) -> None:
        self._bus, self._pushes, self._person, self._server_url = bus, pushes, person, server_url
        self._permit_for = permit_for
        self._tasks = Tasks(bus, person, server_url)
        self._frames = Frames(watching, self._tasks, person)

    async def on_message_send(self, params: types.SendMessageRequest, context: Context) -> types.Task:
        with as_protocol_errors():
            progress = await self._take(params, context)
            if not params.configuration.return_immediately:
                progress = await self._rested(progress)
            return await self._with_history(progress, params.configuration.history_length)

    async def on_message_send_stream(self, params: types.SendMessageRequest, context: Context) -> AsyncGenerator[Event]:
        with as_protocol_errors():
            progress = await self._take(params, context)
            async with aclosing(self._stream(progress, context)) as events:
                async for event in events:
                    yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: Context
    ) -> AsyncGenerator[Event]:
        with as_protocol_errors():
            progress = await self._find(params.id)
            if progress.ending and "last-event-id" not in context.state["headers"]:
                raise Refusal("unsupported", "the task has ended: get it, or send Last-Event-ID to replay its frames")
            async with aclosing(self._stream(progress, context)) as events:
                async for event in events:
                    yield event

    async def on_get_task(self, params: types.GetTaskRequest, context: Context) -> types.Task:
        with as_protocol_errors():
            return await self._with_history(await self._find(params.id), params.history_length)

    async def on_list_tasks(self, params: types.ListTasksRequest, context: Context) -> types.ListTasksResponse:
        with as_protocol_errors():
            return await self._tasks.page(params)

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: Context) -> types.Task:
        with as_protocol_errors():
            session, prompt = parts_of(params.id)
            view = await self._bus.ask(StopPrompt(person=self._person, session=session, prompt=prompt))
            progress = Progress.of(view, prompt)
            with suppress(TimeoutError):
                progress = await asyncio.wait_for(self._rested(progress), CANCEL_SECONDS)
            if progress.ending and progress.ending.outcome != "cancelled":
                raise Refusal("not_cancelable", f"the task has already {progress.ending.outcome}")
            return await self._tasks.whole(progress)

    async def on_create_task_push_notification_config(
        self, params: types.TaskPushNotificationConfig, context: Context
    ) -> types.TaskPushNotificationConfig:
        with as_protocol_errors():
            listener, config = await self._listener(params.task_id), self._push_config(params, context)
            await self._pushes.set(listener, config, await self._pushes.admit(config))
            return _shown(params.task_id, config)

    async def on_get_task_push_notification_config(
        self, params: types.GetTaskPushNotificationConfigRequest, context: Context
    ) -> types.TaskPushNotificationConfig:
        with as_protocol_errors():
            if config := (await self._pushes.configs(await self._listener(params.task_id))).get(params.id):
                return _shown(params.task_id, config)
            raise Refusal("push_config_not_found", "the task has no such push configuration")

    async def on_list_task_push_notification_configs(
        self, params: types.ListTaskPushNotificationConfigsRequest, context: Context
    ) -> types.ListTaskPushNotificationConfigsResponse:
        with as_protocol_errors():
            configs = await self._pushes.configs(await self._listener(params.task_id))
            shown = [_shown(params.task_id, config) for config in configs.values()]
            return types.ListTaskPushNotificationConfigsResponse(configs=shown)

    async def on_delete_task_push_notification_config(
        self, params: types.DeleteTaskPushNotificationConfigRequest, context: Context
    ) -> None:
        with as_protocol_errors():
            await self._pushes.delete(await self._listener(params.task_id), params.id)

    async def on_get_extended_agent_card(
        self, params: types.GetExtendedAgentCardRequest, context: Context
    ) -> types.AgentCard:
        raise UnsupportedOperationError("the public agent card is the only one")

    async def _find(self, task_id: str) -> Progress:
        return await self._tasks.find(*parts_of(task_id))

    async def _with_history(self, progress: Progress, most: int) -> types.Task:
        task = await self._tasks.whole(progress)
        if most > 0:
            task.history.extend((await history_of(self._frames, progress))[-most:])
        return task

    async def _listener(self, task_id: str) -> Listener:
        return self._listener_of(await self._find(task_id))

    def _listener_of(self, progress: Progress) -> Listener:
        return Listener(session=progress.session, prompt=progress.prompt, person=self._person)

    async def _take(self, request: types.SendMessageRequest, context: Context) -> Progress:
        messages = Messages(self._bus, self._tasks, self._person)
        if not request.configuration.HasField("task_push_notification_config"):
            return await messages.take(request)
        # A refused address starts nothing.
        config = self._push_config(request.configuration.task_push_notification_config, context)
        receiver = await self._pushes.admit(config)
        progress = await messages.take(request)
        await self._pushes.set(self._listener_of(progress), config, receiver)
        return progress

    def _push_config(self, given: types.TaskPushNotificationConfig, context: Context) -> PushConfig:
        return PushConfig(
            id=given.id or derived_id(given.url),
            url=given.url,
            token=given.token,
            scheme=given.authentication.scheme,
            credentials=given.authentication.credentials,
            # Only that version's methods have names like `message/send`.
            is_v03="/" in context.state["method"],
            server_url=self._server_url,
        )

    async def _rested(self, progress: Progress) -> Progress:
        if progress.is_at_rest:
            return progress
        permit = self._permit_for(ReadLog(person=self._person, session=progress.session))
        await self._frames.rest_of(progress)
        await permit.require()
        return await self._find(progress.task_id)

    async def _stream(self, progress: Progress, context: Context) -> AsyncGenerator[Event]:
        self.permit = self._permit_for(ReadLog(person=self._person, session=progress.session))
        seen = context.state["headers"].get("last-event-id")
        if seen is not None and not (seen.isdecimal() and len(seen) < 20):
            raise Refusal("invalid_request", "Last-Event-ID is not the id of a frame")
        frames = self._frames.from_now(progress) if seen is None else self._frames.resumed(progress, int(seen))
        async with aclosing(frames):
            async for frame in frames:
                self.frame = frame
                # The official clients do not show a frame's `id:`.
                frame.event.metadata["frame"] = str(frame.number)
                yield frame.event


def _shown(task_id: str, config: PushConfig) -> types.TaskPushNotificationConfig:
    """Without its credentials."""
    authentication = types.AuthenticationInfo(scheme=config.scheme) if config.scheme else None
    return types.TaskPushNotificationConfig(
        id=config.id, task_id=task_id, url=config.url, token=config.token, authentication=authentication
    )
