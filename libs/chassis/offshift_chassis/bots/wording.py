"""What bots say, as pure functions."""

from collections.abc import Sequence

from offshift_contracts.events import PromptSettled
from offshift_contracts.values import Outcome, Question
from offshift_contracts.views import PauseView

FENCE = "```"
ENDINGS = {"completed": "Done.", "failed": "Failed.", "cancelled": "Stopped."}
MOST_CHOICES = 50
LATE_SECRET = (
    "your message was not passed on, in case it holds the secret that was asked for here; that question has closed."
    " If it does, delete it. If not, send it again."
)


def _where_to_read(session: str | None, link: str | None) -> str | None:
    return link or (session and f"`offshift show {session}`")


def fitted(text: str, limit: int, session: str | None, link: str | None) -> str:
    """At most `limit` characters, saying where the rest is."""
    if len(text) <= limit:
        return text
    where = _where_to_read(session, link)
    note = f"\n\n… cut; the rest is at {where}" if where else "\n\n… cut"
    kept = text[: max(limit - len(note) - len(FENCE) - 1, 0)]
    return kept + (f"\n{FENCE}" if kept.count(FENCE) % 2 else "") + note


def answer(settled: PromptSettled, limit: int, session: str | None, link: str | None) -> str:
    """How it ended and where the work is, which are never cut, around the agent's words."""
    head = ENDINGS[settled.outcome]
    if settled.failure:
        head = fitted(f"Failed: {settled.failure.message}", limit // 2, session, link)
    tail = ""
    if settled.pull_request:
        tail = f"Pull request: {settled.pull_request}"
    elif settled.branch:
        tail = f"Branch: `{settled.branch}`"
    words = fitted(settled.answer.strip(), limit - len(head) - len(tail) - 4, session, link)
    return "\n\n".join(filter(None, (head, words, tail)))


def open_question(pause: PauseView) -> Question | None:
    """Questions are put one at a time, so that a reply has one meaning. Secret ones come last."""
    answered = {given.name for given in pause.answers}
    unanswered = [question for question in pause.questions if question.name not in answered]
    return min(unanswered, key=lambda question: question.kind == "secret", default=None)


def question(asked: Question, limit: int, session: str | None, link: str | None) -> str:
    if asked.kind == "secret":
        hint = secret_hint(session, link)
    elif choices := choices_of(asked):
        hint = fitted(f"Reply with one of: {', '.join(choices)}", limit // 2, session, link)
    else:
        hint = "Reply here to answer."
    return f"{fitted(asked.text, limit - len(hint) - 2, session, link)}\n\n{hint}"


def choices_of(asked: Question) -> tuple[str, ...]:
    return {"confirm": ("yes", "no"), "choice": asked.choices}.get(asked.kind, ())


def secret_hint(session: str | None, link: str | None) -> str:
    where = f"Answer at {link} or run" if link else "Run"
    return f"This is a secret, so do not write it here. {where} `offshift answer {session}` in a terminal."


def untaken(outcome: Outcome | None, session: str | None, link: str | None) -> str:
    """In place of a reply that the platform will not take."""
    where = _where_to_read(session, link)
    note = f"My reply could not be posted here{f'; it is at {where}' if where else '.'}"
    return f"{ENDINGS[outcome]}\n\n{note}" if outcome else note


def project_question(projects: Sequence[str]) -> Question:
    asked = Question(name="project", kind="text", text="Which project is this for?")
    return asked.but(kind="choice", choices=tuple(projects)) if 0 < len(projects) <= MOST_CHOICES else asked
