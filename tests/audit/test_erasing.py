from datetime import UTC, datetime

from offshift_chassis import chain
from offshift_contracts import events, reports, transcript
from offshift_contracts.envelope import Record
from offshift_contracts.message import MESSAGES, Stamp
from offshift_contracts.values import Answer, Changes, Failure, NoteRow, Picture, Question
from offshift_sessions import erasing

WORD, NOW = "hunter2", datetime.now(UTC)


def records_of(*happened):
    lines, _ = chain.link("/sessions", "s", 0, chain.GENESIS, Stamp(NOW, "test", "test"), happened)
    return [Record.model_validate_json(line) for line in lines]


def test_every_kind_of_transcript_has_a_blank():
    kinds = {name for name, kind in MESSAGES.items() if issubclass(kind, transcript.TranscriptEvent)}
    assert set(erasing.plan([], 1, None, "")[0].blanks) == kinds


def test_what_remains_has_no_words_and_is_still_its_kind_of_event():
    failure, question = Failure(code="c", message=WORD), Question(name="q", kind="choice", text=WORD, choices=(WORD,))
    row = NoteRow(label=WORD, result=WORD, before=Picture(media_type="image/png", data=WORD))
    happened = [
        events.InputRequested(prompt="p", pause=1, questions=(question,), expires_at=NOW),
        events.InputAnswered(request="r", pause=1, answers=(Answer(name="q", value=WORD),)),
        events.NoteAttached(note="n", title=WORD, text=WORD, rows=(row,)),
        events.PromptSettled(prompt="p", outcome="failed", failure=failure, changes=Changes(diffstat=WORD), caller="c"),
        reports.BootPlanned(sandbox="s", source="s", steps=(WORD,), prebuilt=False, files={"before": WORD}),
        reports.ModelFailed(sandbox="s", message=WORD),
    ]
    [erasure] = erasing.plan(records_of(*happened), len(happened), None, "")
    for position, event in enumerate(happened, 1):
        assert WORD not in type(event).model_validate_json(erasure.remains[position]).model_dump_json()


def test_an_answer_takes_its_repeat_along_and_nothing_else():
    records = records_of(
        reports.TurnEnded(sandbox="s", turn=1, answer=WORD),
        reports.ModelFailed(sandbox="s", message="other"),
        events.PromptSettled(prompt="p", outcome="completed", answer=WORD, caller="c"),
    )
    assert [list(erasure.remains) for erasure in erasing.plan(records, 3, [1], "")] == [[1], [3]]
