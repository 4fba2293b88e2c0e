"""Kept only for release 1.0.0. The code is in `janitor.condor.worker.adsfile`."""

from janitor.condor.worker.adsfile import MAX_BYTES, read

__all__ = ["MAX_BYTES", "read"]
