"""`JOB [OBJECTS EXCHANGE]`, in the workspace: a JSON object in, a JSON line out, or status 1 and the reason."""

import json
import sys
from pathlib import Path

from offshift_supervisor import layout
from offshift_supervisor.workspace.checkout import checkout
from offshift_supervisor.workspace.checkpoint import checkpoint
from offshift_supervisor.workspace.merge import merge
from offshift_supervisor.workspace.repository import JobFailed, Places
from offshift_supervisor.workspace.setup import after_setup, setup

JOBS = {"checkout": checkout, "setup": setup, "after_setup": after_setup, "merge": merge, "checkpoint": checkpoint}


def main(job: str, objects: str = layout.OBJECTS, exchange: str = layout.EXCHANGE) -> None:
    places = Places(Path.cwd(), Path.home(), Path(objects), Path(exchange))
    try:
        print(json.dumps(JOBS[job](places, json.loads(sys.stdin.buffer.read() or b"{}"))))
    except (JobFailed, OSError) as error:
        sys.exit(str(error))


main(*sys.argv[1:])
