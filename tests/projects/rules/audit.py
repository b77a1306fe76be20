from tests.projects.rules import SESSION, Rule

NAMES = {"position": 1}
RULES = {
    ("GET", "/audit/export"): Rule("admin", 200),
    ("POST", "/audit/erase"): Rule("admin", 200, {"days": 1000}),
    ("GET", f"{SESSION}/export"): Rule("viewer", 200),
    ("GET", f"{SESSION}/timeline"): Rule("viewer", 200),
    ("GET", f"{SESSION}/at/{{position}}"): Rule("viewer", 200),
    # Past the log's end, since the other routes need the session whole.
    ("POST", f"{SESSION}/erase"): Rule("admin", 404, {"positions": [10**9]}),
}
