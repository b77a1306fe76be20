from tests.projects.rules import Rule

RULES = {("POST", "/sign-in-links"): Rule("outsider", 201)}
