"""Commands, and their output for people and for programs."""
