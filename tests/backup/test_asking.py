"""A backup's passphrase at a terminal."""

from offshift_cli.stack.backups import archive
from tests.cli.terminals import Terminal

PASSPHRASE = "made-up passphrase"


def test_a_passphrase_is_typed_twice_and_never_shown(make_stack, tmp_path):
    stack, file = make_stack(), tmp_path / "backup"
    for again, status in (("a slip of the hand", 1), (PASSPHRASE, 0)):
        with Terminal(stack, "backup", file) as terminal:
            for label, typed in (("Passphrase (hidden)", PASSPHRASE), ("Again (hidden)", again)):
                terminal.expect(label)
                terminal.type(f"{typed}\n")
            assert (terminal.finish(), terminal.echoes, file.exists()) == (status, True, status == 0)
        assert b"made-up" not in terminal.screen
    with archive.reading(file, lambda: PASSPHRASE) as (manifest, _, dump):
        assert manifest.salt and dump.read(5) == b"PGDMP"


def test_a_terminal_that_would_show_no_prompt_is_not_read(make_stack, tmp_path):
    errors = tmp_path / "errors"
    with errors.open("w") as log, Terminal(make_stack(up=False), "backup", tmp_path / "backup", stderr=log) as terminal:
        assert terminal.finish() == 2
    assert "a hidden prompt needs" in errors.read_text()
