"""Keeping a browser's windows signed in with the project's test account."""

import asyncio
from contextlib import suppress

from playwright.async_api import Error

from offshift_browser.masks import Masks
from offshift_browser.running.chromium import Chromium
from offshift_browser.running.signing_in import Form
from offshift_browser.running.site import Site
from offshift_browser.running.window import LOAD_SECONDS, Window
from offshift_chassis.bus import Bus
from offshift_contracts.accounts import BrowserAccess, GetBrowserAccess, KeepSignIn, StorageState
from offshift_contracts.browser import SignInResult
from offshift_contracts.events import SessionSpec
from offshift_contracts.problems import Refusal

SIGN_IN_SECONDS = 45
_SAVED = SignInResult(outcome="signed_in", detail="with the saved sign-in")
_WITHHELD = "this session's ref is not approved for the project's secrets, so it gets no test account"


class Account:
    def __init__(self, bus: Bus, spec: SessionSpec, masks: Masks) -> None:
        self._bus, self._spec, self._masks = bus, spec, masks
        self._access, self._changing = BrowserAccess(), asyncio.Lock()
        self._checked: str | None = None
        """The revision of the account that `state` and `result` are for."""
        self._skips_form = self._is_decided = False
        self.state: StorageState | None = None
        self.result: SignInResult | None = None

    @property
    def passwords(self) -> tuple[str, ...]:
        return (self._access.password,) if self._access.password else ()

    async def refresh(self) -> None:
        if self._spec.project_id:
            self._access = await self._bus.ask(GetBrowserAccess(spec=self._spec))
            self._masks.learn(self._access)

    async def prepare(self, chromium: Chromium, site: Site) -> None:
        """Sign in, unless the saved sign-in holds. An account that the app has refused is not tried again and again."""
        async with self._changing:
            await self.refresh()
            access = self._access
            if access.revision != self._checked:
                self._checked, self._skips_form = access.revision, False
                self.state, self.result = access.state, _SAVED if access.state else None
                self._is_decided = not access.form
            if not self._is_decided:
                self._is_decided = (await self._sign_in(chromium, site, unless_saved=True)).outcome != "error"

    async def sign_in(self, chromium: Chromium, site: Site) -> SignInResult:
        async with self._changing:
            await self.refresh()
            if not self._access.form:
                detail = (
                    _WITHHELD if self._access.withheld else "there is no test account: `offshift account set` adds one"
                )
                return SignInResult(outcome="unsupported", detail=detail)
            self._checked = self._access.revision
            return await self._sign_in(chromium, site)

    async def renew_if_lapsed(self, chromium: Chromium, window: Window, used: StorageState | None) -> bool:
        """A restart of the app, or a scenario that signs out, ends the sign-in of every window. True if renewed."""
        if not (self._access.form and self.result and self.result.outcome == "signed_in"):
            return False
        form = Form(window, self._access.form)
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(LOAD_SECONDS):
                if await form.is_skipped() if self._skips_form else not await form.is_shown():
                    return False
            async with self._changing:
                if self.state is used:
                    await self._sign_in(chromium, window.site)
        return self.state is not used

    async def save(self, window: Window) -> None:
        await self.refresh()
        if self._access.withheld or not self._spec.project_id:
            raise Refusal("no_test_account", _WITHHELD if self._access.withheld else "this session has no project")
        self._checked = self._access.revision
        await self._keep(await window.state())
        self.result, self._is_decided = _SAVED, True

    async def _sign_in(self, chromium: Chromium, site: Site, *, unless_saved: bool = False) -> SignInResult:
        try:
            async with asyncio.timeout(SIGN_IN_SECONDS):
                is_saved = unless_saved and self.state and await self._visit(chromium, site, self.state)
                result = is_saved or await self._visit(chromium, site, None)
        except TimeoutError:
            result = None
        result = result or SignInResult(outcome="error", detail=f"signing in took over {SIGN_IN_SECONDS} s")
        self.result = result.but(detail=self._masks.scrub(result.detail))
        return self.result

    async def _visit(self, chromium: Chromium, site: Site, state: StorageState | None) -> SignInResult | None:
        """With a state, see whether it holds. Without, fill in the form."""
        access = self._access
        if not access.form:
            return None
        window = await Window.open(chromium, site, state)
        try:
            form = Form(window, access.form)
            if state:
                result = _SAVED if await form.finds_signed_in() else None
            else:
                result = await form.sign_in(access.password or "")
            if result and result.outcome == "signed_in":
                if not state:
                    await self._keep(await window.state())
                with suppress(Error):
                    self._skips_form = await form.is_skipped()
            return result
        finally:
            await window.close()

    async def _keep(self, state: StorageState) -> None:
        self._masks.learn_state(state)
        project_id, revision = self._spec.project_id or "", self._checked or ""
        await self._bus.ask(KeepSignIn(project_id=project_id, revision=revision, state=state))
        self.state = state
