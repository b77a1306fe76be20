import pytest

from offshift_supervisor.boot.plan import make_plan
from offshift_supervisor.boot.submodules import web_address
from tests.git.hosts import http_host
from tests.git.workspaces import BRANCH, SETUP_STEP
from tests.harness.repository import git


def add_submodule(repository, path, address, commit):
    git(repository.clone, "update-index", "--add", "--cacheinfo", "160000", commit, path)
    (repository.clone / path).mkdir(parents=True)
    repository.commit({".gitmodules": f'[submodule "a.b"]\npath = {path}\nurl = {address}\n'})


@pytest.fixture
def library(make_repository):
    inner, library = make_repository({"deep.txt": "deep\n"}), make_repository({"a.c": "a\n", "b.c": "b\n"})
    add_submodule(library, "inner", "../../repository-0/remote.git", inner.head())
    return library


@pytest.fixture
def app(tmp_path, library, make_repository):
    with http_host(tmp_path, token="") as host:
        app = make_repository({SETUP_STEP["path"]: "echo built > 'the lib/built.txt'"})
        add_submodule(app, "the lib", f"{host.url}/repository-1/remote.git", library.head())
        yield app


def boot(workspace):
    workspace.job("step", step="submodules", origin="/not/on/the/network")
    workspace.set_up()
    return workspace


async def test_work_in_a_submodule_is_reported_once_kept_and_not_published(app, library, open_workspace):
    workspace = boot(await open_workspace(app))
    assert workspace.sh("cat 'the lib/inner/deep.txt'") == "deep"
    assert workspace.checkpoint()["unpublishable"] == ""

    workspace.sh("""
        echo mine > mine.txt; cd 'the lib'; echo new > a.c; git commit -qam Inside; rm b.c; echo new > inner/new.txt
        cd ..; git commit -qam Outside""")
    assert workspace.checkpoint(commit=False)["unpublishable"] == ""
    assert "'the lib/a.c', 'the lib/b.c', 'the lib/inner/new.txt'. " in workspace.checkpoint()["unpublishable"]
    await workspace.publish()
    assert workspace.saved["unpublishable"] == ""
    assert app.git("diff", "--name-only", "main", BRANCH) == "mine.txt"

    restored = boot(workspace.restored())
    assert restored.files() == workspace.files()
    restored.checkpoint()
    assert boot(restored.restored()).files() == workspace.files()


async def test_a_move_to_another_of_its_commits_is_published_even_after_a_pause(app, library, open_workspace):
    newer = library.commit({"a.c": "newer\n"})
    workspace = boot(await open_workspace(app))
    workspace.sh("git -C 'the lib' checkout -q origin/main")
    workspace.checkpoint(commit=False)
    restored = boot(workspace.restored())
    assert restored.checkpoint()["unpublishable"] == ""
    assert restored.sh("git rev-parse 'HEAD:the lib'") == newer


async def test_a_path_is_not_fetched_and_what_is_written_in_its_place_is_kept(library, open_workspace):
    workspace = await open_workspace(library)
    done = workspace.run("step", step="submodules", origin=library.url)
    assert (done.returncode, done.stderr) == (1, "inner: .gitmodules gives it no address on the network\n")
    workspace.sh("test -z $(ls -A inner); echo mine > inner/mine.txt")
    assert "inner/mine.txt" in workspace.checkpoint()["unpublishable"]
    restored = workspace.restored()
    restored.run("step", step="submodules", origin=library.url)
    assert restored.files() == workspace.files()


@pytest.mark.parametrize(
    ("address", "origin", "expected"),
    [
        ("git@git.example:team/lib.git", "/app", "https://git.example/team/lib.git"),
        ("ssh://git@git.example:2222/team/lib", "/app", "https://git.example/team/lib"),
        ("../lib.git", "git@git.example:team/app.git", "https://git.example/team/lib.git"),
        ("../../other/lib", "http://git.example:81/team/app/", "http://git.example:81/other/lib"),
        ("../lib", "/srv/app", None),
        ("../lib", "file:///srv/app", None),
        ("/srv/lib", "https://git.example/app", None),
        ("file:///srv/lib", "https://git.example/app", None),
    ],
)
def test_a_submodule_is_read_only_over_the_web(address, origin, expected):
    assert web_address(address, origin) == expected


def test_setup_runs_again_when_a_submodule_moves(library):
    before = make_plan(library.url, library.head(), {"setup": "true"})
    assert [step["name"] for step in before["steps"]] == ["submodules", "setup"]
    git(library.clone, "update-index", "--cacheinfo", "160000", "1" * 40, "inner")
    assert make_plan(library.url, library.commit({}), {"setup": "true"})["inputs"] != before["inputs"]


def test_a_session_says_what_it_lacks_and_what_it_cannot_publish(stack, library):
    library.commit({"art/.gitattributes": "*.png filter=lfs -text\n", "package.json": "{}"})
    done = stack.cli("run", library.url, "--agent", "shell", "echo mine | tee mine.txt > inner/mine.txt")
    said = done.stdout + done.stderr
    for words in ("Git LFS content is not", "A submodule was not fetched. inner", "dependencies are not installed"):
        assert words in said
    assert (done.returncode, library.branches()) == (1, ["main"])
    assert "cannot be published: 'inner/mine.txt'" in said

    stack.cli("publish", said.partition("Session ")[2].split()[0], check=True)
    assert library.git("diff", "--name-only", "main", library.branches()[1]) == "mine.txt"


def test_a_turn_that_fails_still_names_what_is_left_out_of_its_work(stack, library):
    prompt = "mkdir env; touch env/pyvenv.cfg env/mine.py inner/mine.txt; false"
    done = stack.cli("run", library.url, "--agent", "shell", prompt)
    assert done.returncode == 1
    assert "cannot be published: 'inner/mine.txt'" in done.stdout + done.stderr
    assert "as an environment or a cache: 'env/'" in done.stdout + done.stderr
