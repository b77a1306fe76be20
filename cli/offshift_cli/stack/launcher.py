"""The launcher: it starts the stack's processes, restarts those that die, and stops them in order.

It sleeps between brief checks, and imports no service, so it costs little to leave running.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn

from offshift_chassis.home import state_directory
from offshift_cli.main import CommandError
from offshift_cli.stack.child import Child, log_directory
from offshift_cli.stack.ownership import (
    STOP_SECONDS,
    end_leftovers,
    end_sandboxes,
    lock_file,
    try_lock,
    unusable_state_directory,
)
from offshift_cli.stack.plan import Parts, Plan, assemble, python_module
from offshift_cli.stack.probes import is_healthy
from offshift_cli.stack.processes import birth_of, wait_for
from offshift_cli.stack.record import record_path, running_stack, write_record

START_SECONDS = 120
CHECK_SECONDS = 5
STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def launch(plan: Plan, announce: Callable[[str], None]) -> bool:
    """Run the stack until told to stop; `announce` gets its address once it is ready.

    If another launcher has this state directory, announce its address instead, and return False.
    """
    with ExitStack() as held:
        lock = held.enter_context(lock_file())
        while not try_lock(lock):
            if (other := running_stack()) and other["ready"]:
                if plan.port and not other["url"].endswith(f":{plan.port}"):
                    raise CommandError(f"the stack is already up at {other['url']}; run `offshift down` first")
                announce(other["url"])
                return False
            time.sleep(0.02)
        # Under nohup, a hang-up is ignored and must stay so.
        stop_signals = STOP_SIGNALS - ({signal.SIGHUP} if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else set())
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *stop_signals})
        end_leftovers()
        try:
            parts = assemble(plan, held)
        except OSError as error:
            raise unusable_state_directory(error) from None
        Launcher(parts, stop_signals, has_sandboxes="sandboxes" in plan.services).run(announce)
    return True


class Launcher:
    def __init__(self, parts: Parts, stop_signals: set[signal.Signals], *, has_sandboxes: bool) -> None:
        self._parts, self._stop_signals, self._has_sandboxes = parts, stop_signals, has_sandboxes
        # Services wait for their servers, so they load while PostgreSQL, which comes last, creates its database.
        self._children = [*parts.services, *parts.servers]
        self._is_ready = self._is_stopping = False

    def run(self, announce: Callable[[str], None]) -> None:
        try:
            self._write_record()
            self._start()
            if self._is_ready:
                announce(self._parts.url)
            while not self._is_stopping:
                self._keep_running()
                for child in self._children:
                    child.trim_log()
                    if child.process and (fault := child.lasting_fault()):
                        _say(f"{child.name} {fault}")
                        stop_children([child])
                self._sleep(CHECK_SECONDS)
        finally:
            self._shut_down()

    def _start(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        waiting = self._children
        while not self._is_stopping:
            self._keep_running()
            if not (waiting := [child for child in waiting if not is_healthy(child.probe)]):
                self._is_ready = True
                self._write_record()
                return
            if time.monotonic() > deadline:
                _fail(waiting[-1], f"was not ready after {START_SECONDS} seconds")
            self._sleep(0.02)

    def _keep_running(self) -> None:
        for child in self._children:
            if child.process and (status := child.process.poll()) is not None:
                if status > 0 and not self._is_ready:
                    _fail(child, "could not start", status)
                _say(f"{child.name} ended with status {status}, and is started again; see {child.log}")
                child.plan_restart()
                self._write_record()
            if not child.process and child.start_at <= time.monotonic():
                try:
                    child.start()
                except OSError as error:
                    if not self._is_ready:
                        raise CommandError(f"{child.name} could not start: {error}") from None
                    _say(f"{child.name} could not start: {error}")
                    child.plan_restart()
                self._write_record()

    def _sleep(self, seconds: float) -> None:
        now = time.monotonic()
        seconds = min([seconds, *(child.start_at - now for child in self._children if not child.process)])
        received = signal.sigtimedwait({signal.SIGCHLD, *self._stop_signals}, max(seconds, 0))
        self._is_stopping = received is not None and received.si_signo in self._stop_signals

    def _shut_down(self) -> None:
        self._is_ready = False
        self._write_record()
        stop_children(self._parts.services)
        try:
            # A start that fails leaves sandboxes alone, for the next start to adopt.
            if self._has_sandboxes and self._is_stopping:
                end_sandboxes()
        finally:
            stop_children(self._parts.servers)
        record_path().unlink(missing_ok=True)

    def _write_record(self) -> None:
        try:
            write_record(
                {
                    "pid": os.getpid(),
                    "birth": birth_of(os.getpid()),
                    "ready": self._is_ready,
                    "url": self._parts.url,
                    "nats_url": self._parts.nats_url,
                    "database_url": self._parts.database_url,
                    "processes": [child.record() for child in self._children],
                }
            )
        except OSError as error:  # A full disk is no reason to end the stack.
            _say(f"cannot write {record_path()}: {error.strerror}")


def _fail(child: Child, what: str, status: int = 1) -> NoReturn:
    words = child.last_words()
    if status == 2 and "offshift: " in words:  # `serve` has refused a setting, in words for a person.
        raise CommandError(words.rpartition("offshift: ")[2], status)
    raise CommandError(f"{child.name} {what}. The end of {child.log}:\n{words}")


def stop_children(children: Sequence[Child]) -> None:
    running = [(child.process, child.stop_signal) for child in children if child.process]
    for process, number in running:
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
    wait_for(lambda: all(process.poll() is not None for process, _ in running), STOP_SECONDS)
    for process, _ in running:
        process.kill()
        process.wait()
    for child in children:
        child.clean_up()


def _say(message: str) -> None:
    with suppress(OSError):
        print(time.strftime("%Y-%m-%dT%H:%M:%S%z"), message, file=sys.stderr, flush=True)


def launch_detached(plan: Plan) -> str:
    """Start a launcher that outlives this process, and return the stack's address once it is ready."""
    log_path = log_directory() / "launcher.log"
    with lock_file(), log_path.open("ab") as log:
        launcher = subprocess.Popen(
            python_module(__name__, json.dumps(plan)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd="/",
            env=os.environ | {"OFFSHIFT_HOME": str(state_directory())},
            start_new_session=True,
        )
    assert launcher.stdout
    with launcher.stdout:
        answer = json.loads(launcher.stdout.readline() or "{}")
    if "url" not in answer:
        launcher.wait()
        raise CommandError(
            answer.get("error", f"the stack was stopped as it started; see {log_path}"), answer.get("status", 1)
        )
    return str(answer["url"])


def _answer(**answer: object) -> None:
    with suppress(BrokenPipeError):  # Whoever started us may be gone.
        os.write(sys.stdout.fileno(), json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    try:
        launch(Plan(*json.loads(sys.argv[1])), lambda url: _answer(url=url))
    except CommandError as error:
        _say(str(error))
        _answer(error=str(error), status=error.status)
        sys.exit(error.status)
