"""The agent's own conversation files, as a tar of paths under its home."""

from pathlib import Path


def save_conversation(home: Path, patterns: list[str], archive: Path) -> None:
    archive.unlink(missing_ok=True)
    found = {path for pattern in patterns for path in home.glob(str((home / pattern).relative_to(home)))}
    files = sorted({file for path in found for file in (path, *path.rglob("*")) if file.is_symlink() or file.is_file()})
    if files:
        import tarfile

        with tarfile.open(archive, "w") as tar:
            for file in files:
                tar.add(file, str(file.relative_to(home)), recursive=False)


def restore_conversation(home: Path, archive: Path) -> None:
    if archive.exists():
        import tarfile

        with tarfile.open(archive) as tar:
            # It is the sandbox's own, and is unpacked with no more rights than the agent has.
            tar.extraction_filter = lambda member, _: member
            tar.extractall(home)
        archive.unlink()
