"""The requests about a session's browser. The replica that gets one checks the rights; the browser's own does it."""

from collections.abc import Awaitable, Callable
from typing import Any

from offshift_browser import catalog
from offshift_browser.browsers import Browsers
from offshift_browser.life import Life, not_running
from offshift_browser.permission import Permissions
from offshift_browser.settings import BrowserSettings
from offshift_chassis.bus import Bus
from offshift_contracts import browser as requests
from offshift_contracts.access import Permission
from offshift_contracts.browser import MAIN_WINDOW, AtBrowser, BrowserView, Driven, Frame, Replayed, SignInResult
from offshift_contracts.ids import derived_id, new_id
from offshift_contracts.message import Done, Reply
from offshift_contracts.tools import CallTool, ListTools, ToolList, ToolReply

PEOPLE, EVALUATIONS, BOTH = {"gateway"}, {"evaluations"}, {"gateway", "evaluations"}
# The start of a browser that the session's own agent uses. It is never taken back.
AGENT = "agent"


class Handlers:
    def __init__(self, bus: Bus, settings: BrowserSettings, browsers: Browsers, permissions: Permissions) -> None:
        self._bus, self._settings, self._browsers, self._permissions = bus, settings, browsers, permissions

    def register(self) -> None:
        bus = self._bus
        bus.on(ListTools, self._list_for_agents, senders={"sandboxes"})
        bus.on(requests.ListBrowserTools, self._list, senders=EVALUATIONS)
        bus.on(CallTool, self._call_for_agent, senders={"sandboxes", bus.name})
        bus.on(requests.EndBrowser, self._browsers.end, senders={bus.name})
        self._on(requests.StartBrowser, _start, "run_session", BOTH)
        self._on(requests.StopBrowser, _stop, "run_session", BOTH)
        self._on(requests.GetBrowser, _get, "read_project", BOTH)
        self._on(requests.SignIn, _sign_in, "run_session", BOTH)
        self._on(requests.DriveBrowser, _drive, "run_session", EVALUATIONS)
        self._on(requests.CloseWindow, _close_window, "run_session", EVALUATIONS)
        self._on(requests.Replay, _replay, "run_session", EVALUATIONS)
        self._on(requests.GetFrame, _frame, "read_project", PEOPLE)
        self._on(requests.TakeOver, _take_over, "take_over_browser", PEOPLE)
        self._on(requests.SendGestures, _send_gestures, "take_over_browser", PEOPLE)
        self._on(requests.SaveSignIn, _save_sign_in, "manage_project_secrets", PEOPLE)

    def _on(
        self,
        kind: type[AtBrowser[Any]],
        act: Callable[[Any, Life], Awaitable[Reply]],
        right: Permission,
        senders: set[str],
    ) -> None:
        async def handle(request: AtBrowser[Reply], sender: str) -> Reply:
            if sender != self._bus.name and not (sender in EVALUATIONS and _is_tidying(request)):
                await self._permissions.require(request.person, right, request.session)
            if start := _start_of(request):
                found = await self._browsers.start(request.session, request.person, start)
            elif not (last := await self._browsers.find(request.session)):
                return _without_browser(request, BrowserView(session=request.session, running=False))
            else:
                found = last
            if isinstance(found, Life):
                return await act(request, found)
            if found.ended_at:
                return _without_browser(request, found.view())
            return await self._browsers.forward(request, found)

        self._bus.on(kind, handle, senders={*senders, self._bus.name})

    async def _list_for_agents(self, request: ListTools, sender: str) -> ToolList:
        return ToolList(tools=catalog.tools_of(self._settings.browser_tools if self._settings.find_chromium() else ()))

    async def _list(self, request: requests.ListBrowserTools, sender: str) -> ToolList:
        return ToolList(tools=catalog.tools_of(request.groups if self._settings.find_chromium() else ()))

    async def _call_for_agent(self, request: CallTool, sender: str) -> ToolReply:
        if not (call := catalog.CALLS.get(request.tool)) or call.group not in self._settings.browser_tools:
            return ToolReply(text=f"there is no tool {request.tool}", failed=True)
        found = await self._browsers.start(request.session, None, AGENT)
        if not isinstance(found, Life):
            return await self._browsers.forward(request, found)
        found.holders.add(AGENT)
        fields = request.model_dump(include={"session", "call", "tool", "arguments"})
        drive = requests.DriveBrowser(person=found.entry.person, window=MAIN_WINDOW, **fields)
        return (await _drive(drive, found)).reply


def _is_tidying(request: AtBrowser[Any]) -> bool:
    return isinstance(request, requests.CloseWindow) or bool(
        isinstance(request, requests.StopBrowser) and request.start
    )


def _start_of(request: AtBrowser[Any]) -> str | None:
    if isinstance(request, requests.SignIn):
        return request.request
    return request.start if isinstance(request, requests.StartBrowser) else None


def _without_browser(request: AtBrowser[Any], view: BrowserView) -> Reply:
    if isinstance(request, requests.GetBrowser | requests.StopBrowser):
        return view
    if isinstance(request, requests.CloseWindow):
        return Done()
    raise not_running(view.stopped_because)


async def _start(request: requests.StartBrowser, life: Life) -> BrowserView:
    life.holders.add(request.start)
    await life.ready()
    return life.view().but(started_now=life.entry.start == request.start)


async def _stop(request: requests.StopBrowser, life: Life) -> BrowserView:
    life.holders.discard(request.start or "")
    if request.start and life.holders:
        return life.view()
    reason = "its work is done" if request.start else f"{request.person} stopped it"
    await life.stop(reason)
    return BrowserView(session=request.session, running=False, stopped_because=reason)


async def _get(request: requests.GetBrowser, life: Life) -> BrowserView:
    return life.view()


async def _sign_in(request: requests.SignIn, life: Life) -> SignInResult:
    return await life.do(f"sign-in/{request.request}", lambda windows: windows.sign_in())


async def _drive(request: requests.DriveBrowser, life: Life) -> Driven:
    return await life.do(derived_id(request.window, request.call), lambda windows: windows.drive(request))


async def _close_window(request: requests.CloseWindow, life: Life) -> Done:
    await life.do(f"close/{request.window}", lambda windows: windows.close_window(request.window), is_use=False)
    return Done()


async def _replay(request: requests.Replay, life: Life) -> Replayed:
    return await life.do(f"replay/{request.replay}", lambda windows: windows.replay(request))


async def _frame(request: requests.GetFrame, life: Life) -> Frame:
    return await life.do(new_id(), lambda windows: windows.frame(request), is_use=False)


async def _take_over(request: requests.TakeOver, life: Life) -> BrowserView:
    """Anyone with the right may give it back, since the driver may have walked away."""
    await life.do(
        new_id(), lambda windows: windows.take_over(request.person) if request.drive else windows.wheel.give_back()
    )
    return life.view()


async def _send_gestures(request: requests.SendGestures, life: Life) -> Done:
    await life.do(f"gestures/{request.request}", lambda windows: windows.wheel.send(request.person, request.gestures))
    return Done()


async def _save_sign_in(request: requests.SaveSignIn, life: Life) -> Done:
    await life.do(new_id(), lambda windows: windows.account.save(windows.wheel.held_by(request.person).window))
    return Done()
