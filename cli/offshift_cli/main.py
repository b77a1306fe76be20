"""The `offshift` command. Only the module of the command that was asked for is imported, so that it starts fast."""

import gc
import os
import sys
from importlib import import_module

# Name: (module, help). The module has `def <name>(argv: list[str]) -> int`, which returns the exit status.
COMMANDS = {
    "run": ("offshift_cli.client.prompting", "have an agent make a change, and push it as a new branch"),
    "send": ("offshift_cli.client.prompting", "send a session a follow-up"),
    "wait": ("offshift_cli.client.prompting", "wait for a session's last prompt"),
    "watch": ("offshift_cli.client.prompting", "show a session from its start, and wait for its last prompt"),
    "answer": ("offshift_cli.client.prompting", "answer an agent's questions"),
    "stop": ("offshift_cli.client.prompting", "stop a prompt, or withdraw a queued one"),
    "publish": ("offshift_cli.client.prompting", "push a session's saved work again"),
    "list": ("offshift_cli.client.reading", "list sessions, newest first"),
    "show": ("offshift_cli.client.reading", "show a session's status and prompts"),
    "diff": ("offshift_cli.client.reading", "print a session's work as a patch"),
    "events": ("offshift_cli.client.reading", "print a session's log as JSON Lines"),
    "why": ("offshift_cli.client.diagnosis", "say what a session is waiting for, or why it failed"),
    "open": ("offshift_cli.client.opening", "print a one-time link that signs you in to the web app"),
    "project": ("offshift_cli.client.projects", "add, list, show, change or delete projects, and set their members"),
    "secret": ("offshift_cli.client.values", "set, list, remove or import a project's secrets"),
    "variable": ("offshift_cli.client.values", "set, list, remove or import a project's plain variables"),
    "browser": ("offshift_cli.client.browser", "start, show or stop a sandbox's browser, and save its recordings"),
    "account": ("offshift_cli.client.browser", "set, check or remove a project's test account"),
    "explore": ("offshift_cli.client.explorations", "have an agent walk a project's app, and review what it proposes"),
    "scenario": ("offshift_cli.client.scenarios", "list, import, export or remove a project's scenarios"),
    "eval": ("offshift_cli.client.evaluations", "run a project's scenarios, show results, or have failures fixed"),
    "user": ("offshift_cli.client.users", "add or remove people, their tokens and their linked accounts"),
    "usage": ("offshift_cli.client.quotas", "show sandboxes, model tokens and browser minutes, by project and person"),
    "quota": ("offshift_cli.client.quotas", "set, list or remove quotas"),
    "key": ("offshift_cli.client.operating", "set, list, remove or rotate keys: model, git and master"),
    "execution": ("offshift_cli.client.operating", "disable or enable the starting of work"),
    "host": ("offshift_cli.client.hosts", "list sandbox hosts, drain one, or let it take work again"),
    "parked": ("offshift_cli.client.diagnosis", "list the messages that a service could not read, or send them again"),
    "audit": ("offshift_cli.audit.commands", "export, verify or replay logs, or erase a session's content"),
    "rebuild": ("offshift_cli.client.operating", "rebuild every view from the logs"),
    "callback-secret": ("offshift_cli.client.operating", "print the secret that signs your callbacks"),
    "up": ("offshift_cli.stack.commands", "start private PostgreSQL and NATS servers, and all services"),
    "down": ("offshift_cli.stack.commands", "stop all that `up` started, sandboxes too"),
    "status": ("offshift_cli.stack.commands", "show the local stack's address and processes"),
    "token": ("offshift_cli.stack.commands", "print the local API token"),
    "backup": ("offshift_cli.stack.backup", "save the logs, blobs and keys to one file, while running"),
    "restore": ("offshift_cli.stack.backup", "fill an empty state directory from a backup"),
    "provision": ("offshift_cli.stack.deployment", "make each service's keys, database role and bus rights"),
    "serve": ("offshift_cli.stack.serving", "run services against servers of your own"),
    "install": ("offshift_cli.stack.installing", "install the Debian packages that are missing, and agents"),
    "doctor": ("offshift_cli.stack.checkup", "say what this machine lacks, and how to mend it"),
}


class CommandError(Exception):
    """Ends the command with this message on standard error."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def usage() -> str:
    rows = "\n".join(f"  {name:<16} {summary}" for name, (_, summary) in COMMANDS.items())
    return (
        "usage: offshift COMMAND [ARGUMENT ...]\n\nBackground coding agents on your own machines.\n\n"
        f"{rows}\n\n`offshift COMMAND --help` says more."
    )


def main() -> int:
    # Imports and batches of events make thousands of objects and few cycles. The default, 700, searches them often.
    gc.set_threshold(20_000)
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except CommandError as error:
        print(f"offshift: {error}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _dispatch(arguments: list[str]) -> int:
    if not arguments:
        print(usage(), file=sys.stderr)
        return 2
    name, *rest = arguments
    if name in ("-h", "--help", "help"):
        print(usage())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(f"offshift {version('offshift')}")
        return 0
    if name not in COMMANDS:
        raise CommandError(f"there is no command {name!r}; `offshift --help` lists them", 2)
    module = import_module(COMMANDS[name][0])
    # A command that shares its name with a built-in, such as `list`, is written with a trailing underscore.
    function = name.replace("-", "_")
    command = getattr(module, f"{function}_", None) or getattr(module, function)
    return int(command(rest))
