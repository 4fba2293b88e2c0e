"""Kept only for release 1.0.0. The code is in `janitor.condor.worker.constraint`."""

from janitor.condor.worker.constraint import MAX_RANGES, Span, covering

__all__ = ["MAX_RANGES", "Span", "covering"]
