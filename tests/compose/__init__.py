"""compose.yaml on a private Docker engine. `make test-compose` runs it."""
