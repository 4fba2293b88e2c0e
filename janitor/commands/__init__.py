"""The command line: its commands and flags, and their output as text or JSON."""
