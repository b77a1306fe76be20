"""People, their rights and the key store."""
