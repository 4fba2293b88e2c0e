"""A function for each command, which does the work, prints the result and returns the exit code."""

import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from janitor import config as configuration
from janitor import sweep as sweeping
from janitor.commands import advise as advising
from janitor.commands import audit as auditing
from janitor.commands import check as checking
from janitor.commands import demo as demonstration
from janitor.commands import documents
from janitor.commands import explain as explaining
from janitor.commands.advise import report as advise_report
from janitor.commands.advise.levers import Options
from janitor.commands.audit import Wanted
from janitor.commands.audit import document as audit_document
from janitor.commands.audit import report as audit_report
from janitor.commands.check import report as check_report
from janitor.commands.explain import report as explain_report
from janitor.commands.quarantine import report as quarantine_report
from janitor.commands.shared import (
    causes,
    causes_document,
    largest,
    limits_document,
    limits_report,
    pending,
    sweep_document,
)
from janitor.commands.shared.commands import Commands
from janitor.commands.shared.terminal import Page, ProgressBar, complain
from janitor.commands.sweep import report as sweep_report
from janitor.commands.usage import attributes, message, message_report, selection
from janitor.commands.usage import report as usage_report
from janitor.condor.queue import FixedQueue, HostQueue, Rechecking, ScheddQueue, read_ads
from janitor.config import Config, Mode
from janitor.core import JobId, JobSelector
from janitor.core.control import Control
from janitor.core.errors import (
    ExitCode,
    JanitorError,
    LeaveAloneError,
    OutOfMemoryError,
    ScheddError,
    describe,
)
from janitor.core.text import json_pieces
from janitor.inventory import running_service, survey
from janitor.inventory.rows import By, Sort
from janitor.limits import reserve
from janitor.quarantine import by_hand, contents
from janitor.service import logs, reloading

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
    except MemoryError:
        pass  # The command's memory is free only once this block has ended.
    complain(str(OutOfMemoryError()))
    may_have_moved_files = options.get("commit") or command is restore
    return ExitCode.PARTIAL if may_have_moved_files else ExitCode.FAILED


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
    """Reports say what the service will do, such as when it purges, and go by the file."""
    config = configuration.load(path := configuration.locate(option))
    if (service := running_service.find(path)) and (changes := service.not_reloaded(config)):
        complain(changes)
    return config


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
    if as_json:
        sys.stdout.buffer.writelines(json_pieces(document()))
        sys.stdout.buffer.write(b"\n")
    else:
        page = Page()
        report(page)
        page.print()
    sys.stdout.flush()  # A full disk is then reported like any other error.


def sweep(
    config: Path | None,
    as_json: bool,
    commit: bool,
    jobs: tuple[Ids, ...],
    constraint: str | None,
    spool: Path | None,
    ads: Path | None,
    verbose: bool,
    delete: bool = False,
) -> ExitCode:
    settings = _load(config).deleting() if delete else _load(config)
    scope = survey.Scope([JobSelector(*job) for job in jobs], constraint is not None)
    with _working(verbose) as control, contextlib.ExitStack() as stack:
        queue: Rechecking
        if spool and ads:
            queue = FixedQueue(spool, read_ads(ads, settings, control, _expression(constraint)))
        else:
            queue = stack.enter_context(_queue(settings, control, constraint))
        done = sweeping.run(
            settings, queue, control, Mode.COMMIT if commit else Mode.DRY_RUN, scope
        )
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


def reload(pid: int) -> ExitCode:
    reloading.ask(pid)
    return ExitCode.DONE


def explain(config: Path | None, as_json: bool, job: Ids) -> ExitCode:
    settings = _load(config)
    with _working() as control, _queue(settings, control) as queue:
        found = queue.or_its_log(lambda q: explaining.explain(settings, q, control, _one_job(job)))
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
    sort: str | None = None,
    removal_date: float | None = None,
    overview: bool = False,
) -> ExitCode:
    settings, keys = _load(config), by.split(",")
    scope = survey.Scope([JobSelector(*job) for job in jobs], constraint is not None, owner)
    is_note = owner is not None and keys == [By.JOB]

    def look(queue: HostQueue) -> tuple[Any, ...]:
        found = selection.measure(settings, queue, control, scope)
        attributes.fetch(keys, found, queue)
        # Scripts were promised the largest rows first, whatever the state of the volume.
        order = Sort(sort) if sort else Sort.SIZE if as_json else found.scarcest
        other = causes.find(found, queue, control, order, commands) if scope.is_everything else None
        notices = pending.find(queue, scope, commands) if is_note else []
        groups, items = [], []
        if is_note and as_json:
            groups = list(map(largest.alone, found.inventory.rows(By.JOB, sort=order)))
            items = message.items(found, groups[:top], commands, queue)
        elif is_note:
            groups = largest.clusters_and_jobs(found, order)
            items = message.items(found, groups[: top or message_report.FEW_ITEMS], commands, queue)
        return found, order, other, notices, groups, items

    with _working() as control, _queue(settings, control, constraint) as schedd:
        commands = Commands.of(settings, config, schedd)
        found, order, other, notices, groups, items = schedd.or_its_log(look)

    def report(page: Page) -> None:
        if owner and (items or notices or (is_note and removal_date)):
            listing = commands.condor("q", "-constraint", _expression(constraint))
            removal = message_report.Removal(removal_date, listing) if removal_date else None
            message_report.write(page, owner, found, items, groups[len(items) :], removal, notices)
        elif other and overview:
            usage_report.overview(page, found, other, order)
        else:
            usage_report.write(page, found, keys, top, scope.is_everything, order, other)

    def document() -> sweep_document.Document:
        extra = {"note": documents.note(items)} if items else {}
        extra |= {"pending": documents.pending(notices)} if is_note else {}
        extra_causes = causes_document.causes(other) if other else {}
        return documents.usage(found, keys, top, order) | extra | extra_causes

    _show(as_json, document, report)
    return ExitCode.PARTIAL if found.errors else ExitCode.DONE


