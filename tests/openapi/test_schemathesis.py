"""Made-up requests to every operation of the OpenAPI description. FUZZ_EXAMPLES and FUZZ_SEED make a longer run."""

import os
from contextlib import suppress
from random import Random

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from tests.harness import Receiver
from tests.openapi.world import World
from tests.projects.team import done

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
SEED = int(os.environ.get("FUZZ_SEED", 1))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
# What is made comes before what reads it, and what is removed comes last, parts before wholes.
METHODS = ["post", "get", "patch", "put", "delete"]
ENDLESS = ("text/event-stream", "multipart/x-mixed-replace")


def order(operation):
    method = operation.method.lower()
    return METHODS.index(method), -len(operation.path) if method == "delete" else 0


def cases(operation, mode):
    made = []

    @seed(SEED)
    @settings(
        max_examples=EXAMPLES, phases=[Phase.generate], database=None, deadline=None, suppress_health_check=HealthCheck
    )
    @given(operation.as_strategy(generation_mode=mode))
    def make(case):
        made.append(case)

    with suppress(Unsatisfiable):
        make()
    return made


def all_cases(operation):
    takes_input = operation.body or any(operation.iter_parameters())
    modes = [GenerationMode.POSITIVE, GenerationMode.NEGATIVE] if takes_input else [GenerationMode.POSITIVE]
    return [case for mode in modes for case in cases(operation, mode)]


def fault_in(case, response):
    try:
        case.validate_response(response, checks=CHECKS)
    except FailureGroup as group:
        said = f"{response.url} {str(case.body)[:300]} -> {response.status_code} {response.text[:300]}"
        return f"{said} {str(group.exceptions[0])[:500]}"
    return None


def send(world, http, case):
    case.path_parameters = world.name_real_things(case.path, world.tame(case.path_parameters or {}))
    case.query, case.body = world.tame(case.query), world.tame(case.body)
    request = case.as_transport_kwargs(base_url=world.stack.url, headers=world.caller.headers)
    with http.request(**request, stream=True, allow_redirects=False, timeout=60) as response:
        if response.headers.get("content-type", "").startswith(ENDLESS):
            response.close()
            response._content = b""
        if response.content and response.ok and response.headers.get("content-type") == "application/json":
            world.learn(response.json())
    return response


@pytest.mark.timeout(60 * EXAMPLES)
def test_no_answer_is_a_server_error_or_differs_from_the_description(make_stack, make_repository, model, receiver):
    # Whatever would leave the machine in spite of `World.tame` meets this proxy, which passes nothing on.
    with Receiver() as proxy, requests.Session() as http:
        http.trust_env = False
        stack = make_stack(**model.settings, proxy=proxy.url, max_sandboxes=2)
        world = World(stack, make_repository(), receiver, Random(SEED))
        description = done(stack.api.get("/openapi.json")).json()
        operations = [each.ok() for each in schemathesis.openapi.from_dict(description).get_all_operations()]
        assert len(operations) == sum(map(len, description["paths"].values()))
        faults, succeeded = {}, set()
        made = {operation.label: all_cases(operation) for operation in operations}

        def try_out(chosen):
            for operation in sorted(chosen, key=order):
                for case in made[operation.label]:
                    response = send(world, http, case)
                    succeeded.update([operation.label] if response.ok else [])
                    if fault := fault_in(case, response):
                        faults.setdefault(operation.label, fault)

        removing = [each for each in operations if each.method.lower() == "delete"]
        others = [each for each in operations if each.method.lower() != "delete"]
        try_out(others)
        # Those that were only refused may have lacked something that is there by now.
        world.allow_work()
        try_out(each for each in others if each.label not in succeeded)
        try_out(removing)
        assert not faults, "\n".join(f"{label}: {fault}" for label, fault in faults.items())
        never = sorted({operation.label for operation in operations} - succeeded)
        print("Only ever refused:", *never, sep="\n")
        assert len(never) < len(operations) / 2, f"too many were only refused: {never}"
        done(world.caller.call("GET", "/me"))
