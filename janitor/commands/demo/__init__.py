"""`janitor demo`: runs the real dry run, commit and restore on two sample spools."""

from pathlib import Path

import click

from janitor.commands.shared.flags import report_options


@click.command()
@report_options
def demo(config: Path | None, as_json: bool) -> int:
    """Try janitor on sample files, without HTCondor or root."""
    from janitor.commands.demo import result, text
    from janitor.commands.shared import working
    from janitor.commands.shared.output.result import show

    if config:
        # The file is validated but not used, because the demo shows the defaults.
        working.load(config)
    with working.controlled() as control:
        done = result.run(control)
    return show(done, text.write, as_json)
