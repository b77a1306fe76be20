"""The workspace jobs `plan` and `step`."""

import os
from importlib import import_module

from offshift_supervisor.boot.commit import PlanError
from offshift_supervisor.boot.scripts import script_command
from offshift_supervisor.workspace.repository import Job, JobFailed, Places

# Imported when asked for, since every boot waits for each step's start.
MODULES = {
    "submodules": "submodules",
    "packages": "packages",
    "services": "companions",
    "setup": "jobs",
    "start": "app",
    "ready": "app",
}


def plan(places: Places, job: Job) -> Job:
    from offshift_supervisor.boot.plan import make_plan

    try:
        return make_plan(str(places.dot_git), job["commit"], job["settings"])
    except PlanError as error:
        raise JobFailed(str(error)) from None


def step(places: Places, job: Job) -> None:
    places.settled.unlink(missing_ok=True)
    getattr(import_module(f"{__package__}.{MODULES[job['step']]}"), job["step"])(places, job)


def setup(places: Places, job: Job) -> None:
    command = script_command(places, "setup", job)
    os.execvp(command[0], command)
