"""The origin that a request was made to, and its cookies."""

from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

from starlette.requests import HTTPConnection
from starlette.responses import Response
from yarl import URL

from offshift_contracts.problems import Refusal


class Site(NamedTuple):
    origin: URL

    @classmethod
    def at(cls, host: str, public_url: str) -> "Site":
        """A name that anyone else controls could be pointed at this server, to make its pages theirs."""
        with suppress(ValueError):
            public = URL(public_url)
            if public_url and str(URL(f"{public.scheme}://{host}")) == public_url:
                return cls(public)
            url = URL(f"http://{host}")
            if url.host == "localhost" or ip_address(url.host or ""):
                return cls(url.origin())
        detail = "offshift is not served under this name; an operator can set OFFSHIFT_PUBLIC_URL to it"
        raise Refusal("unknown_host", detail, 421)

    @property
    def is_secure(self) -> bool:
        return self.origin.scheme == "https"

    def cookie(self, request: HTTPConnection, name: str) -> str:
        return request.cookies.get(self._cookie_name(name), "")

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        response.set_cookie(self._cookie_name(name), value, seconds, secure=self.is_secure, httponly=True)

    def _cookie_name(self, name: str) -> str:
        # `__Host-` stops a preview on a sibling host from setting it. Without TLS, two ports must not share one.
        return f"__Host-offshift-{name}" if self.is_secure else f"offshift-{name}-{self.origin.port}"


def own_path(text: str) -> str:
    """Where to go after signing in: never to another site."""
    is_own = text.startswith("/") and text[1:2] not in ("/", "\\") and text.isprintable() and len(text) < 2000
    return text if is_own else "/"
