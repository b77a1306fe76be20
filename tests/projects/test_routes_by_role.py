"""Every route of the API, tried as each role, as a member of another project, and with no token."""

from importlib import import_module
from pkgutil import iter_modules

import pytest

from offshift_contracts.ids import new_id
from tests.harness import Repository
from tests.projects import rules
from tests.projects.rules import PROJECT, SESSION, Rule
from tests.projects.team import Person, add_project, done

RANKS = ("outsider", "viewer", "developer", "maintainer", "admin")


FEATURES = [import_module(f"{rules.__name__}.{module.name}") for module in iter_modules(rules.__path__)]
RULES = {
    **{route: rule for feature in FEATURES for route, rule in feature.RULES.items()},
    ("GET", "/sessions"): Rule("outsider", 200),
    ("POST", "/sessions"): Rule("developer", 201, lambda names: {"target": names["project"], "prompt": "true"}),
    ("GET", SESSION): Rule("viewer", 200),
    ("GET", f"{SESSION}/diff"): Rule("viewer", 200),
    ("GET", f"{SESSION}/events"): Rule("viewer", 200),
    ("GET", f"{SESSION}/log"): Rule("viewer", 200),
    ("POST", f"{SESSION}/prompts"): Rule("developer", 201, {"prompt": "true"}),
    ("POST", f"{SESSION}/publish"): Rule("developer", 201),
    ("POST", f"{SESSION}/stop"): Rule("developer", 200),
    ("POST", f"{SESSION}/prompts/{{prompt}}/stop"): Rule("developer", 200),
    ("POST", f"{SESSION}/answers"): Rule("developer", 409, {"pause": 1, "answers": [{"name": "a", "value": "b"}]}),
    ("GET", "/keys"): Rule("admin", 200),
    ("PUT", "/keys/{key}"): Rule("admin", 204, {"value": "made-up", "host": "roles.example"}),
    ("DELETE", "/keys/{key}?host=roles.example"): Rule("admin", 204),
    ("POST", "/master-key/rotate"): Rule("admin", 204),
    ("GET", "/execution"): Rule("outsider", 200),
    ("PUT", "/execution"): Rule("admin", 200, {"disabled": False}),
    ("POST", "/views/rebuild"): Rule("admin", 204),
    ("GET", "/callback-secret"): Rule("outsider", 200),
    ("GET", "/me"): Rule("outsider", 200),
    ("GET", "/users"): Rule("outsider", 200),
    ("POST", "/users"): Rule("admin", 204, lambda names: {"user": new_id()}),
    ("GET", "/users/{user}"): Rule("admin", 200, denied=404),
    ("PATCH", "/users/{user}"): Rule("admin", 204, {"admin": False}),
    ("POST", "/users/{user}/tokens"): Rule("admin", 201),
    ("DELETE", "/users/{user}/tokens/{token}"): Rule("admin", 204),
    ("PUT", "/users/{user}/identities/{platform}/{account}"): Rule("admin", 204),
    ("DELETE", "/users/{user}/identities/{platform}/{account}"): Rule("admin", 204),
    ("GET", "/usage"): Rule("outsider", 200),
    ("PUT", "/quotas/{scope}/{user}/{meter}"): Rule("admin", 204, {"limit": 5}),
    ("DELETE", "/quotas/{scope}/{user}/{meter}"): Rule("admin", 204),
    ("GET", "/projects"): Rule("outsider", 200),
    ("POST", "/projects"): Rule("admin", 201, lambda names: {"name": f"p{new_id()}", "settings": {"repository": "/r"}}),
    ("GET", PROJECT): Rule("viewer", 200),
    ("PATCH", PROJECT): Rule("maintainer", 200, {"settings": {"workflow_changes": True}}),
    ("PUT", f"{PROJECT}/members/{{user}}"): Rule("maintainer", 204, {"role": "viewer"}),
    ("DELETE", f"{PROJECT}/members/{{user}}"): Rule("maintainer", 204),
    ("PATCH", f"{PROJECT}/secrets"): Rule("maintainer", 200, {"values": {"SECRET": "made-up-value"}}),
    ("DELETE", f"{PROJECT}/secrets/{{secret}}"): Rule("maintainer", 204),
    ("PATCH", f"{PROJECT}/variables"): Rule("maintainer", 204, {"values": {"VARIABLE": "plain"}}),
    ("DELETE", f"{PROJECT}/variables/{{variable}}"): Rule("maintainer", 204),
    ("GET", f"{PROJECT}/sandbox"): Rule("viewer", 200),
    ("GET", f"{PROJECT}/sandbox/plan"): Rule("viewer", 200),
    ("POST", f"{PROJECT}/sandbox/help"): Rule("developer", 409),
    ("POST", f"{PROJECT}/sandbox/accept"): Rule("maintainer", 409, {"fix": "none"}),
    ("POST", f"{PROJECT}/sandbox/publish"): Rule("developer", 409),
    ("POST", f"{PROJECT}/sandbox/boot"): Rule("developer", 202),
    ("POST", f"{PROJECT}/sandbox/stop"): Rule("developer", 200),
    ("DELETE", PROJECT): Rule("maintainer", 204),
    ("DELETE", "/users/{user}"): Rule("admin", 204),
}


