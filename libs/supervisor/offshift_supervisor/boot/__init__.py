"""What a boot runs: `plan` reads a commit and names the steps, and `steps` runs each in the sandbox."""
