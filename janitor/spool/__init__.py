"""Reading a spool.

A "root" is SPOOL, or another directory in which ALTERNATE_JOB_SPOOL puts jobs. Below a root, files
are opened relative to an open directory, and no symbolic link is followed.
"""
