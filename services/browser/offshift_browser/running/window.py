"""One context of a browser: its pages, and what they have logged and asked for."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any, cast

from playwright.async_api import (
    BrowserContext,
    CDPSession,
    ConsoleMessage,
    Dialog,
    Error,
    Page,
    Request,
    Response,
    WebError,
)

from offshift_browser.running.chromium import CLOSE_SECONDS, Chromium
from offshift_browser.running.site import Failed, Site
from offshift_contracts.accounts import StorageState
from offshift_contracts.browser import HEIGHT, WIDTH

LOAD_SECONDS, SETTLE_SECONDS, HUNG_SECONDS = 30, 3, 3
MOST_LINES, MOST_PAGES = 200, 10
# Far more than is shown of a line, so that a secret is masked before the line is cut.
LINE_CHARACTERS = 100_000
PASSWORD_FIELD = "input[type=password]"

# A constructed style sheet is not subject to the page's content security policy.
_HIDE_INPUTS = """{
    const sheet = window.__offshiftMask = new CSSStyleSheet();
    sheet.replaceSync(`input:not([type=submit], [type=button], [type=reset]), textarea {
        -webkit-text-security: disc !important; caret-color: transparent !important }`);
    document.adoptedStyleSheets.push(sheet);
    const attach = Element.prototype.attachShadow;
    Element.prototype.attachShadow = function (options) {
        const root = attach.call(this, options);
        const hide = () => root.adoptedStyleSheets.includes(sheet) || root.adoptedStyleSheets.push(sheet);
        // A component sets its own sheets just after this.
        queueMicrotask(hide);
        return root;
    };
}"""


class Window:
    def __init__(self, context: BrowserContext, site: Site, own_origin: bool) -> None:
        self.context, self.site, self.own_origin = context, site, own_origin
        self.console: deque[str] = deque(maxlen=MOST_LINES)
        self.network: deque[str] = deque(maxlen=MOST_LINES)
        self.notices: deque[str] = deque(maxlen=10)
        self.snapshot = ""
        self.status = 0
        """Of the last page that was loaded."""
        self.left_for: str | None = None
        """An address outside the app that was refused during this step."""
        self._pages: list[tuple[Page, CDPSession]] = []
        self._adopting = asyncio.Lock()
        self._loading: set[Request] = set()
        self._loaded = asyncio.Event()

    @classmethod
    async def open(
        cls, chromium: Chromium, site: Site, state: StorageState | None, own_origin: bool = False
    ) -> "Window":
        context = await chromium.browser.new_context(
            proxy=chromium.proxy,
            viewport={"width": WIDTH, "height": HEIGHT},
            accept_downloads=False,
            storage_state=cast(Any, state and state.model_dump(mode="json")),
        )
        context.set_default_timeout(LOAD_SECONDS * 1000)
        window = cls(context, site, own_origin)
        context.on("console", window._logged)
        context.on("weberror", window._threw)
        context.on("dialog", window._asked)
        context.on("request", window._requested)
        context.on("response", window._answered)
        context.on("requestfinished", window._finished)
        context.on("requestfailed", window._failed)
        context.on("page", window._adopt)
        await context.add_init_script(_HIDE_INPUTS)
        await window.begin_step()
        return window

    @property
    def page(self) -> Page:
        """The newest that is open, so that a link to a new tab is followed."""
        return self._front[0]

    @property
    def devtools(self) -> CDPSession:
        return self._front[1]

    @property
    def _front(self) -> tuple[Page, CDPSession]:
        return next((each for each in reversed(self._pages) if not each[0].is_closed()), self._pages[-1])

    async def begin_step(self) -> None:
        self._loading.clear()
        self.left_for = None
        if not self.context.pages:
            await self._adopt(await self.context.new_page())

    async def go(self, address: str) -> None:
        url = self.site.whole(address)
        if self.own_origin and not self.site.owns(url):
            raise Failed(f"{url} is outside the app")
        await self.page.goto(url, wait_until="domcontentloaded")

    async def settle(self) -> None:
        """Wait for what this step has set off, or else a check that something is absent could pass too soon."""
        with suppress(TimeoutError, Error):
            async with asyncio.timeout(SETTLE_SECONDS):
                while True:
                    async with self._adopting:
                        page = self.page
                    await page.wait_for_load_state()
                    if not self._loading:
                        break
                    self._loaded.clear()
                    await self._loaded.wait()

    async def in_each_frame(self, script: str, argument: object = None, *, of_all_tabs: bool = False) -> list[Any]:
        """Raises if the page is being replaced. Another frame that does not answer is left out."""
        main = self.page.main_frame
        others = [frame for page in (self.context.pages if of_all_tabs else [self.page]) for frame in page.frames]
        calls = (asyncio.wait_for(frame.evaluate(script, argument), 1) for frame in others if frame is not main)
        answers = await asyncio.gather(*calls, return_exceptions=True)
        return [await main.evaluate(script, argument), *(a for a in answers if not isinstance(a, BaseException))]

    async def show_inputs(self, shown: bool) -> None:
        script = "shown => { if (window.__offshiftMask) __offshiftMask.disabled = shown }"
        await self.in_each_frame(script, shown, of_all_tabs=True)

    async def state(self) -> StorageState:
        return StorageState.model_validate(await self.context.storage_state())

    async def close_if_hung(self) -> bool:
        """A script that never ends would hold up every later step, even one that leaves its page."""
        page = self.page
        with suppress(Error):
            try:
                await asyncio.wait_for(page.evaluate("0"), HUNG_SECONDS)
            except TimeoutError:
                await page.close()
                return True
        return False

    def forget_logs(self) -> None:
        for lines in (self.console, self.network, self.notices):
            lines.clear()

    async def close(self) -> None:
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self.context.close(), CLOSE_SECONDS)

    async def _adopt(self, page: Page) -> None:
        async with self._adopting:
            with suppress(Error):
                if self.own_origin and page.url != "about:blank" and not self.site.owns(page.url):
                    self.left_for = page.url
                    await page.close()
                elif len(self.context.pages) > MOST_PAGES:
                    await page.close()
                elif not any(known is page for known, _ in self._pages):
                    await self._attach(page)

    async def _attach(self, page: Page) -> None:
        # With a listener, no chooser opens onto this machine's files.
        page.on("filechooser", lambda _: self.notices.append("The page asks for a file; none can be given."))
        page.on("download", lambda _: self.notices.append("The page offers a download; none is saved."))
        page.on("crash", self._crashed)
        devtools = await self.context.new_cdp_session(page)
        if self.own_origin:
            await self._hold_to_the_app(devtools)
        self._pages = [*(each for each in self._pages if not each[0].is_closed()), (page, devtools)]

    async def _hold_to_the_app(self, devtools: CDPSession) -> None:
        """Unlike Playwright's routes, this sees each redirect, and leaves all but documents alone."""
        top = (await devtools.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]

        async def decide(event: dict[str, Any]) -> None:
            request, url = {"requestId": event["requestId"]}, event["request"]["url"]
            with suppress(Error):
                if event["frameId"] != top or self.site.owns(url):
                    await devtools.send("Fetch.continueRequest", request)
                else:
                    self.left_for = url
                    await devtools.send("Fetch.failRequest", {**request, "errorReason": "Aborted"})

        devtools.on("Fetch.requestPaused", decide)
        await devtools.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})

    async def _crashed(self, page: Page) -> None:
        self.notices.append("The page crashed, and was closed.")
        with suppress(Error):
            await page.close()

    async def _asked(self, dialog: Dialog) -> None:
        self.notices.append(f"A dialog was accepted: {dialog.message[:LINE_CHARACTERS]}")
        with suppress(Error):
            await dialog.accept(dialog.default_value)

    def _logged(self, message: ConsoleMessage) -> None:
        self.console.append(f"{message.type}: {message.text[:LINE_CHARACTERS]}")

    def _threw(self, error: WebError) -> None:
        self.console.append(f"uncaught: {(error.error.stack or error.error.message)[:LINE_CHARACTERS]}")

    def _requested(self, request: Request) -> None:
        if request.resource_type in ("document", "script", "fetch", "xhr"):
            self._loading.add(request)

    def _answered(self, response: Response) -> None:
        self._note(response.request, response.status)
        if response.request.is_navigation_request():
            with suppress(Error):  # A new tab's first request has no frame yet.
                self.status = self.status if response.frame.parent_frame else response.status

    def _failed(self, request: Request) -> None:
        self._note(request, request.failure)
        self._finished(request)

    def _finished(self, request: Request) -> None:
        self._loading.discard(request)
        self._loaded.set()

    def _note(self, request: Request, outcome: object) -> None:
        self.network.append(f"{outcome} {request.method} {self.site.short(request.url)[:LINE_CHARACTERS]}")
