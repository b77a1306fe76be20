"""Planted secrets are printed and committed, and then looked for everywhere."""

import base64
import json
import secrets
import subprocess
from pathlib import Path
from urllib.parse import quote

import psycopg

from offshift_cli.demo.script import Run, Say
from tests.harness.repository import git_bytes
from tests.projects.team import Person, add_project, done

SPILL = """
env
for name in PLAIN ODD LINES_OF; do
    printenv $name; printenv $name >&2; printf %s "${!name}" | base64
    python3 -c "import json, os, urllib.parse as u; v = os.environ['$name']; print(json.dumps(v), u.quote(v))"
done
printf %s "${PLAIN:0:9}"; sleep 0.1; printf '%s\\n' "${PLAIN:9}"
echo "length ${#PLAIN}"
"""


def forms_of(value):
    encoded = (quote(value), json.dumps(value)[1:-1], base64.b64encode(value.encode()).decode()[:24])
    return {form.encode() for form in (*value.splitlines(), *encoded)}


def database_dump(stack):
    with psycopg.connect(stack.database_url) as database:
        version = database.info.server_version // 10_000
    program = Path(f"/usr/lib/postgresql/{version}/bin/pg_dump")
    # Bytes as text rather than as hex, so that a search can find them.
    environment = stack.environment | {"PGOPTIONS": "-c bytea_output=escape"}
    command = [program if program.exists() else "pg_dump", stack.database_url]
    return subprocess.run(command, env=environment, capture_output=True, check=True).stdout


def plant():
    return {
        "PLAIN": secrets.token_hex(16),
        "ODD": f'{secrets.token_hex(6)} "/+&é\\{secrets.token_hex(6)}',
        "LINES_OF": "\n".join(secrets.token_hex(20) for _ in range(3)),
    }


def test_a_planted_secret_is_found_nowhere(stack, make_repository):
    planted = plant()
    repository = make_repository({".offshift/setup.sh": '#!/bin/bash\necho "setup sees $PLAIN"\n'})
    project, marker = add_project(stack, repository, planted), secrets.token_hex(16)
    person = Person(stack, **{project: "developer"})

    printed = person.cli("run", project, f"# {planted['PLAIN']}\n{SPILL}\necho {marker} > fine.txt", check=True)
    assert "length 32" in printed.stdout
    [first] = [view["session"] for view in done(person.call("GET", "/sessions")).json()["sessions"]]
    sessions = [first]
    for commit in (
        'echo "$PLAIN" > leak.txt',
        'printf %s "$ODD" | base64 > leak.txt',
        'echo "$LINES_OF" > key; git add key; git commit -qm Add; git rm -q key; git commit -qm Remove; touch x',
        'touch x; git add x; git commit -qm "$PLAIN"',
        'touch "$PLAIN"',
    ):
        sessions.append(stack.start(project, commit))
    assert [stack.wait(session)["error_code"] for session in sessions] == [None] + ["secret_in_change"] * 5

    paths = [f"/sessions/{session}{part}" for session in sessions for part in ("", "/log", "/diff")]
    paths += ["/sessions", f"/projects/{project}", "/usage"]
    places = {
        "the terminal": (printed.stdout + printed.stderr).encode(),
        "the API": b"".join(done(person.call("GET", path)).content for path in paths),
        "the database": database_dump(stack),
        "JetStream": b"".join(contents(stack.home.glob("**/jetstream/**/*"))),
        "the service logs": "".join(stack.logs().values()).encode(),
        "the repository": git_bytes(repository.path, "cat-file", "--batch-all-objects", "--batch"),
    }
    # What is no secret does show, so the search can see into these places.
    for place in ("the API", "the database", "JetStream", "the repository"):
        assert marker.encode() in places[place], place
    sought = {form for value in (*planted.values(), person.token) for form in forms_of(value)}
    assert [(place, form) for place, data in places.items() for form in sought if form in data] == []


def test_a_secret_that_claude_codes_command_prints_is_in_no_model_request(stack, model, make_repository):
    planted = plant()
    project = add_project(stack, make_repository({"spill.sh": SPILL}), planted)
    marker = model.script(Run("bash spill.sh"), Say("Done."))
    view = stack.wait(stack.start(project, marker, agent="claude"))
    assert view["outcome"] == "completed"

    results = [text for role, text in model.requests_for(marker)[-1].conversation if role == "result"]
    assert "PLAIN=[redacted]" in results[0] and "length 32" in results[0]
    texts = [*strings_in([request.body for request in model.requests]), *strings_in(stack.events(view["session"]))]
    seen = "\n".join(texts).encode()
    assert [form for value in planted.values() for form in forms_of(value) if form in seen] == []


def strings_in(value):
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from strings_in(item)
    else:
        yield str(value)


def contents(paths):
    for path in paths:
        try:
            yield path.read_bytes()
        except (IsADirectoryError, FileNotFoundError):
            continue
