"""The app's addresses. Steps keep paths, so that they replay on another port."""

from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_LOOPBACK = ("localhost", "127.0.0.1")


class Failed(Exception):
    """A step or a tool did not do what was asked, for this reason."""


class Site(NamedTuple):
    port: int | None

    def owns(self, url: str) -> bool:
        return any(f"{url}/".startswith(f"http://{host}:{self.port}/") for host in _LOOPBACK)

    def short(self, url: str) -> str:
        return "/" + "".join(url.split("/", 3)[3:]) if self.owns(url) else url

    def whole(self, address: str) -> str:
        address = address.strip()
        if address.lower().startswith(("http://", "https://")):
            return address
        if not address.startswith("/"):
            raise Failed("an address is a path such as /cart, or starts with http:// or https://")
        if self.port is None:
            raise Failed("the boot started no app, so give a whole URL, such as http://localhost:3000/")
        return f"http://localhost:{self.port}{address}"

    def matches(self, url: str, expected: str) -> bool:
        """The query and the fragment count only if `expected` has one."""
        url, expected = self.short(url), self.short(expected.strip())
        for mark, part in (("#", "fragment"), ("?", "query")):
            if mark not in expected:
                url = urlsplit(url)._replace(**{part: ""}).geturl()
        return unquote(url) == unquote(expected)
