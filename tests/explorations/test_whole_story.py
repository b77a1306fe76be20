"""What `make demo-evaluate` shows: boot, sign in, explore, accept, evaluate, fix, verify and publish."""

import json

from offshift_cli.demo import evaluate, sample, shop
from offshift_cli.demo.console import Console
from offshift_contracts.ids import new_id
from tests.browser.processes import chromiums
from tests.projects.team import done
from tests.projects.test_no_secret_leaks import database_dump


def test_the_shops_bug_is_found_and_fixed_and_the_verified_fix_is_published(stack, model, tmp_path, capfd):
    def get(path):
        return done(stack.api.get(f"/api/v1{path}")).json()

    project, others = f"shop-{new_id()}", chromiums(stack)
    shop.create(tmp_path)
    try:
        evaluate.play(Console(stack.environment), model, tmp_path, project)
        assert not chromiums(stack) - others
    finally:
        stack.cli("project", "stop", project)

    [summary] = get(f"/projects/{project}/explorations")["explorations"]
    explored = get(f"/projects/{project}/explorations/{summary['exploration']}")
    assert [(each["scenario"]["key"], each["confirmed"], each["verdict"]) for each in explored["candidates"]] == [
        ("products", True, "accepted"),
        ("cart-total", False, "accepted"),
    ]
    seen = [record["data"]["text"] for record in stack.events(explored["session"], "tool_result")]
    assert any(shop.WRONG_TOTAL in text for text in seen)

    runs = f"/projects/{project}/runs"
    verified, failed = (get(f"{runs}/{run['run']}") for run in get(runs)["runs"])
    assert [case["result"]["failed_step"] for case in failed["cases"]] == [None, 4]
    assert {case["key"]: case["change"] for case in verified["cases"]} == {
        "products": "still_passing",
        "cart-total": "fixed",
    }

    branch = sample.published_branch(tmp_path)
    assert sample.git(tmp_path, "diff", "--name-only", "main", branch) == shop.FAULTY_FILE
    assert shop.MEND in sample.git(tmp_path, "show", f"{branch}:{shop.FAULTY_FILE}")

    told = json.dumps([request.body for request in model.requests])
    stored = database_dump(stack).decode(errors="replace")
    assert not any(shop.PASSWORD in text for text in (told, stored, capfd.readouterr().out, *stack.logs().values()))
