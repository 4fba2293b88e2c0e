"""Printing a result, as JSON or as text."""
