"""`JOB [OBJECTS EXCHANGE]`, in the workspace: a JSON object in, a JSON line out, or status 1 and the reason.

A boot's `step` has no result, and prints freely.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

from offshift_supervisor import layout
from offshift_supervisor.workspace.repository import JobFailed, Places

MODULES = {
    "checkout": "workspace.checkout",
    "plan": "boot.jobs",
    "step": "boot.jobs",
    "after_setup": "workspace.setup",
    "merge": "workspace.merge",
    "checkpoint": "workspace.checkpoint",
}


def main(job: str, objects: str = layout.OBJECTS, exchange: str = layout.EXCHANGE) -> None:
    places = Places(Path.cwd(), Path.home(), Path(objects), Path(exchange))
    run = getattr(import_module(f"offshift_supervisor.{MODULES[job]}"), job)
    try:
        if (result := run(places, json.loads(sys.stdin.buffer.read() or b"{}"))) is not None:
            print(json.dumps(result))
    except (JobFailed, OSError) as error:
        sys.exit(str(error))


main(*sys.argv[1:])
