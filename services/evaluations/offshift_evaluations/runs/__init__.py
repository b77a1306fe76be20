"""Runs of scenarios, and verifying a fix."""
