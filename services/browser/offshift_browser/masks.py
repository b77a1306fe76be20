"""What must never leave a browser: the project's secrets, the test account's password, and its cookies."""

import re
from collections.abc import Iterable

from offshift_chassis.scrub import SAFE_LENGTH, Scrubber
from offshift_contracts.accounts import BrowserAccess, StorageState

# Shorter values are a language, a theme or a count. Local storage also holds ids that the app shows in its paths.
_COOKIE_LENGTH = 16
_STORED_TOKEN = re.compile(r"[\w.+/=%-]{40,}")


class Masks:
    def __init__(self) -> None:
        self._in_text, self._in_pictures = Scrubber(), Scrubber()
        self._known: set[str] = set()
        self._login: str | None = None

    def __bool__(self) -> bool:
        return bool(self._in_pictures)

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
        self._add(value for value in values if len(value) >= _COOKIE_LENGTH and value != self._login)

    def learn_state(self, state: StorageState) -> None:
        self.learn_cookies(cookie.value for cookie in state.cookies)
        for origin in state.origins:
            self._add(token for item in origin.localStorage for token in _STORED_TOKEN.findall(item.value))

    def scrub(self, text: str) -> str:
        """Also mends what a page can put in a string, and JSON or PostgreSQL cannot hold."""
        return self._in_text.scrub(text).encode(errors="replace").decode().replace("\0", "")

    def are_in(self, page_text: str) -> bool:
        return self._in_pictures.scrub(page_text) != page_text

    def _add(self, values: Iterable[str]) -> None:
        for value in set(values) - self._known:
            self._known.add(value)
            # Snapshots and a page's text have single spaces for any run of white space.
            for form in {value, " ".join(value.split())}:
                self._in_text.add(form)
                if len(form) >= SAFE_LENGTH:
                    self._in_pictures.add(form)
