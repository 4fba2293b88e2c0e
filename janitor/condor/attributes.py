"""Kept only for release 1.0.0. The code is in `janitor.condor.worker.attributes`."""

from janitor.condor.worker.attributes import MAX_COST, WORD, Attributes, T

__all__ = ["MAX_COST", "WORD", "Attributes", "T"]
