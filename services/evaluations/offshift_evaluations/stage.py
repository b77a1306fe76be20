"""The sandbox and the browser that a run or an exploration works in."""

from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_chassis.errands import ask_if_possible
from offshift_contracts.browser import START_SECONDS, BrowserView, CloseWindow, StartBrowser, StopBrowser
from offshift_contracts.places import NOT_READY
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import GetProjectSandbox


async def ready_sandbox(bus: Bus, person: str, project: str) -> str:
    """The session of the project's own sandbox."""
    view = await bus.ask(GetProjectSandbox(person=person, project=project))
    if view.state != "ready" or not view.session:
        detail = f"the project's sandbox is {view.state}; `offshift project boot {project}` makes it ready"
        raise Refusal(NOT_READY, detail, HTTPStatus.CONFLICT, fields={"state": view.state})
    return view.session


async def start_browser(bus: Bus, person: str, session: str, start: str) -> BrowserView:
    return await bus.ask(StartBrowser(person=person, session=session, start=start), patience=2 * START_SECONDS)


async def close_window(bus: Bus, person: str, session: str, window: str) -> None:
    await ask_if_possible(bus, CloseWindow(person=person, session=session, window=window), START_SECONDS)


async def stop_browser(bus: Bus, person: str, session: str, start: str) -> None:
    """A browser that was running before this `start` is left."""
    await ask_if_possible(bus, StopBrowser(person=person, session=session, start=start), START_SECONDS)
