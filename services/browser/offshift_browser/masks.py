"""What must never leave a browser: the project's secrets, the test account's password, and its cookies."""

import re
from collections.abc import Iterable

from offshift_chassis.needles import SAFE_LENGTH
from offshift_chassis.scrub import Scrubber
from offshift_contracts.accounts import BrowserAccess, StorageState

# Shorter values are a language, a theme or a count. Local storage also holds ids that the app shows in its paths.
_COOKIE_LENGTH = 16
_STORED_TOKEN = re.compile(r"[\w.+/=%-]{40,}")
# Many apps renew a cookie with each answer, so only the latest of those that pages set are remembered.
COOKIE_CHARACTERS = 16_000


class Masks:
    def __init__(self) -> None:
        self._in_text, self._in_pictures = Scrubber(), Scrubber()
        self._known: set[str] = set()
        self._cookies, self._older_cookies = Scrubber(), Scrubber()
        self._cookie_values: set[str] = set()
        self._login: str | None = None

    def __bool__(self) -> bool:
        return bool(self._in_pictures or self._cookies)

    def learn(self, access: BrowserAccess) -> None:
        self._login = access.form.login if access.form else None
        self._add(access.masks)
        self.learn_passwords([access.password or ""])
        if access.state:
            self.learn_state(access.state)

    def learn_passwords(self, passwords: Iterable[str]) -> None:
        """Masking a password such as `admin` would break paths such as /admin/, and so give it away."""
        self._add(password for password in passwords if len(password) >= SAFE_LENGTH)

    def learn_cookies(self, values: Iterable[str]) -> None:
        """All that a window has now."""
        now = set(self._telling(values)) - self._known
        if not now - self._cookie_values:
            return
        if sum(map(len, self._cookie_values)) > max(COOKIE_CHARACTERS, 2 * sum(map(len, now))):
            self._cookies, self._older_cookies, self._cookie_values = Scrubber(), self._cookies, set()
        for value in now - self._cookie_values:
            self._cookies.add(value)
        self._cookie_values |= now

    def learn_state(self, state: StorageState) -> None:
        self._add(self._telling(cookie.value for cookie in state.cookies))
        for origin in state.origins:
            self._add(token for item in origin.localStorage for token in _STORED_TOKEN.findall(item.value))

    def scrub(self, text: str) -> str:
        """Also mends what a page can put in a string, and JSON or PostgreSQL cannot hold."""
        return self._without_cookies(self._in_text.scrub(text)).encode(errors="replace").decode().replace("\0", "")

    def are_in(self, page_text: str) -> bool:
        return self._without_cookies(self._in_pictures.scrub(page_text)) != page_text

    def _telling(self, cookies: Iterable[str]) -> Iterable[str]:
        return (value for value in cookies if len(value) >= _COOKIE_LENGTH and value != self._login)

    def _without_cookies(self, text: str) -> str:
        return self._older_cookies.scrub(self._cookies.scrub(text))

    def _add(self, values: Iterable[str]) -> None:
        for value in set(values) - self._known:
            self._known.add(value)
            # Snapshots and a page's text have single spaces for any run of white space.
            for form in {value, " ".join(value.split())}:
                self._in_text.add(form)
                if len(form) >= SAFE_LENGTH:
                    self._in_pictures.add(form)
