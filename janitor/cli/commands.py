"""Each command: call the use case, print its result, give the exit code."""

import contextlib
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from janitor import check as checking
from janitor import config as configuration
from janitor import custody, survey
from janitor import demo as demonstration
from janitor import explain as explaining
from janitor import sweep as sweeping
from janitor import usage as measuring
from janitor.cli import demo_report, documents, explain_report, reports, sweep_report
from janitor.cli.terminal import Page, ProgressBar, complain
from janitor.condor.queue import FixedQueue, Queue, ScheddQueue, read_ads
from janitor.config import Config, Mode
from janitor.control import Control
from janitor.errors import ExitCode, JanitorError, LeaveAloneError, describe
from janitor.model import JobId, JobSelector
from janitor.quarantine import store
from janitor.service import logs
from janitor.spool.roots import Root
from janitor.text import to_json

Ids = tuple[int, int | None]


def execute(command: Callable[..., ExitCode], options: dict[str, Any]) -> int:
    try:
        code = command(**options)
        sys.stdout.flush()
        return code
    except JanitorError as error:
        complain(str(error))
        return error.exit_code
    except BrokenPipeError:
        # Whoever read the output has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.DONE
    except (OSError, LeaveAloneError) as error:
        complain(f"{describe(error)}.")
        return ExitCode.FAILED
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED


@contextlib.contextmanager
def _working(verbose: bool = False) -> Iterator[Control]:
    """A signal stops the work between jobs, not in the middle of one."""
    gc.disable()  # One pass makes many objects and no cycles.
    logs.configure(logging.INFO if verbose else logging.WARNING)
    with contextlib.closing(ProgressBar()) as control:

        def stop(*_: object) -> None:
            control.stopping = True

        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            numbers.append(signal.SIGHUP)
        handlers = {number: signal.signal(number, stop) for number in numbers}
        try:
            yield control
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _load(option: Path | None) -> Config:
    return configuration.load(configuration.locate(option))


def _main_root(settings: Config, control: Control) -> Root:
    """Needs HTCondor's configuration, but no schedd."""
    with contextlib.closing(ScheddQueue(settings, control)) as queue:
        return survey.main_root(queue)


def _one_job(job: Ids) -> JobId:
    return JobId(job[0], job[1] or 0)


def _show(as_json: bool, document: Callable[[], object], report: Callable[[Page], None]) -> None:
    if as_json:
        sys.stdout.buffer.writelines((to_json(document()), b"\n"))
    else:
        page = Page()
        report(page)
        page.print()


def sweep(
    config: Path | None,
    as_json: bool,
    commit: bool,
    jobs: tuple[Ids, ...],
    constraint: str | None,
    spool: Path | None,
    ads: Path | None,
    verbose: bool,
) -> ExitCode:
    settings = _load(config)
    scope = sweeping.Scope([JobSelector(*job) for job in jobs], constraint is not None)
    selection = "true" if constraint is None else constraint
    with _working(verbose) as control, contextlib.ExitStack() as stack:
        queue: Queue
        if spool and ads:
            queue = FixedQueue(spool, read_ads(ads, settings, control, selection))
        else:
            queue = stack.enter_context(
                contextlib.closing(ScheddQueue(settings, control, selection))
            )
        done = sweeping.run(
            settings, queue, control, Mode.COMMIT if commit else Mode.DRY_RUN, scope
        )
    if commit and settings.metrics.textfile and done.exit_code is not ExitCode.LOCKED:
        _export(done, settings.metrics.textfile)
    if done.failure:
        complain(str(done.failure))
    if not done.failure or done.changed_spool:
        _show(
            as_json,
            lambda: documents.sweep(done),
            lambda page: sweep_report.write(page, done, settings, verbose),
        )
    else:
        for error in done.ledger.errors:
            complain(error)
    return done.exit_code