def advise(
    config: Path | None,
    as_json: bool,
    held_for: float,
    completed_for: float,
    free: int | None,
    notice: float | None,
    owner: str | None,
    constraint: str | None,
    option: str | None,
    verbose: bool,
) -> ExitCode:
    settings, scope = _load(config), survey.Scope((), constraint is not None, owner)
    with _working() as control, _queue(settings, control, constraint) as queue:
        commands = Commands.of(settings, config, queue).for_any_shell()
        options = Options(held_for, completed_for, commands, notice, scope, option)
        found = queue.or_its_log(lambda q: advising.advise(settings, q, control, options, free))
    _show(
        as_json,
        lambda: documents.advice(found),
        lambda page: advise_report.write(page, found, options, verbose),
    )
    return ExitCode.PARTIAL if found.usage.errors else ExitCode.DONE


def audit(
    config: Path | None, as_json: bool, job: Ids | None, owner: str | None, since: float | None
) -> ExitCode:
    settings = _load(config)
    with _working() as control:
        wanted = Wanted(JobSelector(*job) if job else None, owner, since)
        found = auditing.look_up(settings, control, wanted)
    _show(
        as_json, lambda: audit_document.audit(found), lambda page: audit_report.write(page, found)
    )
    return ExitCode.PARTIAL if found.errors else ExitCode.DONE


def list_held(
    config: Path | None, as_json: bool, job: Ids | None = None, owner: str | None = None
) -> ExitCode:
    settings, wanted = _load(config), Wanted(JobSelector(*job) if job else None, owner)
    with _working() as control, _queue(settings, control) as queue:
        roots = survey.all_roots(queue, survey.main_root(queue))
        every, notices = contents.entries(roots), contents.notices_of_other_schedds(roots)
    held = [each for each in every if wanted.includes(each.record.job, each.record.owner)]

    def report(page: Page) -> None:
        if every and not held:
            page.line(f"The quarantine has no files of {wanted}.")
            page.line("`janitor audit` also shows what was deleted, purged or restored.")
        else:
            quarantine_report.listing(page, held, settings, with_names=job is not None)
        page.remarks("Note", "yellow", notices)

    def document() -> sweep_document.Document:
        return documents.held(held, settings, with_names=job is not None) | {"notices": notices}

    _show(as_json, document, report)
    return ExitCode.DONE


def restore(
    config: Path | None, as_json: bool, job: Ids, generation: str | None, to: Path | None
) -> ExitCode:
    settings, job_id = _load(config), _one_job(job)
    with _working() as control, _queue(settings, control) as queue:
        main = survey.main_root(queue)
        _refuse_on_standby(queue)
        roots = survey.all_roots(queue, main, job_id)
        done = by_hand.restore(settings, main, control, job_id, generation, to, queue, roots)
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
    orphans: bool,
    before: float | None,
    commit: bool,
) -> ExitCode:
    settings, mode = _load(config), Mode.COMMIT if commit else Mode.DRY_RUN
    with _working() as control, _queue(settings, control) as queue:
        main = survey.main_root(queue)
        if commit:
            _refuse_on_standby(queue)
        ledger, spared = by_hand.purge(
            settings,
            main,
            control,
            job=JobSelector(*job) if job else None,
            everything=everything,
            damaged=damaged,
            commit=commit,
            orphans=orphans,
            before=before,
            queue=queue,
            roots=survey.all_roots(queue, main),
        )
    if commit and ledger.purged:
        from janitor.service.metrics import export_purge

        export_purge(ledger, settings)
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


def check(config: Path | None, as_json: bool, config_only: bool = False) -> ExitCode:
    path = configuration.locate(config)
    with _working() as control:
        findings = (
            checking.check_config_only(path) if config_only else checking.check(path, control)
        )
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
