"""Backups: their file, and how one is made and restored."""
