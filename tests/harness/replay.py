"""The check that a stack's export verifies, and that replaying it offline gives what the stack says."""

import json
from tempfile import NamedTemporaryFile


def replay_differences(stack):
    """Yields what is wrong, in words. A session that has moved on since the export is compared as it was then."""
    with NamedTemporaryFile() as file:
        file.write(stack.cli("audit", "export", input=b"", check=True).stdout)
        file.flush()
        verified, replayed = (stack.cli("audit", action, file.name) for action in ("verify", "replay"))
    for done in (verified, replayed):
        if done.returncode:
            yield f"audit {done.args[-2]} failed: {done.stdout[-2000:]}{done.stderr}"
    views = {view["session"]: view for view in map(json.loads, replayed.stdout.splitlines())}
    page = {"limit": 1000}
    while listed := stack.api.get("/api/v1/sessions", params=page).raise_for_status().json()["sessions"]:
        page["after"] = listed[-1]["session"]
        for session in (entry["session"] for entry in listed):
            if (view := views.pop(session, None)) is None:
                yield f"{session} is not in the export"
                continue
            if (live := stack.show(session))["position"] > view["position"]:
                live = stack.api.get(f"/api/v1/sessions/{session}/at/{view['position']}").raise_for_status().json()
            if differing := {name: (view.get(name), value) for name, value in live.items() if view.get(name) != value}:
                yield f"{session} replays differently (replayed, live): {differing}"
    yield from (f"{session} is in the export, and is not listed" for session in views)
