from tests.projects.rules import PROJECT, Rule

NAMES = {"scenario": "home", "run": "none"}
YAML = "scenarios: [{key: home, steps: [{do: expect_text, value: Home}]}]"
RULES = {
    ("POST", f"{PROJECT}/runs"): Rule("developer", 409),
    ("POST", f"{PROJECT}/scenario-file"): Rule("developer", 200, {"yaml": YAML}),
    ("GET", f"{PROJECT}/scenario-file"): Rule("viewer", 200),
    ("GET", f"{PROJECT}/scenarios"): Rule("viewer", 200),
    ("DELETE", f"{PROJECT}/scenarios/{{scenario}}"): Rule("maintainer", 204),
    ("GET", f"{PROJECT}/runs"): Rule("viewer", 200),
    ("GET", f"{PROJECT}/runs/{{run}}"): Rule("viewer", 404),
    ("POST", f"{PROJECT}/runs/{{run}}/stop"): Rule("developer", 404),
    ("POST", f"{PROJECT}/runs/{{run}}/fix"): Rule("developer", 404),
}
