import json
import subprocess

import pytest

from offshift_contracts.boots import BootSettings
from offshift_sandboxes.backends.apt_sources import apt_sources
from offshift_supervisor.boot.plan import PlanError, make_plan

SETUP, START, TOML = (f".offshift/{name}" for name in ("setup.sh", "start.sh", "offshift.toml"))
DEVCONTAINER = ".devcontainer/devcontainer.json"
NODE = {"package.json": '{"scripts": {"start": "node server.js"}}'}
GROWING = json.dumps(
    {"containerEnv": {"A": "x" * 99_000}, "remoteEnv": {f"B{number}": "${containerEnv:A}" for number in range(20)}}
)


def plan_of(repository, **settings):
    return make_plan(repository.url, repository.head(), BootSettings(**settings).model_dump())


def jobs(plan):
    return {step["name"]: step["job"] for step in plan["steps"]}


def test_each_part_comes_from_the_first_source_that_has_it(make_repository):
    devcontainer = '{"postCreateCommand": "third", "image": "example/image:1"}'
    repository = make_repository(
        {SETUP: "second", TOML: 'port = 3000\nready_path = "/up"', DEVCONTAINER: devcontainer} | NODE
    )
    plan = plan_of(repository, port=4000, companions=[{"name": "redis"}], system_packages=["jq"])

    assert [(step["name"], step["cached"], step["keep"]) for step in plan["steps"]] == [
        ("packages", True, False),
        ("services", False, True),
        ("setup", True, False),
        ("start", False, True),
        ("ready", False, False),
    ]
    assert jobs(plan)["packages"]["packages"] == ["jq", "redis-server"]
    assert (jobs(plan)["setup"]["path"], jobs(plan)["start"]["script"]) == (SETUP, "exec npm run start\n")
    assert (plan["port"], plan["env"]["PORT"], jobs(plan)["ready"]["path"]) == (4000, "4000", "/up")
    assert (plan["image"], plan["env"]["REDIS_URL"]) == ("example/image:1", "redis://127.0.0.1:6379/0")
    assert plan["source"] == f"the project's settings, .offshift/, {DEVCONTAINER}, the repository's files"


def test_nothing_is_guessed_for_a_target_that_is_no_project(make_repository):
    repository = make_repository({DEVCONTAINER: "broken"} | NODE)
    assert make_plan(repository.url, repository.head(), None)["steps"] == []


def test_an_empty_script_turns_a_suggestion_off(make_repository):
    assert plan_of(make_repository({SETUP: "", START: "\n"} | NODE))["steps"] == []


def test_an_empty_repository_has_only_its_settings(make_repository):
    repository = make_repository({})
    assert [*jobs(make_plan(repository.url, None, {"setup": "true"}))] == ["setup"]
    with pytest.raises(PlanError, match="no commit"):
        make_plan(repository.url, "1" * 40, None)


@pytest.mark.parametrize(
    ("files", "setup", "start"),
    [
        ({"uv.lock": "", "manage.py": "import django"}, "uv sync --frozen", "manage.py runserver"),
        ({"pyproject.toml": "[tool.poetry]", "app.py": "app = Flask(__name__)"}, "poetry install", "--app app run"),
        ({"requirements.txt": "", "app/main.py": "api = FastAPI()"}, "-r requirements.txt", "uvicorn app.main:api"),
        ({"pyproject.toml": "[project.optional-dependencies]\ndev = []"}, "-e '.[dev]'", None),
        ({"pyproject.toml": "[tool.ruff]", "main.py": "print()"}, None, None),
        ({"package-lock.json": "{}"} | NODE, "npm ci", "npm run start"),
        ({"pnpm-lock.yaml": ""} | NODE, "pnpm install --frozen-lockfile", "pnpm run start"),
        ({"yarn.lock": "", "package.json": '{"scripts": {"dev": "vite"}}'}, "yarn install --frozen", "yarn run dev"),
        ({"yarn.lock": "", "package.json": '{"packageManager": "yarn@4.5.0"}'}, "yarn install --immutable", None),
        ({"package.json": '\ufeff{"scripts": {"dev": "tsc --watch"}}'}, "npm install --no-package-lock", None),
    ],
)
def test_what_the_files_suggest(make_repository, files, setup, start):
    planned = jobs(plan_of(make_repository(files)))
    for name, expected in (("setup", setup), ("start", start)):
        assert expected in planned[name]["script"] if expected else name not in planned


def test_a_devcontainer_is_read_as_editors_save_it(make_repository, tmp_path):
    text = """\ufeff// For the editor
    {
      "onCreateCommand": "cd /; echo 'http://a/*b*/,]'", /* stays in its own shell */
      "updateContentCommand": ["echo", "$not a variable", "${containerWorkspaceFolder}"],
      "postCreateCommand": {"one": "touch one", "two": ["touch", "two"],},
      "postStartCommand": "serve",
      "forwardPorts": [5432, "db:3307", 80, "localhost:8080",],
      "containerEnv": {"MODE": "dev", "GONE": "1", "HTTPS_PROXY": "elsewhere", "TOKEN": "${localEnv:TOKEN}"},
      "remoteEnv": {"GONE": null, "NAME": "${containerEnv:MODE}-${localEnv:X:y}", "PATH": "${containerEnv:PATH}:/x"},
    }"""
    plan = plan_of(make_repository({DEVCONTAINER: text.replace("\n", "\r\n")}))
    output = subprocess.check_output(["bash", "-ec", jobs(plan)["setup"]["script"]], cwd=tmp_path, text=True)

    assert output == "http://a/*b*/,]\n$not a variable /workspace\n"
    assert (tmp_path / "one").exists() and (tmp_path / "two").exists()
    assert plan["env"].pop("PATH").endswith(":/bin:/x")
    assert plan["env"] == {"MODE": "dev", "NAME": "dev-y", "PORT": "8080"}


