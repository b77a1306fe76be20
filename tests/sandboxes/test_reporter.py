from offshift_contracts.reports import SandboxReady
from offshift_contracts.transcript import Output
from offshift_sandboxes.record import Record
from offshift_sandboxes.reporter import Reporter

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
