"""A prompt's progress as an A2A status."""

from a2a.types import Message, Part, Role, TaskState, TaskStatus
from google.protobuf.json_format import ParseDict

from offshift_contracts.ids import derived_id
from offshift_contracts.values import Question
from offshift_gateway.a2a.progress import Progress

ENDED = {
    "completed": TaskState.TASK_STATE_COMPLETED,
    "failed": TaskState.TASK_STATE_FAILED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
}
HINTS = {"confirm": " (yes or no)", "secret": " (a secret: the answer is never shown or sent back)"}


def status_of(progress: Progress) -> TaskStatus:
    if ending := progress.ending:
        status = TaskStatus(state=ENDED[ending.outcome])
        if ending.failure:
            status.message.CopyFrom(said(progress, "failure", Part(text=ending.failure.message)))
            status.message.metadata["code"] = ending.failure.code
        return status
    if questions := progress.questions:
        listed = ParseDict({"data": {"questions": [each.model_dump(mode="json") for each in questions]}}, Part())
        asking = said(progress, f"{progress.pause}/{len(questions)}", Part(text=_readable(questions)), listed)
        return TaskStatus(state=TaskState.TASK_STATE_INPUT_REQUIRED, message=asking)
    return TaskStatus(state=TaskState.TASK_STATE_WORKING if progress.has_turn else TaskState.TASK_STATE_SUBMITTED)


def working(progress: Progress, position: int, kind: str, text: str) -> TaskStatus:
    message = said(progress, str(position), Part(text=text))
    message.metadata["kind"] = kind
    return TaskStatus(state=TaskState.TASK_STATE_WORKING, message=message)


def said(progress: Progress, occasion: str, *parts: Part, role: Role = Role.ROLE_AGENT) -> Message:
    return Message(
        message_id=derived_id(progress.task_id, occasion),
        context_id=progress.session,
        task_id=progress.task_id,
        role=role,
        parts=parts,
    )


def _readable(questions: tuple[Question, ...]) -> str:
    first, *later = (
        each.text + (f" (one of: {', '.join(each.choices)})" if each.kind == "choice" else HINTS.get(each.kind, ""))
        for each in questions
    )
    return "\n".join(
        [first, "\nAnswer only that. These come next:", *(f"- {text}" for text in later)] if later else [first]
    )
