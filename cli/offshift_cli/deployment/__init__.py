"""What `offshift provision` makes: each service's keys, database role and bus rights."""