def _export(done: sweeping.Sweep, textfile: Path) -> None:
    from janitor.service.metrics import Metrics

    metrics = Metrics(Mode.COMMIT)
    metrics.resume(textfile)
    metrics.record(done, Control())
    try:
        metrics.write(textfile)
    except JanitorError as error:
        done.ledger.errors.append(str(error))


def serve(config: Path | None) -> ExitCode:
    from janitor.service.daemon import Daemon

    logs.configure(logging.INFO)
    Daemon(config).run()
    return ExitCode.DONE


def explain(config: Path | None, as_json: bool, job: Ids) -> ExitCode:
    settings = _load(config)
    with _working() as control, contextlib.closing(ScheddQueue(settings, control)) as queue:
        found = explaining.explain(settings, queue, control, _one_job(job))
    _show(
        as_json,
        lambda: documents.explanation(found, settings),
        lambda page: explain_report.write(page, found, settings),
    )
    return ExitCode.PARTIAL if found.plan.failed or found.errors else ExitCode.DONE


def usage(config: Path | None, as_json: bool, by: str, top: int | None) -> ExitCode:
    settings, grouping = _load(config), measuring.By(by)
    with _working() as control, contextlib.closing(ScheddQueue(settings, control)) as queue:
        found = measuring.measure(
            survey.take_for_report(queue, survey.main_root(queue), settings.rules),
            settings.policy,
            control,
        )
    _show(
        as_json,
        lambda: documents.usage(found, grouping, top),
        lambda page: reports.usage(page, found, grouping, top),
    )
    return ExitCode.PARTIAL if found.errors else ExitCode.DONE


def list_held(config: Path | None, as_json: bool) -> ExitCode:
    settings = _load(config)
    with _working() as control:
        held = custody.held(store.known_roots(_main_root(settings, control)))
    _show(
        as_json,
        lambda: documents.held(held, settings),
        lambda page: reports.held(page, held, settings),
    )
    return ExitCode.DONE


def restore(
    config: Path | None, as_json: bool, job: Ids, generation: str | None, to: Path | None
) -> ExitCode:
    settings, job_id = _load(config), _one_job(job)
    with _working() as control, contextlib.closing(ScheddQueue(settings, control)) as queue:
        main = survey.main_root(queue)
        done = custody.restore(settings, main, control, job_id, generation, to, queue)
    for error in done.errors:
        complain(error)
    if not done.items:
        return ExitCode.FAILED
    _show(
        as_json,
        lambda: documents.restored(done, job_id),
        lambda page: reports.restored(page, done, at_home=to is None),
    )
    return ExitCode.PARTIAL if done.errors else ExitCode.DONE


def purge(
    config: Path | None,
    as_json: bool,
    job: Ids | None,
    everything: bool,
    damaged: bool,
    commit: bool,
) -> ExitCode:
    settings, mode = _load(config), Mode.COMMIT if commit else Mode.DRY_RUN
    with _working() as control:
        ledger, spared = custody.purge(
            settings,
            _main_root(settings, control),
            control,
            job=JobSelector(*job) if job else None,
            everything=everything,
            damaged=damaged,
            commit=commit,
        )
    _show(
        as_json,
        lambda: documents.purged(ledger, spared, mode, settings),
        lambda page: reports.purged(page, ledger, spared, mode, settings),
    )
    if ledger.errors:
        return ExitCode.PARTIAL if ledger.purged else ExitCode.FAILED
    return ExitCode.DONE


def check(config: Path | None, as_json: bool) -> ExitCode:
    with _working() as control:
        findings = checking.check(configuration.locate(config), control)
    _show(
        as_json, lambda: documents.findings(findings), lambda page: reports.findings(page, findings)
    )
    return max(finding.code for finding in findings)


def demo(config: Path | None, as_json: bool) -> ExitCode:
    if config:
        _load(config)  # Checked, but not applied: the demo shows the defaults.
    with _working() as control:
        done = demonstration.run(control)
    _show(as_json, lambda: documents.demo(done), lambda page: demo_report.write(page, done))
    return ExitCode.DONE if done.identical else ExitCode.FAILED
