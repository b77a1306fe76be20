"""The `offshift` command."""
