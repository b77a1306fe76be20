"""Making a workspace ready, and keeping what a boot made for the next one."""
