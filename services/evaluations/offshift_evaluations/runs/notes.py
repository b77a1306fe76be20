"""What a fix's session, and its pull request, are told of the verification."""

import base64
from collections import Counter
from typing import get_args

from offshift_chassis.bus import Bus
from offshift_chassis.errands import ask_if_possible
from offshift_contracts.browser import ReadArtifact
from offshift_contracts.commands import AttachNote
from offshift_contracts.evaluations import CaseView, Change, Result
from offshift_contracts.limits import PICTURE_CHARACTERS
from offshift_contracts.people import ADMIN
from offshift_contracts.values import NoteRow, Picture
from offshift_evaluations.runs.describe import case_views
from offshift_evaluations.runs.state import Run

# The changes that matter most come first.
CHANGES = get_args(Change)
MOST_ROWS, PICTURED_ROWS, WORDS = 1000, 10, 1000


async def not_verified(bus: Bus, person: str, session: str, note: str, reason: str, link: str | None = None) -> None:
    title = "The fix was not verified"
    await ask_if_possible(
        bus, AttachNote(person=person, session=session, note=note, title=title, text=reason[:10_000], link=link)
    )


async def tell_fix(bus: Bus, state: Run, base: Run) -> None:
    asked = state.asked
    assert asked.verifies
    link = f"/projects/{asked.project}/runs/{asked.run}"
    if state.failure:
        reason = f"The verification could not {'finish' if state.session else 'start'}: {state.failure.message}"
        return await not_verified(bus, asked.person, asked.verifies.fix, asked.run, reason, link)
    labelled = zip(case_views(state, base), state.cases, strict=True)
    cases = sorted(labelled, key=lambda each: (CHANGES.index(each[0].change), _has_passed(each[0])))
    rows = []
    for number, (view, case) in enumerate(cases[:MOST_ROWS]):
        is_pictured = number < PICTURED_ROWS and (view.change == "fixed" or not _has_passed(view))
        before, after = [await _picture(bus, each) if is_pictured else None for each in (view.before, view.result)]
        rows.append(NoteRow(label=case.label[:WORDS], result=_in_words(view)[:WORDS], before=before, after=after))
    counts = Counter(str(view.change).replace("_", " ") for view, _ in cases)
    failed = len(state.failures)
    note = AttachNote(
        person=asked.person,
        session=asked.verifies.fix,
        note=asked.run,
        title=f"With this change, {failed} of {len(cases)} scenarios fail" if failed else "The fix is verified",
        text=f"The app was booted with this change, and all scenarios ran again: "
        f"{', '.join(f'{count} {change}' for change, count in counts.items())}.",
        rows=tuple(rows),
        link=link,
    )
    await ask_if_possible(bus, note)
    return None


def _has_passed(view: CaseView) -> bool:
    return bool(view.result and view.result.passed)


def _in_words(view: CaseView) -> str:
    assert view.change and view.result
    words = view.change.replace("_", " ")
    if view.change == "new":
        words += ", and passes" if view.result.passed else ", and fails"
    if view.model_judged:
        words += " (model-judged)"
    return words if view.result.passed else f"{words}: {' '.join(view.result.reason.split())}"


async def _picture(bus: Bus, result: Result | None) -> Picture | None:
    """None if it is gone, or too large for a note."""
    if not (result and result.screenshot):
        return None
    if not (piece := await ask_if_possible(bus, ReadArtifact(person=ADMIN, artifact=result.screenshot))):
        return None
    is_whole = len(base64.b64decode(piece.data)) == piece.size and len(piece.data) <= PICTURE_CHARACTERS
    return Picture(media_type=piece.media_type, data=piece.data) if is_whole else None
