"""Passing on a person's answers, so that a secret one never reaches the sessions service or its log."""

from offshift_chassis.bus import Bus
from offshift_contracts.access import HoldSecrets
from offshift_contracts.commands import AnswerQuestions
from offshift_contracts.ids import derived_id, new_id
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Answer
from offshift_contracts.views import SessionView
from offshift_gateway.schemas import GivenAnswers


async def submit_answers(
    bus: Bus, person: str, key: str, view: SessionView, given: GivenAnswers, *, request: str | None = None
) -> SessionView:
    """`request` tells a repeat by itself, for answers that do not name their question."""
    questions = view.pause.questions if view.pause and view.pause.pause == given.pause else ()
    secret = {question.name for question in questions if question.kind == "secret"}
    plain = {question.name for question in questions} - secret

    values = {item.name: item.value for item in given.answers if item.name in secret and item.value is not None}
    if not all(values.values()):
        raise Refusal("invalid_answer", "a secret cannot be empty; decline the question instead")
    secrets = None
    if values:
        # A fresh id, so that an answer which loses a race cannot replace the winner's values.
        secrets = new_id()
        prompt = next(prompt.prompt for prompt in view.prompts if prompt.stage == "waiting")
        await bus.ask(
            HoldSecrets(
                person=person, session=view.session, project=view.project, prompt=prompt, secrets=secrets, values=values
            )
        )

    # An answer to no open question may be a secret too. Sessions needs no value to refuse it, or to see a repeat.
    answers = tuple(
        Answer(name=item.name, value=item.value if item.name in plain else None, declined=item.declined)
        for item in given.answers
    )
    request = request or derived_id(person, key, str(given.pause), *(answer.name for answer in answers))
    return await bus.ask(
        AnswerQuestions(
            person=person, session=view.session, request=request, pause=given.pause, answers=answers, secrets=secrets
        )
    )
