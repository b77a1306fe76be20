"""What a project's app must do."""
