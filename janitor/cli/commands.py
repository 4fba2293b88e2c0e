"""A function for each command, which does the work, prints the result and returns the exit code."""

import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from janitor import advise as advising
from janitor import check as checking
from janitor import config as configuration
from janitor import custody, limits, survey
from janitor import demo as demonstration
from janitor import explain as explaining
from janitor import sweep as sweeping
from janitor.advise.levers import Options
from janitor.cli import (
    advise_report,
    check_report,
    documents,
    explain_report,
    limits_document,
    limits_report,
    quarantine_report,
    sweep_document,
    sweep_report,
    usage_report,
)
from janitor.cli.terminal import Page, ProgressBar, complain, writing_to
from janitor.condor.queue import FixedQueue, Queue, ScheddQueue, read_ads
from janitor.config import Config, Mode
from janitor.control import Control
from janitor.errors import ExitCode, JanitorError, LeaveAloneError, ScheddError, describe
from janitor.limits import reserve
from janitor.model import JobId, JobSelector
from janitor.service import logs
from janitor.sweep.publish import publish
from janitor.text import json_pieces
from janitor.usage import By, note, selection
from janitor.usage.commands import Commands

Ids = tuple[int, int | None]


def execute(command: Callable[..., ExitCode], options: dict[str, Any]) -> int:
    """Runs a command, and turns an expected failure into a message and an exit code."""
    try:
        return command(**options)
    except JanitorError as error:
        complain(str(error))
        return error.exit_code
    except (OSError, LeaveAloneError) as error:
        complain(f"{describe(error)}.")
        return ExitCode.FAILED
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED


@contextlib.contextmanager
def _working(verbose: bool = False) -> Iterator[Control]:
    """Sets up logging, a progress bar and signal handlers while a command works.

    A signal stops the work between two jobs, and not in the middle of a job.
    """
    # A command creates many objects but no reference cycles, so the garbage collector would only
    # waste time.
    gc.disable()
    logs.configure(logging.INFO if verbose else logging.WARNING)
    with contextlib.closing(ProgressBar()) as control:

        def stop(*_: object) -> None:
            control.stopping = True

        numbers = [signal.SIGINT, signal.SIGTERM]
        # nohup makes the process ignore SIGHUP, and it must stay ignored.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            numbers.append(signal.SIGHUP)
        handlers = {number: signal.signal(number, stop) for number in numbers}
        try:
            yield control
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _load(option: Path | None) -> Config:
    return configuration.load(configuration.locate(option))


def _expression(constraint: str | None) -> str:
    return "true" if constraint is None else constraint


def _queue(
    settings: Config, control: Control, constraint: str | None = None
) -> contextlib.closing[ScheddQueue]:
    return contextlib.closing(ScheddQueue(settings, control, _expression(constraint)))


def _refuse_on_standby(queue: ScheddQueue) -> None:
    """Raises StandbyError if the other host of a failover pair runs the schedd.

    If no schedd answers on either host, an admin may still purge, restore or release by hand.
    """
    with contextlib.suppress(ScheddError):
        queue.require_active_host()


def _one_job(job: Ids) -> JobId:
    return JobId(job[0], job[1] or 0)


def _show(as_json: bool, document: Callable[[], object], report: Callable[[Page], None]) -> None:
    with writing_to(sys.stdout):
        if as_json:
            sys.stdout.buffer.writelines(json_pieces(document()))
            sys.stdout.buffer.write(b"\n")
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
    scope = survey.Scope([JobSelector(*job) for job in jobs], constraint is not None)
    with _working(verbose) as control, contextlib.ExitStack() as stack:
        queue: Queue
        if spool and ads:
            queue = FixedQueue(spool, read_ads(ads, settings, control, _expression(constraint)))
        else:
            queue = stack.enter_context(_queue(settings, control, constraint))
        done = sweeping.run(
            settings, queue, control, Mode.COMMIT if commit else Mode.DRY_RUN, scope, measure=commit
        )
        if commit and isinstance(queue, ScheddQueue):
            publish(done, settings, queue)
            done.notices += limits.keep_up(done, settings, queue, control, as_service=False)
    if commit:
        # This import is here because prometheus_client is slow to import.
        from janitor.service.metrics import export

        export(done, settings)
    if done.failure:
        complain(str(done.failure))
    if not done.failure or done.changed_spool:
        _show(
            as_json,
            lambda: sweep_document.streamed(done),
            lambda page: sweep_report.write(page, done, settings, verbose),
        )
    else:
        for error in done.ledger.errors:
            complain(error)
    return done.exit_code


def serve(config: Path | None) -> ExitCode:
    from janitor.service.daemon import Daemon

    logs.configure(logging.INFO)
    Daemon(config).run()
    return ExitCode.DONE


