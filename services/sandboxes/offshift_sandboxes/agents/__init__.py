"""The coding agents that offshift can drive."""
