import pytest

from offshift_contracts.limits import EVENT_TEXT_CHARACTERS
from offshift_contracts.reports import SandboxReady
from offshift_contracts.transcript import Output, Text, ToolResult
from offshift_sandboxes.pacing import CONSIDERATE_BYTES, Pacing
from offshift_sandboxes.record import Record
from offshift_sandboxes.reporter import BATCH_BYTES, Reporter

SECRET = "hunter2-and-much-more"


def reported(chunks, limit):
    reporter = Reporter("box", Record(masks=[SECRET]), limit)
    for stream, text in chunks:
        reporter.transcribe(Output(stream=stream, text=text))
    reporter.report(SandboxReady(sandbox="box"))
    return "".join(report.data.get("text", "") for report in reporter.batch())


def test_a_secret_is_masked_although_the_other_stream_prints_in_its_middle():
    chunks = [("stdout", f"a {SECRET[:9]}"), ("stderr", "! "), ("stdout", f"{SECRET[9:]} b")]
    assert reported(chunks, limit=1000) == "a ! [redacted] b"


def test_a_secret_that_the_output_limit_cuts_in_two_leaves_no_half():
    assert reported([("stdout", f"a {SECRET[:-1]}"), ("stdout", SECRET[-1])], limit=1) == "a "


@pytest.mark.parametrize("kept", [0, 5, len(SECRET) - 1, len(SECRET)])
@pytest.mark.parametrize("message", [ToolResult(call="1", text=""), Text(text="")], ids=["result", "text"])
def test_a_long_message_is_cut_and_leaves_no_part_of_a_secret(message, kept):
    reporter, before = Reporter("box", Record(masks=[SECRET]), 10**9), EVENT_TEXT_CHARACTERS - kept
    reporter.transcribe(message.but(text=f"{'.' * before}{SECRET}{'.' * 100}"))
    masked, cut = "[redacted]" * (kept == len(SECRET)), len(SECRET) + 100 - kept
    assert (
        "".join(report.data["text"] for report in reporter.batch(10**9))
        == f"{'.' * before}{masked}\n[cut: {cut} more characters]"
    )


def test_a_flood_comes_in_small_batches_only_while_a_neighbour_is_quietly_at_work():
    pacing = Pacing()

    def flood():
        return pacing.batch_bytes("flood", is_working=True, backlog=BATCH_BYTES)

    sizes = []
    for is_working, backlog in ((False, 0), (True, 0), (True, BATCH_BYTES)):
        pacing.batch_bytes("other", is_working=is_working, backlog=backlog)
        sizes.append(flood())
    assert sizes == [BATCH_BYTES, CONSIDERATE_BYTES, BATCH_BYTES]
