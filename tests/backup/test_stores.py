"""What an earlier version stored opens whole."""

import re
from zipfile import ZipFile

import pytest

from tests.backup import fixture

pytestmark = pytest.mark.parametrize("store", sorted(fixture.STORES.iterdir()), ids=lambda path: path.stem)


def test_it_reads_whole_and_takes_a_follow_up(store, make_stack, tmp_path):
    stack, repository = make_stack(up=False), fixture.make_repository(tmp_path)
    stack.cli("restore", store, check=True)
    fixture.start(stack, tmp_path)

    assert fixture.REPOSITORY in stack.cli("project", "show", "shop", check=True).stdout
    assert "tester" in stack.cli("user", "list", check=True).stdout
    assert "SHOP_KEY" in stack.cli("secret", "list", "shop", check=True).stdout
    assert "The shop greets" in stack.cli("scenario", "export", "shop", check=True).stdout
    failed, saved = (row["session"] for row in stack.api.get("/api/v1/sessions").json()["sessions"])
    views = [stack.show(session) for session in (failed, saved)]
    assert [view["outcome"] for view in views] == ["failed", "completed"]
    assert "echo saved" in str(stack.events(saved, "prompt_queued"))
    assert "+saved" in stack.cli("diff", saved, check=True).stdout
    stack.cli("rebuild", check=True)
    assert [stack.show(session) for session in (failed, saved)] == views

    stack.send(saved, 'printf %s "$SHOP_KEY" | wc -c >> work.txt')
    view = stack.wait(saved)
    assert repository.read(view["branch"], "work.txt") == f"saved\n{len(fixture.SECRET)}\n"
    (export := tmp_path / "export").write_text(stack.cli("audit", "export", check=True).stdout)
    assert saved in export.read_text()
    stack.cli("audit", "verify", export, check=True)


def test_it_is_small_and_names_no_place_where_it_was_made(store):
    with ZipFile(store) as archive:
        unpacked = b"".join(map(archive.read, archive.namelist()))
    unpacked += b"".join(bytes.fromhex(digits.decode()) for digits in re.findall(rb"\\x((?:[0-9a-f]{2})+)", unpacked))
    assert store.stat().st_size < 100_000
    assert b"echo saved" in unpacked and fixture.REPOSITORY.encode() in unpacked
    assert re.findall(rb"(?<![\w.])/(?:tmp|home|root|work|proc|var)/[\w./-]+", unpacked) == []
