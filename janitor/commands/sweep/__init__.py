"""`janitor` with no command: one dry run or commit."""
