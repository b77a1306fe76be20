"""The browser service's settings."""

import shutil
from pathlib import Path
from typing import Annotated, get_args

from pydantic import Field, field_validator

from offshift_chassis.settings import CommaSeparated, Settings
from offshift_contracts.browser import Group

Positive = Annotated[int, Field(gt=0)]
# The headless shell opens a window for a quarter of the processor time. Debian's commands are scripts around these
# programs, and add extensions and Google's services.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser")
_PROGRAMS = [program for name in _NAMES for program in (f"/usr/lib/chromium/{name}", name)]


class BrowserSettings(Settings):
    chromium: str = Field(default="", description="Chromium's program; by default, the system's.")
    browser_tools: CommaSeparated = Field(
        default=("core", "testing"), description="The groups of browser tools that coding agents get."
    )
    max_browsers: Positive = Field(default=8, description="How many browsers one replica runs at once.")
    browser_idle_seconds: Annotated[float, Field(gt=0)] = Field(
        default=600, description="A browser that is unused for this long stops."
    )
    recording_bytes: Positive = Field(default=50_000_000, description="The most bytes of pictures in one recording.")
    recording_days: Positive = Field(default=30, description="How long a recording is kept.")

    @field_validator("browser_tools")
    @classmethod
    def _are_groups(cls, groups: tuple[str, ...]) -> tuple[str, ...]:
        if not set(groups) <= set(get_args(Group)):
            raise ValueError(f"the groups are {', '.join(get_args(Group))}")
        return groups

    def find_chromium(self) -> Path | None:
        found = next(filter(None, map(shutil.which, [self.chromium] if self.chromium else _PROGRAMS)), None)
        return Path(found).resolve() if found else None
