"""Kept only for release 1.0.0. The code is in `janitor.condor.worker.settings`."""

from janitor.condor.worker.settings import bindings, setting, site

__all__ = ["bindings", "setting", "site"]
