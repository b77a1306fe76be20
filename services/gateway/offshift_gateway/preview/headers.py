"""Headers on their way between a person's browser and the app, which believes that it is on `localhost`."""

import re
from collections.abc import Iterable, Iterator

from starlette.datastructures import Headers

Pairs = Iterable[tuple[bytes, bytes]]

# With the prefix, a browser takes it only from this very host, but also only over HTTPS.
COOKIE, SECURE_COOKIE = "offshift-preview", "__Host-offshift-preview"

_HOP = ("connection", "keep-alive", "proxy-", "te", "trailer", "transfer-encoding", "upgrade")
_NOT_FOR_APP = re.compile("|".join((*_HOP, "proxy-.*|host|cookie|expect|forwarded|x-forwarded-.*|sec-websocket-.*")))
# The last three reach beyond the preview's own host.
_NOT_FOR_BROWSER = re.compile("|".join((*_HOP, "date|alt-svc|clear-site-data|strict-transport-security")))


def _cookies(headers: Headers) -> Iterator[tuple[bool, str]]:
    """Each cookie as it was sent, after whether it is offshift's."""
    for line in headers.getlist("cookie"):
        for cookie in filter(None, map(str.strip, line.split(";"))):
            yield _is_ours(cookie), cookie


def _is_ours(cookie: str) -> bool:
    # A browser sends a cookie with no name as its bare value.
    return cookie.lstrip("= \t").partition("=")[0].strip() in (COOKIE, SECURE_COOKIE)


def own_cookies(headers: Headers) -> list[str]:
    return [cookie.partition("=")[2] for is_ours, cookie in _cookies(headers) if is_ours]


def is_from_elsewhere(headers: Headers, origin: str) -> bool:
    """Whether another site's page made this request. It may only link here: previews can be each other's siblings."""
    if site := headers.get("sec-fetch-site"):
        is_link = headers.get("sec-fetch-dest") == "document" and "origin" not in headers
        return site not in ("same-origin", "none") and not is_link
    return headers.get("origin", origin) != origin


def for_app(headers: Headers, origin: str, port: int) -> list[tuple[str, str]]:
    passed = [("host", f"localhost:{port}")]
    if cookies := [cookie for is_ours, cookie in _cookies(headers) if not is_ours]:
        passed.append(("cookie", "; ".join(cookies)))
    for name, value in headers.items():
        if name in ("origin", "referer") and f"{value}/".startswith(f"{origin}/"):
            passed.append((name, f"http://localhost:{port}{value.removeprefix(origin)}"))
        elif not _NOT_FOR_APP.fullmatch(name):
            passed.append((name, value))
    # Starlette reads Latin-1, and aiohttp writes UTF-8.
    return [(name, value.encode("latin-1").decode(errors="replace")) for name, value in passed]


def for_browser(headers: Pairs, origin: str, port: int) -> list[tuple[bytes, bytes]]:
    own_address = re.compile(rf"(https?:)?//(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):{port}(?=[/?#]|$)", re.I)
    # No cache in front of the gateway may give the app's pages to someone without a pass.
    passed = [("cache-control", "private")]
    for name, value in Headers(raw=[(name.lower(), value.strip()) for name, value in headers]).items():
        if name == "location" and (found := own_address.match(value)):
            passed.append((name, origin + value[found.end() :]))
        elif name == "set-cookie":
            if not _is_ours(value):
                passed.append((name, re.sub(r";\s*domain\s*=[^;]*", "", value, flags=re.I)))
        elif not _NOT_FOR_BROWSER.fullmatch(name):
            passed.append((name, value))
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in passed]
