"""The disk of the state directory. New work is refused while there is still room to finish what was accepted."""

import shutil
from functools import cache
from http import HTTPStatus
from pathlib import Path

from pydantic import Field

from offshift_chassis.home import state_directory
from offshift_chassis.settings import Settings
from offshift_contracts.problems import Refusal

MEGABYTE = 10**6


class DiskSettings(Settings):
    # Above a sandbox host's reserve, so that on one disk new work is refused before running work is ended.
    disk_margin_mb: int = Field(default=2500, ge=0, description="With less room on the disk, new prompts are refused.")


def free_and_total_bytes() -> tuple[int, int]:
    home = state_directory()
    usage = shutil.disk_usage(next(filter(Path.exists, (home, *home.parents))))
    return usage.free, usage.total


def require_room() -> None:
    if lack := _lack_of_room():
        raise Refusal("disk_full", f"{lack}; no new work is taken until there is room", HTTPStatus.INSUFFICIENT_STORAGE)


def with_likely_cause(outage: str) -> str:
    """A server that a full disk has stopped says only that it is gone."""
    return f"{outage}; {lack}" if (lack := _lack_of_room()) else outage


def _lack_of_room() -> str | None:
    free, margin = free_and_total_bytes()[0] // MEGABYTE, _margin(state_directory())
    if free < margin:
        room = f"{free} MB free, and OFFSHIFT_DISK_MARGIN_MB asks for {margin}"
        return f"the disk of the server's state directory is full ({room})"
    return None


@cache
def _margin(home: Path) -> int:
    """Read once for a state directory, and not for each prompt."""
    return DiskSettings().disk_margin_mb
