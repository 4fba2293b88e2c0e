"""Removes superseded checkpoints from an HTCondor spool."""

__version__ = "1.0.0"
