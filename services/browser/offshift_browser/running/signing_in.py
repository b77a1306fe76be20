"""Filling in the app's sign-in form, in a window that no tool reaches and nothing records."""

from contextlib import suppress

from playwright.async_api import Error, Locator
from playwright.async_api import TimeoutError as TimedOut

from offshift_browser.running.elements import until
from offshift_browser.running.performing import reason_of
from offshift_browser.running.site import Failed
from offshift_browser.running.window import PASSWORD_FIELD, Window
from offshift_contracts.accounts import SignInForm
from offshift_contracts.browser import SignInOutcome, SignInResult

_LOGIN_FIELD = "input:is([type=email], [type=text], [type=tel], :not([type]))"
_BY_HAND = "take over the browser to sign in and save that, or upload a storage state"


class Ended(Exception):
    def __init__(self, outcome: SignInOutcome, detail: str) -> None:
        self.result = SignInResult(outcome=outcome, detail=detail)


class Form:
    def __init__(self, window: Window, form: SignInForm) -> None:
        self._window, self._form = window, form

    @property
    def _password(self) -> Locator:
        return self._visible(self._form.password_selector or PASSWORD_FIELD).first

    async def is_shown(self) -> bool:
        return bool(await self._password.count())

    async def is_skipped(self) -> bool:
        """Whether the app sends this window away from the form, as many do with someone who is signed in."""
        ask = "url => fetch(url, {redirect: 'manual'}).then(answer => answer.type == 'opaqueredirect', () => false)"
        return bool(await self._window.page.evaluate(ask, self._window.site.whole(self._form.path)))

    async def finds_signed_in(self) -> bool:
        """Whether the state that the window was opened with still holds."""
        with suppress(Error, Failed):
            await self._open()
            window, marker = self._window, self._form.signed_in_selector
            if marker:
                return bool(await self._visible(marker).count())
            has_moved_on = window.site.owns(window.page.url) and not window.site.matches(
                window.page.url, self._form.path
            )
            return window.status < 400 and has_moved_on and not await self.is_shown()
        return False

    async def sign_in(self, password: str) -> SignInResult:
        try:
            await self._open()
            self._require_the_app()
            await self._fill(password)
            await self._require_signed_in()
        except Ended as ended:
            return ended.result
        except (Error, Failed) as error:
            return SignInResult(outcome="error", detail=reason_of(error))
        return SignInResult(outcome="signed_in", detail=f"signed in as {self._form.login}")

    def _visible(self, css: str) -> Locator:
        return self._window.page.locator(f"css={css}").filter(visible=True)

    async def _open(self) -> None:
        await self._window.go(self._form.path)
        await self._window.settle()

    def _require_the_app(self) -> None:
        if not self._window.site.owns(self._window.page.url):
            raise Ended("unsupported", f"the app signs people in at another site: {_BY_HAND}")
        if self._window.status >= 400:
            raise Ended("error", f"the sign-in page, {self._form.path}, answered {self._window.status}")

    async def _fill(self, password: str) -> None:
        form, page = self._form, self._window.page
        login = self._visible(form.login_selector or _LOGIN_FIELD)
        # A page's search box often comes before its sign-in form.
        beside_password = login.and_(page.locator("form", has=self._password).locator("*"))
        await self._wait_for(self._password.or_(login).first, f"{form.path} has no form with a password")
        login = (beside_password if await beside_password.count() else login).first
        await self._wait_for(login, "the form has no field for the login")
        await login.fill(form.login)
        if not await self.is_shown():
            await self._submit(login)
            self._require_the_app()
            await self._wait_for(self._password, "the form does not ask for a password")
        self._require_the_app()
        await self._password.fill(password)
        await self._submit(self._password)

    async def _wait_for(self, field: Locator, otherwise: str) -> None:
        try:
            await until(field)
        except TimedOut:
            raise Ended("unsupported", f"{otherwise}: check the path, give selectors, or {_BY_HAND}") from None

    async def _submit(self, field: Locator) -> None:
        await self._window.begin_step()
        if button := self._form.submit_selector:
            await self._visible(button).first.click()
        else:
            await field.press("Enter")
        await self._window.settle()

    async def _require_signed_in(self) -> None:
        status, marker = self._window.status, self._form.signed_in_selector
        if status >= 400:
            raise Ended("failed" if status < 500 else "error", f"the app answered the form with {status}")
        try:
            await (until(self._visible(marker).first) if marker else until(self._password, is_there=False))
            trouble = None
        except TimedOut:
            trouble = f"{marker} did not appear" if marker else "the app still asks for the password"
        if await self._visible("input[autocomplete=one-time-code]").count():
            raise Ended("unsupported", f"the app asks for a second factor: {_BY_HAND}")
        if trouble:
            raise Ended("failed", f"{trouble}: check the login and the password")
        state = await self._window.state()
        if not (state.cookies or state.origins):
            raise Ended("unsupported", "the app keeps its sign-in in neither cookies nor local storage")
