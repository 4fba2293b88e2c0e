"""Whether janitor can work here. Read-only."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from janitor import config as configuration
from janitor import custody, sweep
from janitor.condor.queue import Queue, ScheddQueue
from janitor.config import Action, Config, Mode
from janitor.control import Control
from janitor.errors import ConfigError, ExitCode, JanitorError, ScheddError
from janitor.quarantine.audit import FILE as AUDIT_FILE
from janitor.reasons import Cause
from janitor.survey import Survey
from janitor.text import plural
from janitor.units import human_size


class Finding(Struct, frozen=True):
    name: str
    detail: str
    code: ExitCode = ExitCode.DONE
    warning: bool = False

    @property
    def status(self) -> str:
        return "failed" if self.code else "warning" if self.warning else "ok"


def _failed(name: str, detail: object) -> Finding:
    return Finding(name, str(detail), ExitCode.FAILED)


def check(path: Path | None, control: Control) -> list[Finding]:
    try:
        config = configuration.load(path)
    except ConfigError as error:
        return [Finding("configuration", str(error), ExitCode.USAGE)]
    with closing(ScheddQueue(config, control)) as queue:
        return list(_findings(path, config, queue, control))


def _findings(
    path: Path | None, config: Config, queue: Queue, control: Control
) -> Iterator[Finding]:
    source = f"{path} is valid" if path else "no file, so the defaults apply"
    configured = Finding("configuration", f"{source}; the service's mode is {config.mode}")
    try:
        site = queue.site()
    except ConfigError as error:
        yield Finding("configuration", str(error), ExitCode.USAGE)
        return
    except JanitorError as error:
        control.proceed()
        yield from (configured, _failed("htcondor", error))
        return
    yield from (configured, Finding("htcondor", f"SPOOL is {site.spool}"))

    if site.preen_spares_quarantine:
        yield Finding("preen", "condor_preen is off, or spares the quarantine")
    elif config.policy.action is Action.DELETE:
        yield Finding("preen", sweep.PREEN_REFUSAL, warning=True)
    else:
        yield _failed("preen", sweep.PREEN_REFUSAL)
    yield _state_dir(config.state_dir)

    trial = sweep.run(config, queue, control, Mode.DRY_RUN)
    control.proceed()
    if trial.survey is None:
        yield _failed(
            "schedd" if isinstance(trial.failure, ScheddError) else "spool", trial.failure
        )
        return
    yield Finding(
        "schedd", f"it answers; {plural(len(trial.survey.jobs), 'job')} with a spool directory"
    )
    yield from _spool(trial.survey)
    yield _permissions(trial)
    yield from (
        Finding("sweep", n, warning=True) for n in trial.notices if sweep.PREEN_LINE not in n
    )


def _state_dir(path: Path) -> Finding:
    nearest = next(p for p in (path / AUDIT_FILE, path, *path.parents) if os.path.exists(p))
    if not os.access(nearest, os.W_OK) or not (nearest.is_dir() or nearest.parent == path):
        return _failed(
            "state_dir", f"Cannot write to {nearest}. Run as its owner, or set state_dir."
        )
    if os.path.exists(path) and path.stat().st_mode & 0o007:
        detail = f"Any user could hold the lock on {path}. Give it mode 0700."
        return Finding("state_dir", detail, warning=True)
    return Finding("state_dir", f"{path} can hold the lock and the audit log")


def _spool(seen: Survey) -> Iterator[Finding]:
    yield from (_failed("spool", error) for error in seen.errors)
    for layout in seen.layouts:
        root = layout.root
        if not os.access(root.path, os.W_OK):
            detail = f"Cannot write to {root.path}, so a commit would fail. See how it is mounted."
            yield _failed("spool", f"{detail} {Cause.NO_PERMISSION.remedy}")
            continue
        volume = root.volume()
        yield Finding(
            "spool", f"{root.path} has {human_size(volume.free)} free of {human_size(volume.size)}"
        )
        for holding in custody.held([root]):
            if holding.damage:
                detail = f"{holding.path}: {holding.damage}. Restore it, or purge with --damaged."
                yield Finding("quarantine", detail, warning=True)


def _permissions(trial: sweep.Sweep) -> Finding:
    if trial.failure:
        return _failed("permissions", trial.failure)
    if failed := [(plan.id, plan.skip) for plan in trial.plans if plan.failed and plan.skip]:
        job, skip = failed[0]
        detail = f"{plural(len(failed), 'job')} cannot be read, such as {job}: {skip.detail}."
        return _failed("permissions", f"{detail} {skip.cause.remedy}")
    return Finding("permissions", "every job directory that a sweep needs can be read")
