"""The only code that moves or unlinks a user's file.

`store` reads. Everything that writes needs a `session.Session`, which holds the lock.
"""
