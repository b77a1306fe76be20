"""What runs inside a sandbox. Standard library only, so that it starts fast and anywhere."""
