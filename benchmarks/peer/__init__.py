"""OpenHands, run beside offshift on the same work."""
