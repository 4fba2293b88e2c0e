"""Runs the checks, in the order of the report."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from janitor import config as configuration
from janitor import sweep
from janitor.commands.check import (
    ceiling,
    excess,
    limits,
    metrics,
    queue_log,
    reserve,
    schedds,
    services,
    versions,
    volumes,
)
from janitor.commands.check.finding import Finding, failed, warning
from janitor.commands.shared.lines.shell import Shell
from janitor.condor.messages import Site
from janitor.condor.queue import ScheddQueue
from janitor.condor.without_schedd import check_rules
from janitor.config import Config, Mode
from janitor.core.control import Control
from janitor.core.errors import ConfigError, ExitCode, JanitorError, ScheddError, StandbyError
from janitor.core.text import plural
from janitor.inventory import running_service
from janitor.inventory.running_service import RunningService
from janitor.limits.fragments import PREEN_LINE
from janitor.quarantine.audit import FILE as AUDIT_FILE
from janitor.rules.policy import Action
from janitor.spool.roots import Root


def check(path: Path | None, control: Control) -> list[Finding]:
    try:
        config = configuration.load(path)
    except ConfigError as error:
        invalid = Finding("configuration", str(error), ExitCode.USAGE)
        return [invalid, *_as_it_runs(running_service.find(path), None)]
    with closing(ScheddQueue(config, control)) as queue:
        return list(_findings(path, config, queue, control))


def check_config_only(path: Path | None) -> list[Finding]:
    """Needs no HTCondor. It looks at nothing on this host but the file."""
    try:
        config = configuration.load(path)
        found = [_configured(path, config), *metrics.examine_name(config.metrics)]
        try:
            check_rules(config)
        except ConfigError:
            raise
        except JanitorError as error:
            found.append(warning("bindings", f"The ClassAd expressions were not checked. {error}"))
    except ConfigError as error:
        return [Finding("configuration", str(error), ExitCode.USAGE)]
    return found


def _configured(path: Path | None, config: Config) -> Finding:
    source = f"{path} is valid" if path else "there is no configuration file, so the defaults apply"
    return Finding("configuration", f"{source}; the configured mode is {config.mode}")


def _as_it_runs(service: RunningService | None, config: Config | None) -> Iterator[Finding]:
    if service is None:
        return
    mode = f"service runs with mode = {service.settings['mode']}"
    if config is None:
        yield warning("running", f"The {mode}, and with the other settings that it read last.")
    elif changes := service.not_reloaded(config):
        yield warning("running", f"The {mode}. {changes} The lines below judge the file.")
    else:
        yield Finding("running", f"the {mode}, as configured")


def _findings(
    path: Path | None, config: Config, queue: ScheddQueue, control: Control
) -> Iterator[Finding]:
    service = running_service.find(path)
    configured = [_configured(path, config), *_as_it_runs(service, config)]
    try:
        site = queue.site()
    except ConfigError as error:
        yield Finding("configuration", str(error), ExitCode.USAGE)
        yield from _as_it_runs(service, None)
        return
    except JanitorError as error:
        control.proceed()
        yield from (
            *configured,
            failed("htcondor", error),
            *metrics.examine(config.metrics, service),
        )
        return
    yield from (*configured, Finding("htcondor", f"SPOOL is {site.spool}"))
    yield from versions.examine(queue)
    yield from (_preen(site, config), _state_dir(config.state_dir))
    yield from metrics.examine(config.metrics, service)

    try:
        roots = volumes.configured_roots(site)
    except JanitorError as error:
        yield failed("spool", error)
        return
    trial = None
    if why_no_sweep := _failover(queue):
        yield why_no_sweep
        yield from (finding for root in roots for finding in volumes.examine(root))
        schedd_is_down = bool(why_no_sweep.code)
        if schedd_is_down:
            yield from limits.examine(config, queue, None, schedd_answers=False)
    else:
        trial = sweep.run(config, queue, control, Mode.DRY_RUN)
        control.proceed()
        if trial.survey:
            roots = list({root.path: root for root in (*roots, *trial.survey.roots)}.values())
        yield from _trial_findings(trial, roots)
        schedd_is_down = isinstance(trial.failure, ScheddError)
        yield from limits.examine(config, queue, trial.usage, schedd_answers=not schedd_is_down)
    yield from queue_log.examine(queue, roots, schedd_is_down)
    shell = Shell.of(config, None if path == configuration.DEFAULT_FILE else path, queue)
    yield from ceiling.examine(config, queue, trial, shell)
    if trial and trial.usage and not schedd_is_down:
        yield from excess.examine(config, queue, trial.usage, shell)
    yield from (*limits.examine_fragment(queue), *reserve.examine(config, site))
    yield from _host_findings(path, config, queue, roots, control)
    control.proceed()


def _failover(queue: ScheddQueue) -> Finding | None:
    """A finding if this host is one of a failover pair and does not run the schedd, else None."""
    try:
        queue.require_active_host()
    except StandbyError as error:
        return Finding("schedd", str(error))
    except ScheddError as error:
        return failed("schedd", error)
    return None


def _preen(site: Site, config: Config) -> Finding:
    if site.preen_spares_quarantine:
        return Finding("preen", "condor_preen will not delete the quarantine")
    report = warning if config.policy.action is Action.DELETE else failed
    return report("preen", sweep.PREEN_REFUSAL)


def _state_dir(path: Path) -> Finding:
    nearest = next(p for p in (path / AUDIT_FILE, path, *path.parents) if os.path.exists(p))
    if not os.access(nearest, os.W_OK) or not (nearest.is_dir() or nearest.parent == path):
        return failed(
            "state_dir",
            f"Cannot write to {nearest}. Run janitor as the owner of that directory, or set "
            "state_dir to another one.",
        )
    if os.path.exists(path) and path.stat().st_mode & 0o007:
        return warning(
            "state_dir",
            f"Any user could block janitor by taking the lock in {path}. Give that directory mode "
            "0700.",
        )
    return Finding("state_dir", f"{path} can hold the lock, the audit log and the history")


def _trial_findings(trial: sweep.Sweep, roots: list[Root]) -> Iterator[Finding]:
    """The findings from a trial dry run, and those about each root's volume.

    The volumes are checked even if the dry run failed, because a full volume is a common reason for
    a schedd to be down.
    """
    schedd_failed = isinstance(trial.failure, ScheddError)
    seen = None if schedd_failed else trial.survey
    if seen:
        yield Finding(
            "schedd", f"it answers, and has {plural(len(seen.jobs), 'job')} with a spool directory"
        )
        yield from (failed("spool", error) for error in seen.errors)
    else:
        yield failed("schedd" if schedd_failed else "spool", trial.failure)
    for root in roots:
        yield from volumes.examine(root)
    if seen:
        yield _permissions(trial)
        yield from volumes.examine_projects(seen)
        # These two have findings of their own.
        lost = seen.lost_log and seen.lost_log.notice
        notices = [n for n in trial.notices if PREEN_LINE not in n and n != lost]
        yield from (warning("sweep", notice) for notice in notices)


def _permissions(trial: sweep.Sweep) -> Finding:
    if trial.failure:
        return failed("permissions", trial.failure)
    if unread := [(plan.id, plan.skip) for plan in trial.plans if plan.failed and plan.skip]:
        job, skip = unread[0]
        detail = f"{plural(len(unread), 'job')} cannot be read, such as {job}: {skip.detail}."
        return failed("permissions", f"{detail} {skip.cause.remedy}")
    return Finding("permissions", "janitor can read every job directory that it needs")


def _host_findings(
    path: Path | None, config: Config, queue: ScheddQueue, roots: list[Root], control: Control
) -> Iterator[Finding]:
    """The findings about the installed janitor services and the other schedds on this host."""
    installed = []
    try:
        installed = services.installed()
        for service in installed:
            if service.uses(path):
                yield from services.examine(service, config, queue, roots)
    except JanitorError as error:
        yield warning("service", error)
    others = [service for service in installed if not service.uses(path)]
    try:
        # The same schedd can be discovered in two ways, so duplicate findings are dropped.
        yield from dict.fromkeys(schedds.examine(config, queue, others, control))
    except JanitorError as error:
        yield warning("schedds", error)
