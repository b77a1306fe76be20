"""The bot that docs/bots.md links to."""

import subprocess
import sys
from pathlib import Path

from offshift_contracts.people import ADMIN, AddUser, LinkIdentity
from offshift_contracts.projects import AddProject, SetMember
from tests.bots.world import ask
from tests.harness import wait_until

EXAMPLE = Path(__file__).parents[2] / "docs/examples/folder_bot.py"


def test_it_answers_a_linked_account_and_refuses_another(stack, make_repository, tmp_path):
    repository, folder = make_repository(), tmp_path / "requests"
    ask(
        stack,
        AddUser(person=ADMIN, user="filer"),
        AddProject(person=ADMIN, project="filed", settings={"repository": repository.url, "agent": "shell"}),
        SetMember(person=ADMIN, project="filed", user="filer", role="developer"),
        LinkIdentity(person=ADMIN, user="filer", platform="folder", account="known"),
    )
    answers = {account: folder / account / "filed/note.answer" for account in ("known", "unknown")}
    for answer in answers.values():
        answer.parent.mkdir(parents=True)
        answer.with_suffix(".ask").write_text("echo filed > note.txt")
    environment = stack.environment | {"OFFSHIFT_NATS_URL": stack.nats_url}
    with subprocess.Popen([sys.executable, EXAMPLE, folder], env=environment) as bot:
        try:
            wait_until(lambda: bot.poll() or all(path.exists() and path.read_text() for path in answers.values()))
        finally:
            bot.kill()
    outcome, branch = answers["known"].read_text().split()[:2]
    assert (outcome, repository.read(branch, "note.txt")) == ("completed:", "filed\n")
    assert answers["unknown"].read_text().startswith("refused: ")
