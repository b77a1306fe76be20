"""The agent without a model: the prompt is a bash script."""

from collections.abc import Iterable
from typing import ClassVar

from offshift_contracts.values import Cause
from offshift_sandboxes.agents.endings import describe_exit, failed
from offshift_sandboxes.agents.interface import Agent, CloseInput, Command, Effect, Finished, Launch

SCRIPT = "/tmp/offshift-prompt.sh"


class Shell(Agent):
    speaks_lines: ClassVar[bool] = False

    def command(self, launch: Launch) -> Command:
        # A file, since one argument holds only 128 KiB. Bash reads neither a BOM nor Windows line ends.
        script = launch.prompt.removeprefix("\ufeff")
        if script.partition("\n")[0].endswith("\r"):
            script = script.replace("\r\n", "\n")
        return Command(["bash", SCRIPT], files={SCRIPT: script})

    def begin(self, launch: Launch) -> Iterable[Effect]:
        return [CloseInput()]

    def read(self, line: str) -> Iterable[Effect]:
        return []

    def exited(self, status: int, stderr: str) -> Finished:
        return failed(Cause.AGENT_FAILED, describe_exit("The script", status, stderr)) if status else Finished()
