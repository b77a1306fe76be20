"""The commands that give a session work, wait for it, answer it or stop it."""

import time
from argparse import ArgumentParser, Namespace

from offshift_cli.client import questions
from offshift_cli.client.api import Api, Json, Problem, session_path
from offshift_cli.client.arguments import parser_for
from offshift_cli.client.keyboard import as_value, can_ask, read_piped
from offshift_cli.client.results import about_prompt, errors_as_json, print_json, unfinished_prompts
from offshift_cli.client.target import Target, git_author, resolve_target, shadows_project
from offshift_cli.client.terminal import YELLOW, notice, say
from offshift_cli.client.waiting import await_prompt, await_session

STOP_WAIT_SECONDS = 10


def run(argv: list[str]) -> int:
    parser = parser_for("run", json=True)
    parser.add_argument("target", metavar="TARGET", help="a project's name, a path in a repository, or a git URL")
    _add_prompt(parser)
    parser.add_argument(
        "--agent", help="claude, codex, opencode, shell, or an added one (default: the project's, else claude)"
    )
    parser.add_argument("--model", help="the agent's model")
    parser.add_argument("--ref", help="the branch, tag or commit to start from")
    parser.add_argument("--sandbox", help="bubblewrap or docker (default: the project's, else bubblewrap)")
    parser.add_argument("--no-secrets", action="store_true", help="run without the project's secrets")
    parser.add_argument("--no-publish", action="store_true", help="keep the work without pushing a branch")
    options = parser.parse_args(argv)
    with errors_as_json(options.json):
        prompt, api = _prompt_of(options), Api.find(start=True)
        target = Target(options.target, options.ref)
        if not shadows_project(api, options.target):
            target = resolve_target(options.target, options.ref)
        body = {
            "target": target.repository,
            "ref": target.ref,
            "prompt": prompt,
            "agent": options.agent,
            "model": options.model,
            "sandbox": options.sandbox,
            "secrets": not options.no_secrets,
            "publish": not options.no_publish,
            "author": git_author(target.repository),
        }
        reply = api.write("POST", "/sessions", body)
        if target.description:
            notice(target.description)
        if reply["notice"]:
            notice(reply["notice"], YELLOW)
        if not options.detach:
            notice(f"Session {reply['session']}")
        return _wait_or_detach(api, reply, 0, options, name=reply["session"])


def send(argv: list[str]) -> int:
    parser = parser_for("send", session=True, json=True)
    _add_prompt(parser)
    options = parser.parse_args(argv)
    with errors_as_json(options.json):
        return _follow_up(options, "prompts", {"prompt": _prompt_of(options)})


def publish(argv: list[str]) -> int:
    parser = parser_for("publish", session=True, json=True)
    _add_detach(parser)
    options = parser.parse_args(argv)
    with errors_as_json(options.json):
        return _follow_up(options, "publish", {})


def wait(argv: list[str]) -> int:
    return _attach(parser_for("wait", session=True, json=True).parse_args(argv), replay=False)


def watch(argv: list[str]) -> int:
    parser = parser_for("watch", session=True)
    parser.set_defaults(json=False)
    return _attach(parser.parse_args(argv), replay=True)


def stop(argv: list[str]) -> int:
    parser = parser_for("stop", session=True, json=True)
    parser.add_argument("--prompt", metavar="ID", help="stop or withdraw this prompt, not the first unfinished one")
    options = parser.parse_args(argv)
    with errors_as_json(options.json):
        api, path = Api.find(), session_path(options.session)
        view = api.get(path)
        # The prompt is named here, so that a retry cannot stop the one after it.
        prompt = options.prompt or next((prompt["prompt"] for prompt in unfinished_prompts(view)), None)
        if prompt:
            view = about_prompt(api.write("POST", session_path(options.session, "prompts", prompt, "stop")), prompt)
            deadline = time.monotonic() + STOP_WAIT_SECONDS
            while view["outcome"] is None and time.monotonic() < deadline:
                time.sleep(0.05)
                view = about_prompt(api.get(path), prompt)
    if options.json:
        print_json(view)
    else:
        say(f"Prompt {prompt}: {view['outcome'] or 'asked to stop'}" if prompt else "Nothing to stop.")
    return 0


def answer(argv: list[str]) -> int:
    parser = parser_for("answer", session=True, json=True)
    parser.add_argument("answers", metavar="NAME=VALUE", nargs="*", help="a VALUE of `-` reads standard input")
    parser.add_argument("--decline", metavar="NAME", action="append", default=[], help="give this question no answer")
    parser.add_argument("--pause", metavar="N", type=int, help="refuse if the session has moved on from this pause")
    options = parser.parse_intermixed_args(argv)
    with errors_as_json(options.json):
        api, path = Api.find(), session_path(options.session)
        view = api.get(path)
        if not questions.open_questions(view) or options.pause not in (None, view["pause"]["pause"]):
            raise Problem("pause_closed", f"the session is not waiting for these answers: {view['reason']}")
        answers = [_given_answer(view, pair) for pair in options.answers]
        answers += [{"name": name, "declined": True} for name in options.decline]
        if answers:
            view = questions.submit(api, options.session, view["pause"]["pause"], answers)
        elif can_ask():
            questions.ask_inline(api, view)
            view = api.get(path)
        else:
            raise Problem("invalid_request", f"no answer was given\n{questions.how_to_answer(view)}")
    if options.json:
        print_json(view)
    elif questions.open_questions(view):
        say(questions.how_to_answer(view))
    else:
        say(f"Answered. To follow the agent: offshift watch {options.session}")
    return 0


def _given_answer(view: Json, pair: str) -> Json:
    name, equals, typed = pair.partition("=")
    asked = {question["name"]: question for question in questions.open_questions(view)}
    if not equals or name not in asked:
        raise Problem("invalid_request", f"write each answer as NAME=VALUE, where NAME is one of: {', '.join(asked)}")
    if typed == "-":
        typed = as_value(read_piped())
    elif asked[name]["kind"] == "secret":
        raise Problem("invalid_request", f"arguments show in process lists: write {name}=- and pipe the secret in")
    return questions.as_answer(asked[name], typed)


def _add_prompt(parser: ArgumentParser) -> None:
    parser.add_argument("prompt", metavar="PROMPT", help="what to do; `-` reads standard input")
    _add_detach(parser)


def _add_detach(parser: ArgumentParser) -> None:
    parser.add_argument("--detach", action="store_true", help="print the id and do not wait")


def _prompt_of(options: Namespace) -> str:
    return read_piped() if options.prompt == "-" else str(options.prompt)


def _follow_up(options: Namespace, route: str, body: Json) -> int:
    api = Api.find(start=True)
    before = api.get(session_path(options.session))
    body |= {"author": git_author(before["repository"])}
    reply = api.write("POST", session_path(options.session, route), body)
    if ahead := len(unfinished_prompts(before)):
        notice(f"Queued behind {ahead} unfinished.")
    return _wait_or_detach(api, reply, before["position"], options, name=reply["prompt"])


def _wait_or_detach(api: Api, reply: Json, after: int, options: Namespace, *, name: str) -> int:
    if not options.detach:
        return await_prompt(api, reply, after=after, as_json=options.json)
    if options.json:
        print_json(about_prompt(reply, reply["prompt"]))
    else:
        say(name)
    return 0


def _attach(options: Namespace, *, replay: bool) -> int:
    with errors_as_json(options.json):
        api = Api.find()
        return await_session(api, api.get(session_path(options.session)), replay=replay, as_json=options.json)
