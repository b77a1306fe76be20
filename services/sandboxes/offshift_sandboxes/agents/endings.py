"""How a turn that failed is told."""

import signal

from offshift_contracts.limits import FAILURE_CHARACTERS, keep_end
from offshift_contracts.values import Cause, Failure
from offshift_sandboxes.agents.interface import Finished

SIGNAL_NAMES = {member.value: member.name for member in signal.Signals}


def failed(cause: Cause, message: str) -> Finished:
    return Finished(failure=Failure(code=cause, message=message.strip() or "The agent failed and gave no reason."))


def describe_exit(subject: str, status: int, stderr: str) -> str:
    if status < 0:
        ending = f"was killed by {SIGNAL_NAMES.get(-status, f'signal {-status}')}"
    else:
        ending = f"exited with status {status}" if status else "ended without a result"
    # Half the limit, so that bounding the whole message never takes the last lines, which matter most.
    last_words = keep_end(stderr.strip(), FAILURE_CHARACTERS // 2)
    return f"{subject} {ending}:\n{last_words}" if last_words else f"{subject} {ending}."
