"""What must hold for each page and form, including those added later."""

import re

import pytest
from fastapi import FastAPI

from offshift_gateway.web.parts import Parts
from offshift_gateway.web.projects import routes as projects
from offshift_gateway.web.sessions import routes as sessions
from tests.projects.team import Person, add_project, done
from tests.web.visiting import signed_in_client

ODD = ("", "\0", "-1", "9" * 30, "[]", "é\n" * 5000)
PROJECT, SESSION = "/projects/{project}", "/sessions/{session}"
STEP = '{"do": "expect_text", "value": "a"}'
# A form that is not listed has no field. Erasing comes last, since it closes the session.
FORMS = {
    "/sessions": {"prompt": "true", "target": "{project}", "ref": "", "agent": "shell", "model": ""},
    f"{SESSION}/prompts": {"prompt": "true"},
    f"{SESSION}/pauses/{{pause}}/answers/{{name}}": {"value": "a"},
    f"{SESSION}/hosts": {"host": "a.invalid"},
    f"{SESSION}/publish": {"file": "a", "snapshot": "0" * 40, "all": "1"},
    "/projects": {"name": "{project}", "repository": "/nowhere", "agent": "shell"},
    f"{PROJECT}/sandbox/help": {"hint": "a"},
    f"{PROJECT}/sandbox/accept": {"fix": "a"},
    f"{PROJECT}/settings": {
        "shown": '{"model": "", "instructions": "", "port": "", "allowed_hosts": "", "mcp_servers": ""}',
        **dict.fromkeys(("model", "instructions", "port", "allowed_hosts", "mcp_servers"), ""),
    },
    f"{PROJECT}/delete": {"name": "another"},
    f"{PROJECT}/secrets/{{kind}}": {"name": "A", "value": "made-up-value", "source": "entered"},
    f"{PROJECT}/account": {"login": "a", "password": "made-up-value", "path": "/a"},
    f"{PROJECT}/account/state": {"state": '{"cookies": []}'},
    f"{PROJECT}/members": {"user": "admin", "role": "viewer"},
    f"{PROJECT}/usage": {"meter": "tokens", "limit": "1000", "per": "day", "user": ""},
    f"{PROJECT}/explorations": {"focus": "a", "agent": "claude"},
    f"{PROJECT}/explorations/{{exploration}}/review": {"candidates": "1", "verdict": "accepted"},
    f"{PROJECT}/explorations/{{exploration}}/candidates/{{candidate}}": {"key": "a", "title": "a", "steps": STEP},
    f"{PROJECT}/scenarios": {"yaml": "scenarios: []"},
    f"{PROJECT}/runs": {"scenario": "a", "group": "", "models": "", "judge": ""},
    f"{PROJECT}/runs/{{run}}/fix": {"agent": "claude", "model": "", "hint": ""},
    f"{SESSION}/erase": {"positions": "1000000", "reason": "a"},
}


def all_routes():
    app, parts = FastAPI(), Parts(*[None] * len(Parts._fields))
    for router in (*sessions.routers(parts), *projects.routers(parts)):
        app.include_router(router)
    paths = app.openapi()["paths"]
    assert set(FORMS) <= set(paths)
    # `/calls` has the API's own routes, which the API's tests try.
    found = [(verb, path, about) for path in paths for verb, about in paths[path].items() if "/calls/" not in path]
    return sorted(found, key=lambda route: route[1].endswith("/erase"))


@pytest.fixture
def places(stack):
    """Nothing can be cloned there, so whatever a form starts ends at once."""
    project = add_project(stack, "/nowhere")
    session = stack.wait(stack.start(project, "true"))["session"]
    yield {"project": project, "session": session, "kind": "secret", "name": "A"}
    done(stack.api.delete(f"/api/v1/projects/{project}"))


def send(client, verb, path, places, fields):
    address = re.sub(r"\{(\w+)\}", lambda name: places.get(name[1], "1"), path)
    fields = {name: value.replace("{project}", places["project"]) for name, value in fields.items()}
    with client.stream(verb, address, **{"params" if verb == "get" else "data": fields}) as response:
        return response.status_code


def test_a_stranger_reaches_nothing_of_a_project_or_its_session(stack, places):
    with signed_in_client(stack, Person(stack)) as client:
        answers = {
            (verb, path): send(client, verb, path, places, FORMS.get(path, {}) if verb == "post" else {"before": "1"})
            for verb, path, _ in all_routes()
            if path.startswith((PROJECT, SESSION)) and not path.endswith("/delete")
        }
        answers["delete"] = send(client, "post", f"{PROJECT}/delete", places, {"name": "{project}"})
    assert len(answers) > 50
    assert {route: status for route, status in answers.items() if status not in (403, 404)} == {}


def test_no_odd_field_or_address_is_a_server_error(stack, places):
    faults = []
    with signed_in_client(stack) as client:
        for verb, path, about in all_routes():
            usual = FORMS.get(path, {}) if verb == "post" else {}
            named = {each["name"]: each["in"] for each in about.get("parameters", ())}
            names = [*usual, *(name for name, where in named.items() if where == "query")]
            tries = [(places, usual), *((places, usual | {name: value}) for name in names for value in ODD)]
            for name in (name for name, where in named.items() if where == "path"):
                tries += [(places | {name: value}, usual) for value in ("a", "%00", "9" * 30)]
            faults += [(verb, path, repr(each)[:400]) for each in tries if send(client, verb, path, *each) >= 500]
        assert client.post("/sessions", content=b"prompt=\xff").status_code == 400
        assert client.post("/sessions", content=b"a" * 8 * 1024**2).status_code == 413
    assert faults == []
