"""What a person can do next about each kind of failure."""

from offshift_contracts.values import Cause

_ADVICE: dict[tuple[str, ...], str] = {
    (Cause.CLONE_FAILED,): "Check the repository's address. A private one needs a key: `offshift key set git-token`.",
    (Cause.REF_NOT_FOUND,): "Start a new session on a branch, tag or commit that exists.",
    (Cause.SETUP_FAILED, Cause.START_FAILED, Cause.BOOT_TIMEOUT): (
        "Read the boot's output above, and mend `.offshift/` or the boot settings. Then send the prompt again."
    ),
    (Cause.SECRET_MISSING,): "Add the secret to the project, then send the prompt again.",
    (Cause.SANDBOX_START_FAILED, Cause.AGENT_START_FAILED): (
        "An operator can run `offshift doctor` on the sandbox host. Then send the prompt again."
    ),
    (Cause.SANDBOX_LOST, Cause.HOST_LOST, Cause.AGENT_CRASHED): (
        "Send the prompt again. It goes on from the work that was saved after the last turn."
    ),
    (Cause.SANDBOX_LIMIT, Cause.TURN_TIMEOUT, Cause.MODEL_LIMIT): (
        "Ask for a smaller step in a follow-up, or have an operator raise the limit."
    ),
    (Cause.MODEL_ERROR,): "Check the model's name and key, then send the prompt again.",
    (Cause.QUOTA_EXCEEDED,): "Wait for the quota to renew, or ask an admin to raise it.",
    (Cause.INPUT_EXPIRED,): "Give the answer in a follow-up.",
    (Cause.EXECUTION_DISABLED,): "Send the prompt again once an operator has run `offshift execution enable`.",
    (Cause.PUSH_REFUSED, Cause.PULL_REQUEST_REFUSED, Cause.FORBIDDEN): (
        "The work is saved. Once the cause is mended, publish it from Changes."
    ),
    (Cause.SECRET_IN_CHANGE, Cause.WORKFLOW_CHANGE): (
        "Have the agent take it out in a follow-up, or publish the other files from Changes."
    ),
    (Cause.WORK_CHANGED,): "Read the changes again, then publish them.",
}


def advice_for(code: str | None) -> str:
    found = (advice for codes, advice in _ADVICE.items() if code in codes)
    return next(found, "Send a follow-up that says how to go on.")
