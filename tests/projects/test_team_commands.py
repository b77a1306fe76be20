import json

import pytest

from offshift_cli.client.api import Problem
from offshift_cli.client.values import read_dotenv
from offshift_contracts.ids import new_id
from tests.projects.team import add_project

DOTENV = """# Ours
export TOKEN=made-up-${HOME}-value
KEY="first line of it
second line of it"

DEBUG=1
PIN=4711
QUOTED='a # b' # note
"""


@pytest.mark.parametrize("saved", [DOTENV, "\ufeff" + DOTENV.replace("\n", "\r\n"), "\n" + DOTENV.rstrip()])
def test_a_dotenv_file_reads_the_same_however_it_was_saved(saved, tmp_path):
    (tmp_path / "env").write_bytes(saved.encode())
    assert read_dotenv(str(tmp_path / "env")) == {
        "TOKEN": "made-up-${HOME}-value",
        "KEY": "first line of it\nsecond line of it",
        "DEBUG": "1",
        "PIN": "4711",
        "QUOTED": "a # b",
    }


def test_a_broken_line_is_named_by_its_number_alone(tmp_path):
    (tmp_path / "env").write_text("A=b\n\nmade-up-value\n")
    with pytest.raises(Problem, match="line 3 of") as raised:
        read_dotenv(str(tmp_path / "env"))
    assert "made-up-value" not in str(raised.value)


def test_an_import_keeps_ordinary_words_out_of_the_secrets(stack, make_repository, tmp_path):
    plain = {"NODE_ENV": "development", "DB_HOST": "localhost", "DB_USER": "postgres", "SITE": "http://localhost:3000/"}
    hidden = {"DB_PASSWORD": "testing", "DB": "postgres://app:made-up@localhost", "HOOK": "http://localhost/made-up"}
    (tmp_path / "env").write_text("".join(f"{name}={value}\n" for name, value in (plain | hidden).items()))
    project = add_project(stack, make_repository({"README.md": "For development, open localhost.\n"}))
    stack.cli("secret", "import", project, tmp_path / "env", check=True)

    values = stack.api.get(f"/api/v1/projects/{project}").json()["values"]
    assert {each["name"]: each["value"] for each in values} == plain | dict.fromkeys(hidden)
    assert stack.wait(stack.start(project, "echo More. >> README.md"))["outcome"] == "completed"


def test_a_team_is_set_up_and_used_from_the_command_line(stack, make_repository, tmp_path):
    project, user, repository = f"p{new_id()}", f"u{new_id()}", make_repository()
    repository.git("branch", "feature", "main")
    (tmp_path / "env").write_text(DOTENV)
    (tmp_path / "settings").write_text('agent = "codex"\n[boot]\ninstructions = "Be brief."\nport = 3000\n')
    (tmp_path / project).mkdir()

    def offshift(*arguments, **options):
        return stack.cli(*arguments, check=True, cwd=tmp_path, **options)

    offshift("project", "add", project, repository, "--file", "settings", "--agent", "shell")
    view = json.loads(offshift("project", "set", project, "--unset", "boot.port", "--json").stdout)
    assert (view["settings"]["boot"]["instructions"], view["settings"]["boot"]["port"]) == ("Be brief.", None)
    assert "(under 8 characters): PIN, QUOTED" in offshift("secret", "import", project, "env").stderr
    offshift("secret", "set", project, "PIN", input="made-up-pin\r\n")
    offshift("user", "add", user)
    offshift("project", "member", project, user, "developer")
    as_user = {"OFFSHIFT_URL": stack.url, "OFFSHIFT_TOKEN": offshift("user", "token", user).stdout}

    script = 'echo "debug $DEBUG, pin of ${#PIN}"'
    assert "debug 1, pin of 11" in offshift("run", project, script, env=as_user).stdout
    unapproved = offshift("run", project, script, "--ref", "feature", env=as_user)
    assert "debug 1, pin of 0" in unapproved.stdout
    assert "runs without the project's secrets" in unapproved.stderr

    offshift("quota", "set", "user", user, "sandboxes", "0")
    refused = stack.cli("run", project, "true", env=as_user)
    assert (refused.returncode, f"the quota of the user {user}" in refused.stderr) == (1, True)
    assert f"project {project}" in offshift("usage", env=as_user).stdout
