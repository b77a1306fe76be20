"""The HTTP API, with the patience to ride out a restart of any service."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from ssl import SSLCertVerificationError
from typing import IO, Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from offshift_cli.client.terminal import harmless, notice
from offshift_cli.main import CommandError
from offshift_cli.stack.local import ensure_up, local_token, local_url

Json = dict[str, Any]
T = TypeVar("T")

# Three of the server's keep-alives, and twice as long as it waits for another service.
SILENCE_SECONDS = 30
READ_PATIENCE_SECONDS = 10
WRITE_PATIENCE_SECONDS = 120
QUIET_OUTAGE_SECONDS = 3
WRONG_USE = {"invalid_request", "body_too_large", "unknown_agent", "unknown_sandbox", "invalid_host", "invalid_answer"}


class Problem(CommandError):
    def __init__(self, code: str, detail: str) -> None:
        super().__init__(harmless(detail), 2 if code in WRONG_USE else 1)
        self.code = code


def path_of(*parts: str) -> str:
    return "".join(f"/{quote(os.fsencode(part), safe='')}" for part in parts)


def session_path(session: str, *rest: str) -> str:
    return path_of("sessions", session, *rest)


def with_query(path: str, **parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return f"{path}?{urlencode(given, errors='surrogateescape')}"


class Outage:
    """Paces the attempts to reach the server, and says so when they take a while."""

    def __init__(self, url: str, patience: float | None) -> None:
        self._url, self._patience = url, patience
        self.end()

    def end(self) -> None:
        self._since: float | None = None
        self._delay, self._told = 0.02, False

    def wait(self, error: Exception) -> None:
        self._since = self._since or time.monotonic()
        lasted, what = time.monotonic() - self._since, f"offshift at {self._url} is not answering ({error})"
        if isinstance(error, SSLCertVerificationError) or (self._patience is not None and lasted >= self._patience):
            raise Problem("unavailable", what) from None
        if lasted > QUIET_OUTAGE_SECONDS and not self._told:
            self._told = True
            notice(f"{what}; still trying")
        time.sleep(self._delay)
        self._delay = min(self._delay * 2, 0.5)


class Api:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url, token
        try:
            self._parts = urlsplit(url)
            is_valid = self._parts.scheme in ("http", "https") and self._parts.hostname and self._parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise CommandError(f"OFFSHIFT_URL must look like https://offshift.example, not {url!r}", 2)
        if not (token.isascii() and token.isprintable()):
            raise CommandError("OFFSHIFT_TOKEN has characters that no token has", 2)

    @classmethod
    def find(cls, *, start: bool = False) -> "Api":
        """The server that OFFSHIFT_URL names, or else the local stack, which `start` brings up if need be."""
        url, token = (os.environ.get(name, "").strip() for name in ("OFFSHIFT_URL", "OFFSHIFT_TOKEN"))
        if url and not token:
            raise CommandError("OFFSHIFT_URL is set, so OFFSHIFT_TOKEN must be too", 2)
        if not (found := url or (ensure_up() if start else local_url())):
            raise Problem("unavailable", "offshift is not up: run `offshift up --detach`, or set OFFSHIFT_URL")
        return cls(found, token or local_token())

    @property
    def address(self) -> str:
        """Of the API, to show to people."""
        return f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}{self._parts.path.rstrip('/')}/api/v1"

    def get(self, path: str, *, patience: float | None = READ_PATIENCE_SECONDS) -> Json:
        return self._call("GET", path, patience, _read_json)

    def download(self, path: str) -> bytes:
        return self._call("GET", path, READ_PATIENCE_SECONDS, HTTPResponse.read, timeout=120)

    def copy(self, path: str, target: IO[bytes]) -> None:
        """Write a long answer as it arrives. It cannot be taken up again once part of it is written."""

        def read(response: HTTPResponse) -> None:
            try:
                shutil.copyfileobj(response, target)
            except BrokenPipeError:
                raise SystemExit(141) from None
            except (OSError, HTTPException) as error:
                raise Problem("unavailable", f"the output is incomplete ({error!r}); try again") from None

        self._call("GET", path, READ_PATIENCE_SECONDS, read, timeout=120)

    def write(self, method: str, path: str, body: Json | None = None, *, timeout: float = SILENCE_SECONDS) -> Json:
        headers = {"Idempotency-Key": os.urandom(16).hex(), "Content-Type": "application/json"}
        try:
            encoded = json.dumps(body, ensure_ascii=False).encode() if body is not None else None
        except UnicodeEncodeError:
            raise Problem("invalid_request", "an argument is not valid UTF-8") from None
        return self._call(method, path, WRITE_PATIENCE_SECONDS, _read_json, encoded, headers, timeout)

    def follow(self, session: str, after: int) -> Iterator[list[bytes]]:
        """The session's records after this position, in batches, each once. Never ends and never gives up."""
        outage = Outage(self._url, None)
        while True:
            try:
                with closing(self._connect(SILENCE_SECONDS)) as connection:
                    path, headers = session_path(session, "events"), {"Last-Event-ID": str(after)}
                    response = self._send(connection, "GET", path, None, headers)
                    for lines in _lines(response):
                        outage.end()
                        if records := [line[6:] for line in lines if line.startswith(b"data: ")]:
                            after += len(records)
                            yield records
                raise ConnectionError("the stream ended")
            except (OSError, HTTPException) as error:
                outage.wait(error)

    def log(self, session: str, after: int) -> Iterator[list[bytes]]:
        """The session's records so far, in batches."""
        outage = Outage(self._url, READ_PATIENCE_SECONDS)
        while True:
            try:
                with closing(self._connect(SILENCE_SECONDS)) as connection:
                    path = with_query(session_path(session, "log"), after=after)
                    for records in _lines(self._send(connection, "GET", path, None, {})):
                        outage.end()
                        after += len(records)
                        yield records
                return
            except (OSError, HTTPException) as error:
                outage.wait(error)

    def _call(
        self,
        method: str,
        path: str,
        patience: float | None,
        read: Callable[[HTTPResponse], T],
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        timeout: float = SILENCE_SECONDS,
    ) -> T:
        outage = Outage(self._url, patience)
        while True:
            try:
                with closing(self._connect(timeout)) as connection:
                    return read(self._send(connection, method, path, body, headers or {}))
            except (OSError, HTTPException) as error:
                outage.wait(error)

    def _connect(self, timeout: float) -> HTTPConnection:
        kind = HTTPSConnection if self._parts.scheme == "https" else HTTPConnection
        return kind(self._parts.netloc.rpartition("@")[2], timeout=timeout)

    def _send(
        self, connection: HTTPConnection, method: str, path: str, body: bytes | None, headers: dict[str, str]
    ) -> HTTPResponse:
        target = f"{self._parts.path.rstrip('/')}/api/v1{path}"
        connection.request(method, target, body, {**headers, "Authorization": f"Bearer {self._token}"})
        response = connection.getresponse()
        if response.status < 300:
            return response
        problem = {"code": "not_offshift", "detail": f"{self._url} answered {response.status} {response.reason}"}
        if response.getheader("Content-Type") == "application/problem+json":
            problem = _read_json(response)
        if response.status in (502, 503, 504):
            raise ConnectionError(problem["detail"])
        raise Problem(problem["code"], problem["detail"])


def _read_json(response: HTTPResponse) -> Json:
    try:
        value: Json = json.loads(response.read() or b"{}")
    except ValueError:
        raise Problem("not_offshift", "the server's answer is not JSON; check OFFSHIFT_URL") from None
    return value


def _lines(response: HTTPResponse) -> Iterator[list[bytes]]:
    """The whole lines that have arrived, as they arrive."""
    unfinished: list[bytes] = []
    while piece := response.read1(1 << 20):
        *lines, rest = piece.split(b"\n")
        if lines:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished.clear()
            yield lines
        unfinished.append(rest)
