from tests.projects.rules import Rule

NAMES = {"host": "nowhere"}
RULES = {
    ("GET", "/hosts"): Rule("admin", 200),
    ("POST", "/hosts/{host}/drain"): Rule("admin", 404),
    ("POST", "/hosts/{host}/resume"): Rule("admin", 404),
}
