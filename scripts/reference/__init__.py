"""The parts of the manual that are generated from the code."""
