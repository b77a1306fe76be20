"""A run as a JUnit report, which CI systems show."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from offshift_cli.client.api import Json

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def label_of(case: Json) -> str:
    model = case["model"]
    return f"{case['key']} ({' '.join(filter(None, (model['agent'], model['model'])))})" if model else str(case["key"])


def details_of(case: Json, api_url: str) -> list[str]:
    result = case["result"]
    facts = {
        "Step": case["step"] and f"{result['failed_step']}, {case['step']}",
        "Reason": result["reason"],
        "Screenshot": result["screenshot"] and f"{api_url}/artifacts/{result['screenshot']}",
        "Recording": result["recording"] and f"{api_url}/recordings/{result['recording']}",
        "Agent": result["session"] and f"offshift watch {result['session']}",
    }
    return [f"{name}: {fact}" for name, fact in facts.items() if fact]


def junit_report(run: Json, api_url: str) -> bytes:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=run["project"], timestamp=run["requested_at"][:19])
    for case in run["cases"]:
        result, kind = case["result"], f"{run['project']}.{case['group']}"
        test = SubElement(suite, "testcase", classname=kind, name=label_of(case))
        test.set("time", f"{result['seconds'] if result else 0:.3f}")
        if case["model_judged"]:
            SubElement(SubElement(test, "properties"), "property", name="model-judged", value="true")
        if not result:
            # A CI system would let `skipped` pass.
            SubElement(test, "error", type=run["error_code"] or "not_run", message=run["reason"])
        elif not result["passed"]:
            tag = "error" if result["cause"] == "run_error" else "failure"
            failure = SubElement(test, tag, type=result["cause"], message=result["reason"])
            failure.text = "\n".join(details_of(case, api_url))
    counts = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        element.set("time", f"{sum(case['result']['seconds'] for case in run['cases'] if case['result']):.3f}")
    indent(root)
    text = _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()
