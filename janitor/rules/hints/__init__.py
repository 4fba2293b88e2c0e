"""Hints: how the owner of a job could have its piled-up checkpoints removed."""
