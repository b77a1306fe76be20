"""Explorations, scenario runs, and verifying a fix."""
