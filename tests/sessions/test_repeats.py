from tests.sandboxes.support import GATE


def test_an_accepted_request_that_comes_again_is_not_refused_for_a_key_that_is_gone(make_stack, make_repository):
    stack = make_stack()
    stack.cli("key", "set", "anthropic", input="made-up-key", check=True)
    body = {"target": str(make_repository({".offshift/setup.sh": GATE})), "prompt": "Mend it", "agent": "claude"}

    def start(key):
        return stack.api.post("/api/v1/sessions", json=body, headers={"Idempotency-Key": key}).json()

    session = start("one")["session"]
    stack.cli("key", "remove", "anthropic", check=True)
    assert (start("one").get("session"), start("two")["code"]) == (session, "missing_key")
