"""`janitor check`: tests whether janitor can work on this host. It changes nothing."""

from pathlib import Path

import click

from janitor.commands.shared.flags import report_options


@click.command()
@click.option(
    "--config-only",
    is_flag=True,
    help="Check only janitor's configuration file. This works without HTCondor. The exit code is 0 "
    "if the file is valid, and 2 if it is not.",
)
@report_options
def check(config_only: bool, config: Path | None, as_json: bool) -> int:
    """Check that janitor and HTCondor are set up correctly.

    It checks the configuration, the schedd, the spool, condor_preen, the limits and the service,
    and says how to fix each problem. It changes nothing.
    """
    from janitor.commands.check import host, result
    from janitor.commands.shared import working
    from janitor.commands.shared.output.result import show
    from janitor.config import locate

    path = locate(config)
    with working.controlled() as control:
        findings = host.check_config_only(path) if config_only else host.check(path, control)
    return show(result.Checked.of(findings), result.write, as_json)
