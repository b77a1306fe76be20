"""The sandbox and the browser that a run or an exploration works in."""

from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_contracts.browser import START_SECONDS, BrowserView, StartBrowser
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
    """End with `StopBrowser` and the same `start`, which leaves a browser that was running before."""
    return await bus.ask(StartBrowser(person=person, session=session, start=start), patience=2 * START_SECONDS)
