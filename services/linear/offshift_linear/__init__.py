"""The Linear agent."""
