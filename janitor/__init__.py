"""Removes superseded checkpoints from an HTCondor spool."""

__version__ = "1.1.0"
