"""The processes that browsers leave, if they do."""

from contextlib import suppress
from pathlib import Path


def browser_processes(service):
    """Playwright's drivers under this process, and all that they have started."""
    parents, commands = {}, {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            commands[int(process.name)] = (process / "cmdline").read_bytes()
            parents[int(process.name)] = int((process / "stat").read_text().rpartition(")")[2].split()[1])
    found = {pid for pid, parent in parents.items() if parent == service and b"run-driver" in commands[pid]}
    while more := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= more
    return {pid: commands[pid] for pid in found}


def chromiums(stack):
    return set(browser_processes(stack.pid("browser")))


def first_with(processes, marker):
    return min(pid for pid, command in processes.items() if marker in command)


def are_gone(processes):
    def is_there(pid):
        with suppress(OSError):
            return bool(Path(f"/proc/{pid}/cmdline").read_bytes())

    return not any(map(is_there, processes))
