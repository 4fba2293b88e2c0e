"""Kept only for release 1.0.0. The code is in `janitor.condor.worker.eventlog`."""

from janitor.condor.worker.eventlog import MAX_BYTES, runs  # type: ignore[deprecated]

__all__ = ["MAX_BYTES", "runs"]
