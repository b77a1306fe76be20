"""`offshift audit`: exports and erasures through the API, and checks of an export that need no server."""
