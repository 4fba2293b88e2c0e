"""`janitor manual`: prints the man page."""

import click

from janitor.commands.shared.flags import config_option


@click.command()
@config_option
def manual(**_: object) -> None:
    """Print the man page, in roff format."""
    from janitor.commands.manual.page import man_page

    click.echo(man_page(click.get_current_context().find_root().command), nl=False)
