"""`janitor reserve`: frees the space that janitor has set aside."""

from pathlib import Path

import click

from janitor.commands.shared.flags import report_options


@click.group()
def reserve() -> None:
    """Free the space that janitor has set aside for a full volume.

    If reserve.size is set, the service keeps a file of that size. When the volume is full, deleting
    that file gives the schedd room to start.
    """


@reserve.command()
@report_options
def release(config: Path | None, as_json: bool) -> int:
    """Delete the reserve files, so that the schedd has room to start.

    This works on a full volume, and while the schedd and the service are down. The service creates
    the files again when the schedd is back and there is plenty of free space.
    """
    from janitor.commands.reserve import result
    from janitor.commands.shared import working
    from janitor.commands.shared.lines.shell import Shell
    from janitor.commands.shared.output.result import show
    from janitor.commands.shared.output.terminal import complain
    from janitor.core.errors import ExitCode
    from janitor.limits import reserve as reserves

    settings = working.load(config)
    with working.with_schedd(settings) as (queue, _):
        site = queue.site()
        working.refuse_on_standby(queue)
        done = reserves.release(settings, site)
        start = Shell.of(settings, config, queue).start_schedd()
    for error in done.errors:
        complain(error)
    if done.errors and not done.freed:
        return ExitCode.FAILED
    return show(result.Release.of(done, start), result.write, as_json)
