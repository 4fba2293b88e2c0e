"""`janitor quarantine`: lists, restores and purges the entries."""
