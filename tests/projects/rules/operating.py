from tests.projects.rules import SESSION, Rule

NAMES = {"number": "999999999"}
RULES = {
    ("GET", f"{SESSION}/why"): Rule("viewer", 200),
    ("GET", "/parked"): Rule("admin", 200),
    ("POST", "/parked/{number}/send"): Rule("admin", 404),
    ("DELETE", "/parked/{number}"): Rule("admin", 404),
}
