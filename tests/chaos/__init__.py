"""Prompts on a real stack while its processes are killed and frozen. `make chaos` runs the long form."""
