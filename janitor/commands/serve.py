"""`janitor serve`: runs the service."""

from pathlib import Path

import click

from janitor.commands.shared.flags import config_option


@click.command()
@config_option
def serve(config: Path | None) -> None:
    """Run janitor as a service.

    The service sweeps the spool when it starts, and then at a regular interval. It removes files
    only if the configuration has mode = "commit".

    SIGHUP reloads the configuration, SIGUSR1 starts a sweep now, and SIGTERM stops the service.
    """
    from janitor.core import logs
    from janitor.service.daemon import Daemon

    logs.configure(verbose=True)
    Daemon(config).run()
