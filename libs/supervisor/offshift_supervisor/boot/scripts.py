"""The command that runs a script, however it was saved."""

import os
import shutil
from pathlib import Path

from offshift_supervisor.boot.commit import clean
from offshift_supervisor.workspace.products import ignore
from offshift_supervisor.workspace.repository import Job, JobFailed, Places, write


def script_command(places: Places, name: str, job: Job) -> list[str]:
    """`job` has the `path` of a file in the workspace, or the `script` itself."""
    if "path" in job:
        script = Path(job["path"])
        saved = os.fsdecode(script.read_bytes())
        text = clean(saved)
        if text != saved:
            # Beside the script, which may find its way by its own path.
            script = script.with_name(f".{script.name}")
            ignore(places, [str(script)])
            write(script, text)
    else:
        script, text = places.private / "scripts" / name, job["script"]
        write(script, text)
    first_line = text.lstrip().partition("\n")[0]
    named = first_line[2:].strip().split(maxsplit=1) if first_line.startswith("#!") else []
    interpreter = named or [shutil.which("bash") or "sh", "-e"]
    if not shutil.which(interpreter[0]):
        raise JobFailed(f"{job.get('path', f'the {name} script')} asks for {interpreter[0]}, which is not there")
    return [*interpreter, str(script)]
