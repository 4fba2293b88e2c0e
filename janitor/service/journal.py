"""What the daemon logs about each sweep."""

import structlog

from janitor.config import Mode
from janitor.rules.policy import Action
from janitor.service.metrics import result_of
from janitor.sweep import Sweep


class Journal:
    """Logs each sweep. A plan, a skipped job or a notice is not repeated in later sweeps.

    It is logged again only if it has changed, or has gone away and come back.
    """

    def __init__(self) -> None:
        self._plans: set[int] = set()
        self._notices: set[str] = set()

    def record(self, sweep: Sweep) -> None:
        log = structlog.get_logger().bind(sweep=sweep.id)
        if (published := sweep.published).edits:
            log.info("published", edits=published.edits, deferred=published.deferred)
        if sweep.failure is None:
            self._record_plans(sweep)
        for notice in dict.fromkeys(sweep.notices):
            # A notice in the ledger reports an event, such as a job that was held after its files
            # were put back. Each event is new, so it is always logged.
            if notice in sweep.ledger.notices or notice not in self._notices:
                log.warning("notice", detail=notice)
        self._notices = set(sweep.notices)
        for error in sweep.ledger.errors:
            log.error("error", detail=error)
        summary = {
            "mode": str(sweep.mode),
            "result": result_of(sweep),
            "jobs": len(sweep.swept),
            "files": sweep.amount_going.files,
            "bytes": sweep.amount_going.size,
            "skipped": sum(1 for plan in sweep.plans if plan.skip),
            "seconds": round(sweep.seconds, 3),
        }
        if sweep.mode is Mode.COMMIT:
            summary |= {
                "quarantined_bytes": sweep.amount(Action.QUARANTINE).size,
                "freed_bytes": sweep.amount_freed.size,
            }
        if sweep.failure is None:
            log.info("sweep", **summary)
        elif summary["result"] != "failure":
            log.info("sweep", **summary, detail=str(sweep.failure))
        else:
            log.error("sweep", **summary, error=str(sweep.failure))

    def _record_plans(self, sweep: Sweep) -> None:
        log = structlog.get_logger().bind(sweep=sweep.id)
        earlier, self._plans = self._plans, set()

        def is_news(*facts: object) -> bool:
            self._plans.add(hash(facts))
            return hash(facts) not in earlier

        for plan in sweep.plans:
            who = {"job": str(plan.id), "owner": plan.owner}
            if plan.skip and (
                plan.failed or plan.waiting or plan.assessment.doubt or not plan.total
            ):
                if is_news(plan.id, plan.skip.cause):
                    say = log.error if plan.failed else log.info
                    say("left alone", **who, reason=str(plan.skip.cause), detail=plan.skip.detail)
            elif (
                sweep.mode is Mode.DRY_RUN
                and plan.amount_going.files
                and is_news(sweep.action, plan.id, *plan.names_going)
            ):
                why = plan.assessment.going[0].detail
                log.info(
                    f"would {sweep.action}",
                    **who,
                    files=plan.amount_going.files,
                    bytes=plan.amount_going.size,
                    detail=why,
                )