@pytest.mark.parametrize("failing", ["exit 3", "sleep 0.1; exit 3"])
@pytest.mark.parametrize("position", [0, 2])
def test_one_failing_command_of_an_object_fails_the_setup(make_repository, failing, position):
    commands = dict.fromkeys("012", "true") | {str(position): failing}
    plan = plan_of(make_repository({DEVCONTAINER: json.dumps({"postCreateCommand": commands})}))
    assert subprocess.run(["bash", "-ec", jobs(plan)["setup"]["script"]]).returncode == 3


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        (TOML, "port = ", "Invalid value"),
        (TOML, "prot = 3000", "no setting 'prot'"),
        (TOML, "port = 80", "1024 to 65535"),
        (TOML, 'system_packages = ["--force-yes"]', "Debian packages"),
        (TOML, 'companions = ["mysql"]', "mysql needs a command"),
        (TOML, 'port = 5432\ncompanions = ["postgres"]', "used twice"),
        (DEVCONTAINER, '{\n/* a\nb */ "image": }', "line 3 column 15"),
        (DEVCONTAINER, '{"postCreateCommand": 7}', "postCreateCommand must be"),
        (DEVCONTAINER, '{"remoteEnv": {"A": "\\u0000"}}', "env must be"),
        pytest.param(DEVCONTAINER, "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(DEVCONTAINER, '{"postCreateCommand": "\\ud800"}', "half of a character", id="half"),
        pytest.param(DEVCONTAINER, GROWING, "variables grow past", id="growing"),
        pytest.param(TOML, "a." * 50_000 + "a = 1", "more than 16 dotted parts", id="dotted"),
        pytest.param(TOML, f"secrets = {['A'] * 501}", "501 entries, and the limit is 500", id="long"),
        pytest.param("pyproject.toml", "[a.b]\n" * 50_001, "more than 100,000 tables", id="tables"),
        pytest.param(DEVCONTAINER, '"\\' * 400_000, "line 1", id="unclosed"),
        pytest.param(SETUP, "#" * 1_000_001, "the limit is 1,000,000", id="large"),
        (SETUP, "true".encode("utf-16"), "UTF-8"),
        ("package.json", "[]", "an object"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(make_repository, path, text, cause):
    with pytest.raises(PlanError, match=f"^{path}: .*{cause}"):
        plan_of(make_repository({path: text}))


def test_a_script_may_be_a_link(make_repository):
    repository = make_repository({"bin/setup": "true", TOML: ""})
    (repository.clone / SETUP).symlink_to("../bin/setup")
    (repository.clone / START).symlink_to("/etc/passwd")
    repository.commit({})
    assert [*jobs(plan_of(repository))] == ["setup"]


def test_the_inputs_change_exactly_when_setup_must_run_again(make_repository):
    toml = 'setup_inputs = ["./db/", "**/*.proto", "pages/[id].js"]\n'
    repository = make_repository({SETUP: "bash tools/build.sh; cat README.md\n", TOML: toml})
    seen = plan_of(repository)["inputs"]
    harmless = {"README.md": "1", "src/app.py": "1", "dbx": "1", "my-package.json": "1", "requirements/notes.md": "1"}
    repository.commit(harmless | {START: "serve", TOML: f"{toml}port = 3000"})
    assert plan_of(repository)["inputs"] == seen

    paths = ("uv.lock", "web/package.json", "requirements/base.txt", "tools/build.sh", ".offshift/helper", SETUP)
    for path in (*paths, "db/migrations/1.sql", "a.proto", "pages/[id].js"):
        repository.commit({path: "changed"})
        assert seen != (seen := plan_of(repository)["inputs"]), path
    assert plan_of(repository, system_packages=["jq"])["inputs"] != seen


def test_the_generated_files_give_the_same_boot_unaided(make_repository):
    devcontainer = json.dumps({"image": "example/image", "containerEnv": {"TEXT": 'a "b"\n\x7f😀'}})
    repository = make_repository({DEVCONTAINER: devcontainer, SETUP: "true", TOML: 'secrets = ["KEY"]'} | NODE)
    companions = [{"name": "postgres"}, {"name": "mail", "command": "mail --port\n", "port": 2525}]
    aided = plan_of(repository, port=3000, companions=companions, setup_inputs=["db"])
    assert [*aided["files"]] == [START, TOML]

    unaided = make_plan(repository.url, repository.commit(aided["files"]), None)
    assert jobs(unaided) == jobs(aided) | {"start": {"step": "start", "path": START}}
    assert all(unaided[key] == aided[key] for key in ("env", "port", "image", "secrets", "inputs"))
    assert (unaided["files"], unaided["secrets"]) == ({}, ["KEY"])


def test_sandboxes_get_the_hosts_package_sources_without_credentials(tmp_path):
    (tmp_path / "sources.list.d").mkdir()
    (tmp_path / "mirrors").write_text("# secret\nhttps://me:secret@one.example/debian\n")
    (tmp_path / "sources.list").write_text(
        "deb https://me:se@cret@two.example/debian?key=secret stable main # secret\n"
    )
    (tmp_path / "sources.list.d/debian.sources").write_text(f"URIs: mirror+file://{tmp_path}/mirrors\n")
    (tmp_path / "sources.list.d/vendor.list").write_text("deb https://three.example/secret stable main\n")
    assert {name: text for name, text in apt_sources(tmp_path).items() if text} == {
        "sources.list": "deb https://two.example/debian stable main\n",
        "sources.list.d/debian.sources": "URIs: https://one.example/debian\n",
    }
