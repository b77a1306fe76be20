"""offshift's speed and size, through its public interfaces, with real sandboxes. `make bench` runs them all."""
