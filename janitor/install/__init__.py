"""Runs the installer straight from a wheel."""
