"""Kept only for release 1.0.0. The code is in `janitor.condor.worker.schedd`."""

from janitor.condor.worker.schedd import query, refusal

__all__ = ["query", "refusal"]
