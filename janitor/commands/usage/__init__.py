"""`janitor usage`: shows who and what fills the spool."""
