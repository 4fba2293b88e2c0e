"""Runs janitor's installer directly from a wheel file, which need not be installed first."""
