"""Backing up and restoring, through the commands."""

import json
import shutil
import stat
import threading
from zipfile import ZipFile

import psycopg
import pytest

from offshift_cli.stack.backups import archive, saving
from tests.backup.fixture import FIRST_FORMAT
from tests.backup.work import HeldPushes, answers, running
from tests.harness import wait_until
from tests.harness.stories import outcomes

SECRET = "made-up-secret-0123456789"
PASSPHRASE = "made-up passphrase \N{LATIN SMALL LETTER E WITH ACUTE}"


def refusal(stack, *arguments, passphrase=PASSPHRASE):
    done = stack.cli(*arguments, input=passphrase)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stderr


def test_a_busy_stack_is_backed_up_wiped_and_restored(make_stack, make_repository, receiver, tmp_path):
    stack, repository, slow, file = make_stack(), make_repository(), make_repository(), tmp_path / "backup"
    pushes = HeldPushes(slow)
    (stack.home / "offshift.toml").write_text("idle_seconds = 500\n")
    stack.cli("project", "add", "shop", repository, "--agent", "shell", check=True)
    stack.cli("secret", "set", "shop", "SHOP_KEY", input=SECRET, check=True)
    old = stack.start("shop", "echo saved > work.txt", callback_url=receiver.url)
    publishing = stack.start(slow, "echo pushed > late.txt", callback_url=receiver.url)
    busy = running(stack, repository, callback_url=receiver.url)
    stack.send(busy, "echo queued", callback_url=receiver.url)
    before = stack.wait(old)
    pushes.wait_for_one()
    with psycopg.connect(stack.database_url, autocommit=True) as database:
        wait_until(lambda: database.execute("SELECT FROM gateway.jobs WHERE due_at IS NULL").rowcount)
    log, token = stack.events(old), stack.token

    rotations, done = [], threading.Event()

    def keep_rotating():
        while not done.wait(0.1):
            rotations.append(stack.api.post("/api/v1/master-key/rotate").status_code)

    (rotator := threading.Thread(target=keep_rotating)).start()
    try:
        stack.cli("backup", file, input=f"{PASSPHRASE}\n", check=True)
    finally:
        done.set()
        rotator.join()
    assert set(rotations) == {204}
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with ZipFile(file) as members:
        stored = b"".join(map(members.read, members.namelist()))
    assert not any(plain in stored for plain in (token.encode(), b"idle_seconds", b"PGDMP"))
    assert "passphrase does not open" in refusal(stack, "restore", file, passphrase="another")
    assert "a stack is running" in refusal(stack, "restore", file)
    stack.down()
    assert "postgres exists" in refusal(stack, "restore", file)

    shutil.rmtree(stack.home)
    stack.cli("restore", file, input=f"\ufeff{PASSPHRASE}\r\n", check=True)
    assert (stack.home / "offshift.toml").read_text() == "idle_seconds = 500\n"
    pushes.let_go()
    stack.up()

    assert stack.token == token
    assert stack.events(old)[: len(log)] == log
    assert stack.show(old)["prompts"] == before["prompts"]
    stack.send(old, 'printf %s "$SHOP_KEY" | wc -c >> work.txt')
    assert repository.read(stack.wait(old)["branch"], "work.txt") == f"saved\n{len(SECRET)}\n"
    assert outcomes(stack.wait(busy)) == ["failed", "completed"]
    assert slow.read(stack.wait(publishing)["branch"], "late.txt") == "pushed\n"
    wait_until(lambda: len(answers(receiver, busy)) == 2 and answers(receiver, publishing))
    assert {answer["error_code"] for answer in answers(receiver, busy)} == {"sandbox_lost", None}
    # The new stream got the old session's events again, before those that were just answered.
    assert [call.json["data"]["session"] for call in receiver.calls].count(old) == 1


def test_keys_that_change_while_the_moment_is_fixed_are_read_again(servers, monkeypatch):
    readings = iter([{"keys/master-key": b"old"}, *[{"keys/master-key": b"new"}] * 3])
    monkeypatch.setattr(saving, "_state_files", lambda: next(readings))
    with psycopg.connect(servers.database_url, autocommit=True) as session:
        assert saving._fix_the_moment(session) == {"keys/master-key": b"new"}


def test_a_stopped_stack_moves_to_an_operators_database(make_stack, settings, tmp_path):
    private, file = make_stack(up=False), tmp_path / "backup"
    assert "holds no database" in refusal(private, "backup", file)
    assert "needs a passphrase" in refusal(private, "backup", file, passphrase="")
    private.cli("restore", FIRST_FORMAT, check=True)
    (private.home / "offshift.toml").write_text('nats_url = "nats://127.0.0.1:1"\n')
    private.cli("backup", "--unencrypted", file, check=True)
    assert "is no backup" in refusal(private, "backup", private.home / "keys/master-key")

    own = make_stack(up=False, database_url=settings.database_url)
    assert "offshift.toml.restored" in own.cli("restore", file, check=True).stdout
    assert "shop" in own.up().cli("project", "list", check=True).stdout
    assert not (own.home / "postgres").exists()
    other = make_stack(up=False, database_url=settings.database_url)
    assert "already has the schema" in refusal(other, "restore", file)
    assert not (other.home / "keys").exists()
    other.configure(nats_url=own.nats_url)
    assert "already has the stream" in refusal(other, "restore", file)

    own.down()
    own.cli("backup", file, input=PASSPHRASE, check=True)
    whole = file.read_bytes()
    (own.home / "keys/master-key").write_text("ab" * 32)
    assert "is not the key" in refusal(own, "backup", file)
    assert file.read_bytes() == whole and list(tmp_path.iterdir()) == [file]


def repacked(path, changes):
    with ZipFile(FIRST_FORMAT) as good, ZipFile(path, "w") as bad:
        for name, content in ({name: good.read(name) for name in good.namelist()} | changes).items():
            bad.writestr(name, content)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def half_a_dump():
    with ZipFile(FIRST_FORMAT) as good:
        return good.read(archive.DUMP)[:-2000]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_text("notes"), "is not a file that `offshift backup` wrote"),
        (lambda path: path.write_bytes(FIRST_FORMAT.read_bytes()[:-300]), "is cut short"),
        (lambda path: path.write_bytes(flipped(FIRST_FORMAT.read_bytes())), "is damaged"),
        (lambda path: repacked(path, {archive.MANIFEST: json.dumps({"format": 2})}), "from a newer offshift"),
        (lambda path: repacked(path, {"state/../keys/outside": "text"}), "no backup holds a file"),
        (lambda path: repacked(path, {archive.DUMP: half_a_dump()}), "pg_restore: error"),
    ],
)
def test_a_bad_file_is_named_and_leaves_nothing(make_stack, tmp_path, spoil, message):
    stack, file = make_stack(up=False), tmp_path / "backup"
    spoil(file)
    assert message in refusal(stack, "restore", file)
    assert {path.name for path in stack.home.iterdir()} <= {"logs", "run"}
    shutil.rmtree(stack.home)
