"""Shows who fills an HTCondor spool, frees what is safe, and keeps it from filling."""

__version__ = "1.3.0"