def explain(config: Path | None, as_json: bool, job: Ids) -> ExitCode:
    settings = _load(config)
    with _working() as control, _queue(settings, control) as queue:
        found = explaining.explain(settings, queue, control, _one_job(job))
    _show(
        as_json,
        lambda: documents.explanation(found, settings),
        lambda page: explain_report.write(page, found, settings),
    )
    return ExitCode.PARTIAL if found.plan.failed or found.errors else ExitCode.DONE


def usage(
    config: Path | None,
    as_json: bool,
    by: str,
    top: int | None,
    owner: str | None = None,
    jobs: tuple[Ids, ...] = (),
    constraint: str | None = None,
) -> ExitCode:
    settings, keys = _load(config), [By(key) for key in by.split(",")]
    scope = survey.Scope([JobSelector(*job) for job in jobs], constraint is not None, owner)
    with _working() as control, _queue(settings, control, constraint) as queue:
        measured = selection.measure(settings, queue, control, scope)
        items = []
        if owner is not None and keys == [By.JOB]:
            most = top or (None if as_json else usage_report.FEW_ITEMS)
            items = note.items(measured, most, Commands.of(settings, config, queue))
    found = measured.usage

    def report(page: Page) -> None:
        if owner and items:
            usage_report.note(page, owner, found, items)
        else:
            usage_report.write(page, found, keys, top, scope.is_everything)

    extra = {"note": documents.note(items)} if items else {}
    _show(as_json, lambda: documents.usage(found, keys, top) | extra, report)
    return ExitCode.PARTIAL if found.errors else ExitCode.DONE


def advise(
    config: Path | None, as_json: bool, held_for: float, completed_for: float, free: int | None
) -> ExitCode:
    settings = _load(config)
    with _working() as control, _queue(settings, control) as queue:
        options = Options(held_for, completed_for, Commands.of(settings, config, queue))
        found = advising.advise(settings, queue, control, options, free)
    _show(as_json, lambda: documents.advice(found), lambda page: advise_report.write(page, found))
    return ExitCode.PARTIAL if found.usage.errors else ExitCode.DONE


def list_held(config: Path | None, as_json: bool) -> ExitCode:
    settings = _load(config)
    with _working() as control, _queue(settings, control) as queue:
        held = custody.held(survey.all_roots(queue, survey.main_root(queue)))
    _show(
        as_json,
        lambda: documents.held(held, settings),
        lambda page: quarantine_report.held(page, held, settings),
    )
    return ExitCode.DONE


def restore(
    config: Path | None, as_json: bool, job: Ids, generation: str | None, to: Path | None
) -> ExitCode:
    settings, job_id = _load(config), _one_job(job)
    with _working() as control, _queue(settings, control) as queue:
        main = survey.main_root(queue)
        _refuse_on_standby(queue)
        roots = survey.all_roots(queue, main, job_id)
        done = custody.restore(settings, main, control, job_id, generation, to, queue, roots)
    for error in done.errors:
        complain(error)
    if not done.items:
        return ExitCode.FAILED
    _show(
        as_json,
        lambda: documents.restored(done, job_id),
        lambda page: quarantine_report.restored(page, done, at_home=to is None),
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
    with _working() as control, _queue(settings, control) as queue:
        main = survey.main_root(queue)
        if commit:
            _refuse_on_standby(queue)
        ledger, spared = custody.purge(
            settings,
            main,
            control,
            job=JobSelector(*job) if job else None,
            everything=everything,
            damaged=damaged,
            commit=commit,
            queue=queue,
            roots=survey.all_roots(queue, main),
        )
    _show(
        as_json,
        lambda: documents.purged(ledger, spared, mode, settings),
        lambda page: quarantine_report.purged(page, ledger, spared, mode, settings),
    )
    if ledger.errors:
        return ExitCode.PARTIAL if ledger.purged else ExitCode.FAILED
    return ExitCode.DONE


def release_reserve(config: Path | None, as_json: bool) -> ExitCode:
    settings = _load(config)
    with _working() as control, _queue(settings, control) as queue:
        site = queue.site()
        _refuse_on_standby(queue)
        done = reserve.release(settings, site)
        start = Commands.of(settings, config, queue).start_schedd()
    for error in done.errors:
        complain(error)
    if done.errors and not done.freed:
        return ExitCode.FAILED
    _show(
        as_json,
        lambda: limits_document.released(done),
        lambda page: limits_report.released(page, done, start),
    )
    return ExitCode.PARTIAL if done.errors else ExitCode.DONE


def check(config: Path | None, as_json: bool) -> ExitCode:
    with _working() as control:
        findings = checking.check(configuration.locate(config), control)
    _show(
        as_json,
        lambda: documents.findings(findings),
        lambda page: check_report.findings(page, findings),
    )
    return max(finding.code for finding in findings)


def demo(config: Path | None, as_json: bool) -> ExitCode:
    if config:
        _load(config)  # The file is validated but not used, because the demo shows the defaults.
    with _working() as control:
        done = demonstration.run(control)
    _show(as_json, lambda: documents.demo(done), lambda page: sweep_report.demo(page, done))
    return ExitCode.DONE if done.succeeded else ExitCode.FAILED
