import os
import select
import termios

from tests.harness import wait_until


class Terminal:
    """An `offshift` command on a pseudo-terminal."""

    def __init__(self, stack, *arguments, **redirected):
        self._near, self._far = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._far) | redirected
        self.process = stack.popen(*arguments, env={"TERM": "xterm", "NO_COLOR": ""}, **streams)
        self.screen, self._seen = b"", 0

    def expect(self, words):
        """Wait for these words, after those that were expected before."""

        def is_shown():
            has_ended = self.process.poll() is not None
            self._read()
            is_there = words.encode() in self.screen[self._seen :]
            assert is_there or not has_ended, self.screen.decode()
            return is_there

        wait_until(is_shown)
        self._seen = self.screen.index(words.encode(), self._seen) + len(words.encode())

    def type(self, keys):
        os.write(self._near, keys.encode())

    def finish(self):
        wait_until(lambda: self._read() or self.process.poll() is not None)
        self._read()
        return self.process.returncode

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._far)[3] & termios.ECHO)

    def _read(self):
        while select.select([self._near], [], [], 0)[0]:
            self.screen += os.read(self._near, 65536)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._near)
        os.close(self._far)
