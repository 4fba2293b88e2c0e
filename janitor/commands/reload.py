"""`janitor reload`: what `systemctl reload janitor` runs."""

import click

from janitor.commands.shared.flags import config_option


@click.command()
@click.argument("pid", type=click.IntRange(min=2))
@config_option
def reload(pid: int, **_: object) -> None:
    """Make the service read its configuration again.

    This fails if the service rejects the new configuration. You do not need to run it yourself:
    use `systemctl reload janitor`, which runs it.
    """
    from janitor.service import reloading

    reloading.ask(pid)
