import pytest

from tests.git.workspaces import SETUP_STEP

SETUP = SETUP_STEP["path"]
BUSY_SETUP = """
mkdir -p .venv/lib web/node_modules/x out; touch .venv/pyvenv.cfg web/node_modules/x/index.js
echo made | tee out/one out/two > lock.json; rm old.txt
"""


@pytest.mark.parametrize(
    "script",
    [
        'cd "$(dirname "${BASH_SOURCE[0]}")/.."\ncat a.txt',
        '\ufeff#!/bin/sh\r\n\r\ncd "$(dirname "$0")/.."\r\ncat a.txt\r\n',
        "\n#!/usr/bin/env python3\nprint(open('a.txt').read(), end='')\n",
    ],
)
async def test_a_script_runs_however_it_was_saved(make_repository, open_workspace, script):
    workspace = await open_workspace(make_repository({SETUP: script, "a.txt": "ran\n"}))
    assert workspace.set_up() == "ran\n"
    assert workspace.sh("git status --porcelain") == ""


@pytest.mark.parametrize(
    ("script", "said"), [("ls /missing\necho went on", "/missing"), ("#!/no/shell\n", "asks for /no/shell")]
)
async def test_a_failing_script_says_why(make_repository, open_workspace, script, said):
    done = (await open_workspace(make_repository({SETUP: script}))).run("step", **SETUP_STEP)
    assert (done.returncode > 0, done.stdout) == (True, "")
    assert said in done.stderr


@pytest.fixture(params=["", "git add -A; git commit -qm Setup"], ids=["plain", "committing"])
async def workspace(request, make_repository, open_workspace):
    files = {SETUP: BUSY_SETUP + request.param, "lock.json": "locked\n", "old.txt": "old\n"}
    workspace = await open_workspace(make_repository(files))
    workspace.set_up()
    return workspace


def test_what_setup_made_is_not_the_agents_work(workspace):
    workspace.sh("touch .venv/lib/cached.pyc web/node_modules/.cache; echo made > lock.json")
    assert workspace.checkpoint()["head"] == workspace.start.commit


def test_what_the_agent_changes_after_setup_is_its_work(workspace):
    workspace.sh("echo mine | tee out/one out/three > lock.json")
    workspace.checkpoint()
    assert workspace.changed() == ["lock.json", "out/one", "out/three"]
    workspace.sh("echo made > out/one")
    workspace.checkpoint()
    assert workspace.sh("git show HEAD:out/one") == "made"


def test_paused_work_is_not_taken_for_setups_in_the_next_sandbox(workspace):
    workspace.sh("echo mine > new.txt")
    workspace.checkpoint(commit=False)
    restored = workspace.restored()
    restored.set_up()
    restored.checkpoint()
    assert restored.changed() == ["new.txt"]


async def test_what_running_and_building_leave_is_not_the_agents_work(make_repository, open_workspace):
    files = {SETUP: r"printf 'one\0' > fast.so", "old/node_modules/a.js": ""}
    workspace = await open_workspace(make_repository(files))
    workspace.set_up()
    workspace.sh(r"""
        printf 'two\0' > fast.so; mkdir __pycache__; touch __pycache__/a.pyc; printf 'mine\0' > logo.png
        git add -A; git commit -qm Mine
        mkdir -p tools/env web/node_modules/x app.egg-info fixture/node_modules
        touch tools/{env/pyvenv.cfg,env/python,mine} web/node_modules/{.package-lock.json,x/a.js}
        touch app.egg-info/{SOURCES.txt,PKG-INFO} fixture/node_modules/a.js old/node_modules/.package-lock.json""")
    workspace.checkpoint()
    assert workspace.changed() == [
        "fixture/node_modules/a.js",
        "logo.png",
        "old/node_modules/.package-lock.json",
        "tools/mine",
    ]
