"""The local stack: private servers and all services, under one launcher."""

SERVICES = ("sessions", "sandboxes", "publisher", "projects", "gateway")
