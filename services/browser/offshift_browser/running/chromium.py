"""Starting and ending Chromium and Playwright's driver. Both also end when their pipes to this process close."""

import asyncio
import shlex
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from playwright.async_api import Browser, Error, ProxySettings, async_playwright

from offshift_browser.running.jail import jail, shown
from offshift_browser.running.proxy import Connect, serve_proxy
from offshift_chassis.tasks import Tasks

CLOSE_SECONDS = 5
_ENTER = Path(__file__).with_name("enter.py")
# Windows have a proxy of their own. What Chromium asks of its maker by itself goes here, which is never resolved.
_NOWHERE = "http://offshift.invalid:1"
_ARGUMENTS = (
    f"--proxy-server={_NOWHERE}",
    f"--autofill-server-url={_NOWHERE}",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    "--no-pings",
)


class Chromium(NamedTuple):
    browser: Browser
    proxy: ProxySettings


@asynccontextmanager
async def open_chromium(program: Path, connect: Connect) -> AsyncIterator[Chromium]:
    confinement = await asyncio.to_thread(jail)
    async with AsyncExitStack() as opened:
        tasks = await opened.enter_async_context(Tasks())
        playwright = await opened.enter_async_context(async_playwright())
        directory = Path(opened.enter_context(TemporaryDirectory(prefix="offshift-browser-")))
        with socket.create_server(str(directory / "socket"), family=socket.AF_UNIX) as meeting_place:
            browser = await playwright.chromium.launch(
                executable_path=_write_launcher(directory, program, confinement),
                args=_ARGUMENTS,
                env={"HOME": str(directory / "home"), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"},
                handle_sigint=False,
            )
            opened.push_async_callback(_close, browser)
            with meeting_place.accept()[0] as meeting:
                [descriptor] = socket.recv_fds(meeting, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]
        listener = socket.socket(fileno=descriptor)
        listener.set_inheritable(False)
        tasks.spawn(serve_proxy(listener, connect, is_private=bool(confinement)))
        yield Chromium(browser, {"server": f"http://127.0.0.1:{listener.getsockname()[1]}", "bypass": "<-loopback>"})


def _write_launcher(directory: Path, program: Path, confinement: tuple[str, ...]) -> Path:
    launcher, meeting_place = directory / "chromium", directory / "socket"
    inside = [*confinement, *shown(program.parent, _ENTER, meeting_place), "--"] if confinement else []
    command = [*inside, Path(sys.executable).resolve(), "-I", "-S", _ENTER, meeting_place, program]
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    launcher.chmod(0o700)
    return launcher


async def _close(browser: Browser) -> None:
    """If it does not close, the driver kills it as it ends."""
    with suppress(Error, TimeoutError):
        await asyncio.wait_for(browser.close(), CLOSE_SECONDS)
