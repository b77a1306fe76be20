"""`offshift why`, through the API."""

from tests.harness import wait_until


def findings(stack, session):
    return stack.api.get(f"/api/v1/sessions/{session}/why").raise_for_status().json()["findings"]


def finding(stack, session, code):
    """Waits until there is one with this code."""
    return wait_until(lambda: next((each for each in findings(stack, session) if each["code"] == code), None))


def codes(stack, session):
    return [each["code"] for each in findings(stack, session)]
