"""`janitor explain`: why one job's spool is so large, and whether the job makes progress."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from janitor.commands.shared.flags import JobType, report_options

if TYPE_CHECKING:
    from janitor.core import JobSelector


@click.command()
@click.argument("job", type=JobType())
@report_options
def explain(job: "JobSelector", config: Path | None, as_json: bool) -> int:
    """Show one job's largest files, and why janitor keeps or removes its files.

    It also shows when the job's checkpoints arrived, and each time that the job ran. JOB is a job
    id, such as 114.0.
    """
    from janitor.commands.explain import result, text
    from janitor.commands.shared import working
    from janitor.commands.shared.lines.shell import Shell
    from janitor.commands.shared.output.result import show

    settings, job_id = working.load(config), working.one_job(job)
    with working.with_schedd(settings) as (schedd, control):
        shell = Shell.of(settings, config, schedd)
        found = schedd.or_its_log(
            lambda queue: result.find(settings, queue, control, job_id, shell)
        )
    return show(found, text.write, as_json)
