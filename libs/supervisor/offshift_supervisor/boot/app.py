"""The steps `start` and `ready`: launching the app, and waiting until its start page answers."""

import http.client
import threading
import time
from contextlib import closing, suppress

from offshift_supervisor import layout
from offshift_supervisor.boot.background import POLL_SECONDS, Background, listening_ports
from offshift_supervisor.boot.scripts import script_command
from offshift_supervisor.workspace.repository import Job, Places, remove, write
from offshift_supervisor.workspace.setup import after_start

# How long it may keep answering with an error. 502 to 504 are what an app says while it warms up.
ERROR_SECONDS, WARMING_SECONDS = 5, 60
ERROR_PAUSE_SECONDS = 0.5
IDLE_SECONDS, IDLE_CPU_SECONDS = 120, 1


def start(places: Places, job: Job) -> None:
    app, command = Background("app"), script_command(places, "start", job)
    remove(places.exchange / layout.PORT_FILE)
    places.remember("start", sorted(listening_ports()))
    app.launch(command)
    print(f"the app's log is {app.log}")


def ready(places: Places, job: Job) -> None:
    app, page = Background("app"), Page(job["port"], job["path"], set(places.recall("start") or ()))
    idle_since, cpu_seconds = time.monotonic(), 0.0
    while not page.settled.wait(POLL_SECONDS * 2):
        if (status := app.ending()) is not None:
            if status or not job["optional"]:
                raise app.failure(f"the app exited with status {status} before its start page answered")
            break
        if app.show() or (time.monotonic() > idle_since + 1 and app.cpu_seconds() > cpu_seconds + IDLE_CPU_SECONDS):
            idle_since, cpu_seconds = time.monotonic(), app.cpu_seconds()
        elif time.monotonic() > idle_since + IDLE_SECONDS:
            raise app.failure(f"the app has been idle for {IDLE_SECONDS} seconds, and {page.describe_silence()}")
    if page.status >= 500:
        raise app.failure(f"the app keeps answering {job['path']} on port {page.port} with status {page.status}")
    app.show()
    if page.status:
        write(places.exchange / layout.PORT_FILE, str(page.port))
        print(f"the app answers {job['path']} on port {page.port} with status {page.status}")
    else:
        print("the start script ended well and left no app running")
    after_start(places)


class Page:
    """Asks for the start page in threads of its own: a first answer can take long, and the log must go on."""

    def __init__(self, port: int | None, path: str, not_the_apps: set[int]) -> None:
        self.port, self.status, self.settled = port, 0, threading.Event()
        self._given, self._path, self._not_the_apps = port, path, not_the_apps
        self._lock = threading.Lock()
        threading.Thread(target=self._find_ports, daemon=True).start()

    def describe_silence(self) -> str:
        ports = ", ".join(map(str, sorted(listening_ports() - self._not_the_apps)))
        listens = f"it listens on {ports}" if ports else "it listens on no port"
        return f"does not answer HTTP{f' on port {self._given}' if self._given else ''}: {listens}"

    def _find_ports(self) -> None:
        asked: set[int] = set()
        while not self.settled.is_set():
            for port in ({self._given} if self._given else listening_ports() - self._not_the_apps) - asked:
                asked.add(port)
                threading.Thread(target=self._watch, args=[port], daemon=True).start()
            time.sleep(POLL_SECONDS)

    def _watch(self, port: int) -> None:
        failing_since = 0.0
        while not self.settled.is_set():
            status = self._ask(port)
            failing_since = (failing_since or time.monotonic()) if status >= 500 else 0
            patience = WARMING_SECONDS if status in (502, 503, 504) else ERROR_SECONDS
            if 0 < status < 500 or (failing_since and time.monotonic() > failing_since + patience):
                if 400 <= status < 500 and len(listening_ports() - self._not_the_apps) > 1 and not self._given:
                    # This may be a debugger's port, so the others get their turn first.
                    self.settled.wait(ERROR_SECONDS + 2 * ERROR_PAUSE_SECONDS)
                with self._lock:
                    if not self.settled.is_set():
                        self.port, self.status = port, status
                        self.settled.set()
            time.sleep(ERROR_PAUSE_SECONDS if status else POLL_SECONDS)

    def _ask(self, port: int) -> int:
        """The status, or 0. A server on `localhost` may have either address."""
        for address in ("127.0.0.1", "::1"):
            with (
                suppress(OSError, http.client.HTTPException),
                closing(http.client.HTTPConnection(address, port)) as app,
            ):
                app.request("GET", self._path, headers={"Host": f"localhost:{port}", "Accept": "text/html,*/*"})
                response = app.getresponse()
                # Hanging up on a page that is being sent fills many a server's log.
                response.read(min(response.length or 0, 1 << 20))
                return response.status
        return 0
