"""What `offshift doctor` says of the browser."""

import shutil

from offshift_browser.running.jail import jail
from offshift_browser.settings import BrowserSettings


def describe_browser() -> str:
    try:
        program = BrowserSettings().find_chromium()
    except ValueError:
        return "not checked, since a setting is wrong"
    if not program:
        return "no Chromium, so agents get no browser; run `offshift install browser`, or set OFFSHIFT_CHROMIUM"
    notes = [f"{program}, {'inside' if jail() else 'without'} bubblewrap"]
    return "; ".join(notes if shutil.which("ffmpeg") else [*notes, "for videos, run `offshift install browser`"])
