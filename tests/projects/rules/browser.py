from tests.projects.rules import PROJECT, SESSION, Rule

BROWSER, ACCOUNT = f"{SESSION}/browser", f"{PROJECT}/account"
NAMES = {"recording": "absent", "artifact": "absent"}
RULES = {
    ("GET", BROWSER): Rule("viewer", 200),
    ("GET", f"{BROWSER}/frame"): Rule("viewer", 409),
    ("PUT", f"{BROWSER}/driver"): Rule("maintainer", 409),
    ("DELETE", f"{BROWSER}/driver"): Rule("maintainer", 409),
    ("POST", f"{BROWSER}/gestures"): Rule("maintainer", 409, {"gestures": []}),
    ("POST", f"{BROWSER}/saved-sign-in"): Rule("maintainer", 409),
    ("PUT", BROWSER): Rule("developer", 200),
    ("POST", f"{BROWSER}/sign-in"): Rule("developer", 200),
    ("DELETE", BROWSER): Rule("developer", 200),
    ("GET", f"{SESSION}/recordings"): Rule("viewer", 200),
    # tests/browser tries these three with recordings that exist.
    ("GET", "/recordings/{recording}"): Rule("outsider", 404),
    ("DELETE", "/recordings/{recording}"): Rule("outsider", 404),
    ("GET", "/artifacts/{artifact}"): Rule("outsider", 404),
    ("GET", ACCOUNT): Rule("viewer", 200),
    ("PUT", ACCOUNT): Rule("maintainer", 200, {"login": "someone", "password": "made-up-password"}),
    ("PUT", f"{ACCOUNT}/state"): Rule("maintainer", 200, {"cookies": []}),
    ("DELETE", ACCOUNT): Rule("maintainer", 200),
}
