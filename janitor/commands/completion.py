"""`janitor completion`: prints the script that completes commands in a shell."""

import click

from janitor.commands.shared.flags import config_option


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@config_option
def completion(shell: str, **_: object) -> None:
    """Print the completion script for a shell."""
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    main = click.get_current_context().find_root().command
    click.echo(completer(main, {}, "janitor", "_JANITOR_COMPLETE").source())
