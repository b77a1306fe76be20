"""Running the programs that the host orders, and relaying what they print."""

import codecs
import fcntl
import os
import select
import signal
import sys
import termios
import threading
from contextlib import suppress
from queue import SimpleQueue

from offshift_supervisor import layout, wire
from offshift_supervisor.killing import kill_all_but
from offshift_supervisor.spool import Spool

COULD_NOT_START = 127


class Pipe:
    """One output of a program, cut into frames at the ends of lines, or else of characters."""

    def __init__(self, spool: Spool, kind: int, process: int, *, lines: bool) -> None:
        self.fd, self.child_fd = os.pipe()
        self._spool, self._kind, self._process, self._lines = spool, kind, process, lines
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._partial = bytearray()
        self._skipping = False

    def relay(self, most: int = wire.READ_BYTES) -> int:
        """Read once, and return how many bytes there were."""
        self._spool.wait_for_room()
        data = os.read(self.fd, most)
        self._emit(self._whole_lines(data) if self._lines else self._decoder.decode(data).encode())
        return len(data)

    def finish(self) -> None:
        """Relay what is in the pipe now. A child left in the background may keep it open for ever."""
        waiting = int.from_bytes(fcntl.ioctl(self.fd, termios.FIONREAD, bytes(4)), sys.byteorder)
        while waiting > 0:
            waiting -= self.relay(min(waiting, wire.READ_BYTES))
        self._emit(bytes(self._partial) + self._decoder.decode(b"", final=True).encode())

    def _whole_lines(self, data: bytes) -> bytes:
        if self._skipping:
            _, newline, data = data.partition(b"\n")
            self._skipping = not newline
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            lines, self._partial = bytes(self._partial) + lines + newline, bytearray()
        self._partial += rest
        if len(self._partial) > wire.LINE_BYTES:
            self._partial, self._skipping = bytearray(), True
            self._spool.add(wire.LINE_CUT, self._process)
        return lines

    def _emit(self, payload: bytes) -> None:
        if payload:
            self._spool.add(self._kind, self._process, payload)


def _environment(ordered: dict[str, str]) -> dict[str, str]:
    """The host builds a PATH around the usual one, since it does not know an image's."""
    own = os.environ["PATH"]
    path = f"{ordered.get('PATH', own).replace(layout.PATH, own)}:{own}"
    return {**os.environ, **ordered, "PATH": ":".join(dict.fromkeys(path.split(":")))}


def _program(name: str, env: dict[str, str]) -> str:
    """`posix_spawnp` would search the supervisor's PATH, which lacks the workspace's directories."""
    paths = (os.path.join(directory, name) for directory in ([] if "/" in name else os.get_exec_path(env)))
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), name)


class Process:
    def __init__(self, spool: Spool, number: int, argv: list[str], env: dict[str, str], *, lines: bool) -> None:
        self.number, self._spool, self._status = number, spool, 0
        self._input: SimpleQueue[bytes | None] = SimpleQueue()
        pipes = [Pipe(spool, wire.STDOUT, number, lines=lines), Pipe(spool, wire.STDERR, number, lines=False)]
        child_stdin, stdin = os.pipe()
        child_fds = [child_stdin, *(pipe.child_fd for pipe in pipes)]
        self._exit_seen, self._exit_told = os.pipe()
        env = _environment(env)
        try:
            self.pid: int | None = os.posix_spawnp(
                _program(argv[0], env),
                argv,
                env,
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(child_fds)],
                setsid=True,
                setsigmask=(),
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
        except (OSError, ValueError) as error:
            self.pid = None
            spool.add(wire.STDERR, number, f"{error}\n".encode(errors="replace"))
            self.exited(COULD_NOT_START)
        for fd in child_fds:
            os.close(fd)
        threading.Thread(target=self._feed, args=[stdin], daemon=True).start()
        threading.Thread(target=self._relay, args=[pipes], daemon=True).start()

    def write(self, data: bytes | None) -> None:
        """None closes the program's input."""
        self._input.put(data)

    def exited(self, status: int) -> None:
        self._status = status
        self._input.put(None)
        os.close(self._exit_told)

    def _feed(self, fd: int) -> None:
        with suppress(OSError), os.fdopen(fd, "wb") as stdin:
            while (data := self._input.get()) is not None:
                stdin.write(data)
                stdin.flush()

    def _relay(self, pipes: list[Pipe]) -> None:
        still_open, poll = {pipe.fd: pipe for pipe in pipes}, select.poll()
        for fd in (*still_open, self._exit_seen):
            poll.register(fd, select.POLLIN)

        def forget(fd: int) -> None:
            poll.unregister(fd)
            del still_open[fd]

        while self._exit_seen not in (ready := [fd for fd, _ in poll.poll()]):
            for fd in ready:
                if not still_open[fd].relay():
                    forget(fd)
        for pipe in pipes:
            pipe.finish()
        self._spool.add(wire.EXITED, self.number, b"%d" % self._status)

        # What it left in the background must neither block on a full pipe nor die of a closed one.
        poll.unregister(self._exit_seen)
        while still_open:
            for fd, _ in poll.poll():
                if not os.read(fd, wire.READ_BYTES):
                    forget(fd)
        for fd in (self._exit_seen, *(pipe.fd for pipe in pipes)):
            os.close(fd)


class Processes:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._running: dict[int, Process] = {}
        self._kept_sessions: set[int] = set()
        self._lock = threading.Lock()

    def start(
        self, number: int, argv: list[str], env: dict[str, str], files: dict[str, str], lines: bool, keep: bool
    ) -> None:
        try:
            for path, text in files.items():
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with suppress(FileNotFoundError):
                    os.unlink(path)
                with open(path, "wb") as file:
                    file.write(text.encode())
        except OSError as error:
            self._spool.add(wire.STDERR, number, f"{error}\n".encode(errors="replace"))
            self._spool.add(wire.EXITED, number, b"%d" % COULD_NOT_START)
            return
        with self._lock:
            process = Process(self._spool, number, argv, env, lines=lines)
            if process.pid:
                self._running[number] = process
                if keep:
                    self._kept_sessions.add(process.pid)

    def write(self, number: int, text: str | None) -> None:
        if process := self._running.get(number):
            process.write(None if text is None else text.encode())

    def kill(self, number: int | None) -> None:
        """Kill one program's process group, or with None everything in the sandbox that is not kept."""
        with self._lock, suppress(ProcessLookupError):
            if number is None:
                kill_all_but(self._kept_sessions)
            elif (process := self._running.get(number)) and process.pid:
                os.killpg(process.pid, signal.SIGKILL)

    def reap(self) -> None:
        """As process 1, the supervisor also inherits every orphan."""
        with self._lock, suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                for process in [process for process in self._running.values() if process.pid == ended[0]]:
                    self._running.pop(process.number).exited(os.waitstatus_to_exitcode(ended[1]))
