from tests.projects.rules import PROJECT, Rule

ALL = f"{PROJECT}/explorations"
ONE = f"{ALL}/{{exploration}}"
SCENARIO = {"key": "home", "steps": [{"do": "expect_url", "value": "/"}]}

NAMES = {"exploration": "none", "candidate": 1}
RULES = {
    ("GET", ALL): Rule("viewer", 200),
    ("POST", ALL): Rule("developer", 422, {"agent": "shell"}),
    ("GET", ONE): Rule("viewer", 404),
    ("POST", f"{ONE}/stop"): Rule("developer", 404),
    ("POST", f"{ONE}/review"): Rule("developer", 404, {"candidates": [1], "verdict": "accepted"}),
    ("PUT", f"{ONE}/candidates/{{candidate}}"): Rule("developer", 404, SCENARIO),
}
