"""`offshift backup` and `restore`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from offshift_chassis.home import state_directory
from offshift_cli.client.arguments import parser_for
from offshift_cli.client.keyboard import can_ask, read_secret
from offshift_cli.main import CommandError

SHORTEST_PASSPHRASE = 12


def backup(argv: list[str]) -> int:
    parser = parser_for("backup")
    parser.epilog = "It is encrypted with a passphrase, from a hidden prompt or standard input."
    parser.add_argument("file", type=Path, help="where to write; it replaces an earlier backup once it is whole")
    parser.add_argument("--unencrypted", action="store_true", help="whoever can read the file can read every secret")
    options = parser.parse_args(argv)
    path = options.file
    from offshift_cli.stack.backups.archive import is_backup
    from offshift_cli.stack.backups.saving import save

    with _ending_cleanly(f"cannot back up to {path}"):
        if not path.parent.is_dir():
            raise CommandError(f"there is no directory {path.parent}")
        if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_backup(path))):
            raise CommandError(f"{path} exists and is no backup; give the name of a new file")
        save(path.resolve(), None if options.unencrypted else _new_passphrase())
    advice = "It holds the keys: keep it secret" if options.unencrypted else "Only its passphrase opens it"
    print(f"Saved {path} ({path.stat().st_size:,} bytes). {advice}.")
    return 0


def restore(argv: list[str]) -> int:
    parser = parser_for("restore")
    parser.epilog = "With OFFSHIFT_DATABASE_URL, the logs go into that database. Nothing is ever overwritten."
    parser.add_argument("file", type=Path, help="what `offshift backup` wrote; its passphrase is read as that did")
    path = parser.parse_args(argv).file
    from offshift_cli.stack.backups.restoring import SETTINGS_ASIDE, restore_from

    with _ending_cleanly(f"cannot restore {path}"):
        manifest, files = restore_from(path, _passphrase)
    next_step = (
        "Run `offshift provision` again, then start the services." if manifest.roles else "`offshift up` starts it."
    )
    print(f"Restored the backup of {manifest.made_at} to {state_directory()}. {next_step}")
    if SETTINGS_ASIDE in files:
        print(f"Its settings are in {SETTINGS_ASIDE}, and not in use: they name servers, or differ from yours.")
    return 0


def _passphrase() -> str:
    # One of several lines is the same from a file and from `$(cat FILE)`.
    if passphrase := read_secret("Passphrase").rstrip("\n"):
        return passphrase
    raise CommandError("this backup needs a passphrase: type it at a terminal, or give it on standard input")


def _new_passphrase() -> str:
    if len(passphrase := _passphrase()) < SHORTEST_PASSPHRASE:
        raise CommandError(f"a passphrase needs {SHORTEST_PASSPHRASE} characters or more")
    if can_ask() and read_secret("Again") != passphrase:
        raise CommandError("the two passphrases differ, so no backup was made")
    return passphrase


@contextmanager
def _ending_cleanly(failure: str) -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so that no draft is left."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except OSError as error:
        raise CommandError(f"{failure}: {error}") from None
