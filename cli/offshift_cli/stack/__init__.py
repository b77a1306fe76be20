"""The local stack: private servers and all services, under one launcher."""

SERVICES = ("sessions", "sandboxes", "publisher", "projects", "browser", "evaluations", "gateway")
# Each bot, and the setting that makes `up` run it.
BOTS = {"slack": "slack_bot_token", "linear": "linear_webhook_secret", "github": "github_webhook_secret"}
