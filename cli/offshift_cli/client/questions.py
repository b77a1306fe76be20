"""An agent's questions: asking them at a terminal, or saying how to answer them later."""

from offshift_cli.client.api import Api, Json, Problem, session_path
from offshift_cli.client.keyboard import NoLongerNeeded, can_ask, read_typed
from offshift_cli.client.terminal import YELLOW, notice

PLACEHOLDERS = {"confirm": "yes", "choice": "CHOICE", "secret": "-"}


def open_questions(view: Json) -> list[Json]:
    if not (pause := view["pause"]):
        return []
    answered = {answer["name"] for answer in pause["answers"]}
    return [question for question in pause["questions"] if question["name"] not in answered]


def describe(question: Json) -> str:
    choices = (f"\n  {number}. {choice}" for number, choice in enumerate(question["choices"], 1))
    return f"? {question['name']} ({question['kind']}): {question['text']}{''.join(choices)}"


def how_to_answer(view: Json) -> str:
    questions, command = open_questions(view), f"offshift answer {view['session']} --pause {view['pause']['pause']}"
    examples = (
        f"  {command} {question['name']}={PLACEHOLDERS.get(question['kind'], 'TEXT')}" for question in questions
    )
    return "\n".join(
        [*map(describe, questions), "The agent is waiting. To answer (`-` reads standard input):", *examples]
    )


def as_answer(question: Json, typed: str) -> Json:
    """A choice may be given by its number. The server checks the rest."""
    numbered = {str(number): choice for number, choice in enumerate(question["choices"], 1)}
    value = typed if typed in question["choices"] else numbered.get(typed.strip(), typed)
    return {"name": question["name"], "value": value}


def submit(api: Api, session: str, pause: int, answers: list[Json]) -> Json:
    return api.write("POST", session_path(session, "answers"), {"pause": pause, "answers": answers})


def pass_on(api: Api, view: Json) -> None:
    if can_ask():
        ask_inline(api, view)
    elif open_questions(view):
        notice(how_to_answer(view), YELLOW)


def ask_inline(api: Api, view: Json) -> None:
    for question in open_questions(view):
        _ask(api, view["session"], view["pause"]["pause"], question)


def _ask(api: Api, session: str, pause: int, question: Json) -> None:
    def is_open() -> bool:
        view = api.get(session_path(session), patience=None)
        return question in open_questions(view) and view["pause"]["pause"] == pause

    hint = {"confirm": "yes or no; ", "choice": "a number; ", "secret": "hidden; "}.get(question["kind"], "")
    label = f"{question['name']} ({hint}Ctrl-D declines): "
    notice(describe(question), YELLOW)
    try:
        while is_open():
            try:
                typed = read_typed(label, hidden=question["kind"] == "secret", is_needed=is_open)
                if typed is None:
                    submit(api, session, pause, [{"name": question["name"], "declined": True}])
                    return
                if typed:
                    submit(api, session, pause, [as_answer(question, typed)])
                    return
            except Problem as problem:
                notice(str(problem), YELLOW)
    except NoLongerNeeded:
        pass
    notice("That question is no longer open.")
