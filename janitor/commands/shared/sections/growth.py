"""Says how fast a volume fills, when it will be full, and who causes that."""

from janitor.commands.shared.output.terminal import Page
from janitor.core import Kind
from janitor.core.text import first_few
from janitor.core.units import DAY, HOUR, MINUTE, human_duration, human_size
from janitor.inventory.history.outlook import OUTSIDE, WEEK, Forecast, Grower
from janitor.inventory.rows import Sort

FEW_CAUSES = 3
_WORTH_SAYING = 10**6
_NO_JOB: dict[str, str] = {
    OUTSIDE: "files outside the spool, on the same volume",
    Kind.QUARANTINE: "janitor's quarantine",
    Kind.HISTORY: "HTCondor's history files",
    Kind.QUEUE_LOG: "the job queue log",
}


def speed(per_second: float, forecast: Forecast) -> str:
    """All rates on one volume have the same unit of time, so that they can be compared."""
    seconds, unit = DAY, "a day"
    if forecast.is_full_within(2 * HOUR):
        seconds, unit = MINUTE, "a minute"
    elif forecast.is_full_within(2 * DAY):
        seconds, unit = HOUR, "an hour"
    if forecast.sort is Sort.FILES:
        return f"{per_second * seconds:,.0f} inodes {unit}"
    return f"{human_size(per_second * seconds)} {unit}"


def name(cause: Grower, forecast: Forecast) -> str:
    if cause.kind:
        return _NO_JOB.get(cause.kind) or f"{cause.path or 'a file'}, which belongs to no job"
    clusters = [str(each.cluster) for each in forecast.clusters_of(cause.owner)]
    if not clusters:
        return f"the jobs of {cause.owner}"
    which = f"cluster{'s' if len(clusters) > 1 else ''} {first_few(clusters, 3)}"
    return f"the jobs of {cause.owner} in {which}"


def write(page: Page, forecast: Forecast) -> None:
    rate, period = forecast.per_second, human_duration(forecast.seconds)
    if forecast.full_at is None:
        if abs(change := rate * forecast.seconds) < _WORTH_SAYING:
            page.line(f"  It has not grown in the last {period}.")
        else:
            verb = "grown" if change > 0 else "shrunk"
            page.line(f"  It has {verb} by {human_size(abs(change))} in the last {period}.")
        return
    if not forecast.is_full_within(WEEK):
        page.line(f"  It grows by {speed(rate, forecast)}. There is room for more than a week.")
        return
    text = f"  It grew by {speed(rate, forecast)} until it was full."
    if left := forecast.full_at - forecast.time:
        text = f"  It grows by {speed(rate, forecast)}, and will be full in {human_duration(left)}."
    page.line((text, "bold red" if forecast.is_full_within(DAY) else "yellow"))
    _causes(page, forecast)


def _causes(page: Page, forecast: Forecast) -> None:
    causes = forecast.causes[:FEW_CAUSES]
    for cause in causes:
        page.line(f"  - {speed(cause.per_second, forecast)}: {name(cause, forecast)}")
    if (forecast.owners or forecast.no_job) and sum(cause.share for cause in causes) < 0.5:
        minutes = max(1, round(forecast.seconds / MINUTE))
        page.line(
            f"  - Many owners add a little each: `janitor usage --since {minutes}m --by owner`"
        )
