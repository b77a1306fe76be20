"""Exports and backups that were damaged: each is refused in words, or reads exactly as it was written."""

import io
from contextlib import suppress
from datetime import UTC, datetime
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import strategies as st

from offshift_chassis import chain
from offshift_chassis.audit.pages import Index, Part, SignedHead, index_line
from offshift_chassis.audit.signing import Signer, head_statement
from offshift_chassis.audit.verifying import Verifier, lines_of
from offshift_cli.main import CommandError
from offshift_cli.stack.backups import archive
from offshift_contracts.audit import Selection
from offshift_contracts.message import Stamp
from offshift_contracts.transcript import Text
from tests.fuzz.making import damaged, fuzz

SIGNER = Signer("01" * 32)


def exported():
    stamp, parts, records = Stamp(datetime(2026, 1, 1, tzinfo=UTC), "test", "test"), [], []
    for log in "ab":
        lines, last = chain.link("/sessions", log, 0, chain.GENESIS, stamp, [Text(text="one"), Text(text="two")])
        signature = SIGNER.sign(head_statement("sessions", log, 2, last, 0))
        head = SignedHead(position=2, hash=last.decode(), unsigned=0, signature=signature)
        parts.append(Part(log=log, after=0, last=2, is_end=True, head=head))
        records += lines
    page = {"export": "e", "services": ["sessions"], "service": "sessions", "page": 1, "is_last": True}
    return [index_line(Index(**page, selection=Selection(), parts=parts), SIGNER), *records]


EXPORT = exported()
SHUFFLED = st.lists(st.sampled_from(EXPORT), max_size=7).map(b"\n".join)


def read_export(data, trust):
    seen = []
    faults = list(Verifier(trust, lambda check, line: seen.append(line)).faults(lines_of(io.BytesIO(data))))
    return None if faults else seen


def test_an_export_that_was_saved_again_on_windows_is_verified():
    assert read_export(b"\xef\xbb\xbf" + b"\r\n".join([*EXPORT, b" ", b""]), SIGNER.trust) == EXPORT[1:]


@fuzz(data=st.data())
def test_a_changed_export_has_a_fault_unless_its_events_are_whole(data):
    changed = data.draw(damaged(b"\n".join(EXPORT)) | SHUFFLED)
    assert read_export(changed, SIGNER.trust) in (None, EXPORT[1:])
    assert set(read_export(changed, None) or ()) <= set(EXPORT)


MANIFEST = archive.Manifest(made_at="2026-01-01", postgres=15, roles=[])
FILES = {"keys/a": b"one", "keys/b": b"two", "offshift.toml": b"port = 1"}


def read_backup(path):
    with archive.reading(path, lambda: "") as (manifest, files, dump):
        return manifest, files, dump.read()


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    path = tmp_path_factory.mktemp("backup") / "whole"
    with archive.writing(path, MANIFEST, FILES, None) as dump:
        dump.write(b"rows")
    assert read_backup(path) == (MANIFEST, FILES, b"rows")
    return path


@fuzz(data=st.data())
def test_a_damaged_backup_is_refused_unless_all_of_it_is_there(backup, data):
    path = backup.with_name("damaged")
    path.write_bytes(data.draw(damaged(backup.read_bytes())))
    with suppress(CommandError):
        assert read_backup(path) == (MANIFEST, FILES, b"rows")


@pytest.mark.parametrize(
    ("manifest", "key", "method", "cause"),
    [
        ("[]", b"", ZIP_DEFLATED, "is damaged"),
        (MANIFEST.model_dump_json(), bytes(2000), ZIP_DEFLATED, "more than 1,000 bytes"),
        (MANIFEST.model_dump_json(), b"", ZIP_BZIP2, "in this way"),
    ],
    ids=["manifest", "size", "method"],
)
def test_an_archive_that_no_backup_could_be_is_refused(tmp_path, monkeypatch, manifest, key, method, cause):
    monkeypatch.setattr(archive, "STATE_BYTES", 1000)
    with ZipFile(tmp_path / "made", "w", method) as made:
        for name, content in {archive.MANIFEST: manifest, "state/keys/a": key, archive.DUMP: b""}.items():
            made.writestr(name, content)
    with pytest.raises(CommandError, match=cause):
        read_backup(tmp_path / "made")
