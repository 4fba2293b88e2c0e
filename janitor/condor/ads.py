"""Kept only for release 1.0.0. The code is in `janitor.condor.worker.ads`."""

from janitor.condor.worker.ads import FILE_ATTRIBUTES, STATE_ATTRIBUTES, Reader

__all__ = ["FILE_ATTRIBUTES", "STATE_ATTRIBUTES", "Reader"]