def shape(path):
    return tuple("{}" if part.startswith("{") else part for part in path.split("/"))


def test_the_table_knows_every_route(stack):
    paths = stack.api.get("/openapi.json").json()["paths"]
    served = {(method.upper(), shape(path)) for path, methods in paths.items() for method in methods}
    known = {(method, shape(f"/api/v1{path}")) for method, path in RULES}
    assert served == known | {("GET", shape("/healthz"))}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("roles"), {"README.md": "# Sample\n"})


def set_scene(stack, repository, rank):
    project, other = add_project(stack, repository), add_project(stack, "https://git.example/other.git")
    person = Person(stack, **({other: "maintainer"} if rank in ("outsider", "admin") else {project: rank}))
    if rank == "admin":
        done(stack.api.patch(f"/api/v1/users/{person.name}", json={"admin": True}))
    someone, session = Person(stack), stack.start(project, "touch made", publish=False)
    names = {"project": project, "session": session, "prompt": stack.wait(session)["prompts"][0]["prompt"]}
    names |= {"user": someone.name, "token": someone.token_id, "platform": "slack", "account": new_id()}
    names |= {"key": "git-token", "secret": "SECRET", "variable": "VARIABLE", "scope": "user", "meter": "tokens"}
    for feature in FEATURES:
        names |= getattr(feature, "NAMES", {})
    return person, names


def status_of(stack, method, path, body, headers):
    with stack.api.stream(method, f"/api/v1{path}", json=body, headers=headers) as response:
        return response.status_code


@pytest.mark.parametrize("rank", RANKS)
def test_each_route_lets_through_the_ranks_that_it_should(stack, repository, rank):
    person, names = set_scene(stack, repository, rank)
    wrong = {}
    for (method, path), rule in RULES.items():
        body = rule.body(names) if callable(rule.body) else rule.body
        is_in_project = path.startswith((SESSION, PROJECT)) or (method, path) == ("POST", "/sessions")
        expected = 404 if rank == "outsider" and is_in_project else rule.denied
        if RANKS.index(rank) >= RANKS.index(rule.least):
            expected = rule.then
        if (status := status_of(stack, method, path.format(**names), body, person.headers)) != expected:
            wrong[method, path] = f"{status}, not {expected}"
    assert wrong == {}


def test_no_route_takes_a_token_that_was_revoked(stack):
    person = Person(stack)
    done(person.call("DELETE", f"/users/{person.name}/tokens/{person.token_id}"))
    paths = [(method, "/".join(shape(path)).replace("{}", "x")) for method, path in RULES]
    assert {status_of(stack, method, path, None, person.headers) for method, path in paths} == {401}


def test_lists_show_only_the_senders_own(stack, repository):
    person, names = set_scene(stack, repository, "viewer")
    foreign = stack.start(add_project(stack, "/nowhere"), "true")
    loose = stack.start("/nowhere-else", "true")

    def listed(path, field, key):
        return {each[key] for each in done(person.call("GET", path)).json()[field]}

    assert listed("/sessions", "sessions", "session") == {names["session"]}
    assert listed(f"/sessions?after={foreign}", "sessions", "session") == set()
    assert listed("/projects", "projects", "project") == {names["project"]}
    assert listed("/users", "users", "user") == {person.name}
    assert listed("/usage", "usage", "name") == {person.name, names["project"]}
    answers = [person.call("GET", f"/sessions/{session}").json() for session in (foreign, loose, "absent")]
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize("taken", ["/projects/{project}/members/{user}", "/users/{user}/tokens/{token}"])
def test_an_open_stream_ends_with_the_right(stack, repository, taken):
    person, names = set_scene(stack, repository, "viewer")
    with stack.api.stream("GET", f"/api/v1/sessions/{names['session']}/events", headers=person.headers) as stream:
        lines = stream.iter_lines()
        assert any("prompt_settled" in line for line in lines)
        done(stack.api.delete("/api/v1" + taken.format(**names | {"user": person.name, "token": person.token_id})))
        stack.send(names["session"], "echo not for them")
        assert "not for them" not in "".join(lines)
