"""Publishing to a repository on GitHub: a branch, and its draft pull request."""
