"""A note on a session's work, in its pull request."""

import re
from base64 import b64encode

import pytest

from offshift_contracts.commands import AttachNote
from offshift_contracts.people import ADMIN
from offshift_contracts.values import NoteRow, Picture
from tests.bots import world
from tests.harness import wait_until


def picture(content):
    return Picture(media_type="image/png", data=b64encode(content).decode())


@pytest.mark.parametrize("is_published_first", [True, False])
def test_a_note_and_its_pictures_reach_the_pull_request(bot_stack, github, host, is_published_first):
    stack, hosted = bot_stack, host()
    session = stack.wait(stack.start(hosted.name, "echo a > a.txt", publish=is_published_first))["session"]
    row = NoteRow(label="a | <b> @octocat", result="fixed", before=picture(b"broken"), after=picture(b"whole"))
    note = AttachNote(person=ADMIN, session=session, note="n", title="Verification", text="1 fixed", rows=(row,))
    *_, view = world.ask(stack, note, note, sender="evaluations")
    assert [(note.title, note.rows[0].before) for note in view.notes] == [("Verification", None)]
    if not is_published_first:
        stack.api.post(f"/api/v1/sessions/{session}/publish").raise_for_status()

    wait_until(lambda: hosted.pulls and "Verification" in hosted.pulls[0].body)
    [pull] = hosted.pulls
    assert r"| a \| \<b\> @" in pull.body and "@octocat" not in pull.body and "changed since" not in pull.body
    shown = re.findall(r"!\[\w+\]\(\S+/blob/(\w+)/(\S+)\?raw=true\)", pull.body)
    assert [hosted.git.read(commit, path) for commit, path in shown] == ["broken", "whole"]
    assert hosted.git.branches() == ["main", pull.head]

    stack.send(session, "echo b > b.txt")
    stack.api.post(f"/api/v1/sessions/{session}/publish").raise_for_status()
    stack.wait(session)
    assert "The work has changed since." in pull.body
