"""Projects, people and their rights, secrets and keys, and quotas."""
