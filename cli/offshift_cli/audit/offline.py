"""What reads an export, and touches nothing else: `verify`, `replay` and `key`."""

import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from offshift_chassis.audit.checking import Fault
from offshift_chassis.audit.signing import KEY_FILE, Signer, Trust
from offshift_chassis.audit.verifying import Verifier, lines_of
from offshift_chassis.home import secret_path
from offshift_cli.client.keyboard import read_file
from offshift_cli.client.results import print_json
from offshift_cli.client.terminal import harmless, say
from offshift_cli.main import CommandError

LISTED_FAULTS = 1000
_KEY = re.compile(r"[0-9a-fA-F]{64}")


def key(options: Namespace) -> int:
    print(_own_key())
    return 0


def verify(options: Namespace) -> int:
    keys = [found for given in options.key for found in _keys_in(given)] if options.key else [_own_key()]
    verifier, count = Verifier(Trust(keys)), 0
    faults: list[Fault] = []
    for fault in verifier.faults(_lines(options.file)):
        if not (options.allow_unsigned and fault.kind == "unsigned"):
            count += 1
            if count <= LISTED_FAULTS:
                faults.append(fault)
    totals = {name: getattr(verifier, name) for name in ("logs", "events", "erased", "withheld")}
    if options.json:
        print_json({"verified": not count, **totals, "faults": [fault._asdict() for fault in faults]})
    elif count:
        for fault in faults:
            say(_words(fault))
        say(f"Not verified. Faults: {count:,}.")
    else:
        say("Verified. " + ", ".join(f"{name}: {total:,}" for name, total in totals.items()).capitalize() + ".")
    return 1 if count else 0


def replay(options: Namespace) -> int:
    from offshift_cli.audit.replaying import Replay

    replaying = Replay(options.log, options.at, print_json)
    for fault in Verifier(None, replaying.take).faults(_lines(options.file)):
        raise CommandError(f"the export is not sound, so it is not replayed: {_words(fault)}")
    replaying.finish()
    return 0


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from lines_of(file)
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}", 2) from None


def _words(fault: Fault) -> str:
    where = f"{fault.log}, position {fault.position}: " if fault.log else ""
    return harmless(f"{where}{fault.kind}: {fault.detail}")


def _own_key() -> str:
    try:
        signer = Signer.found()
    except (ValidationError, ValueError):
        raise CommandError(f"OFFSHIFT_AUDIT_KEY, or else {secret_path(KEY_FILE)}, must be 64 hex digits", 2) from None
    if signer is None:
        raise CommandError(
            f"there is no key at {secret_path(KEY_FILE)}; run `offshift audit key` on the server,"
            " and give what it prints to `offshift audit verify` as --key",
            2,
        )
    return signer.public_key


def _keys_in(given: str) -> list[str]:
    if _KEY.fullmatch(given.strip()):
        return [given.strip()]
    try:
        keys = read_file(given).split()
    except CommandError:
        keys = []
    if not keys or not all(map(_KEY.fullmatch, keys)):
        raise CommandError("--key must be what `offshift audit key` prints (64 hex digits), or a file of such keys", 2)
    return keys
