"""The command that prints HTCondor configuration for this installation."""

import click


@click.group()
def fragment() -> None:
    """Print HTCondor configuration for this installation."""
