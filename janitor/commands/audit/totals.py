"""Adding up the audit log by rule and by owner."""

from collections import Counter, defaultdict

from janitor.quarantine.audit_log import Line

UNKNOWN = "unknown"
# Releases before 1.3.0 logged a purge again, with this reason, when they finished it after a crash.
CUT_SHORT = "a run was cut short"
# For each event that counts, what became of the files.
COLUMNS = {
    "quarantine": "quarantined",
    "delete": "deleted",
    "purge": "purged",
    "restore": "restored",
}


class Totals:
    """Each counter has the bytes for each event."""

    def __init__(self) -> None:
        self.by_rule: dict[str, Counter[str]] = defaultdict(Counter)
        self.by_owner: dict[str, Counter[str]] = defaultdict(Counter)
        self.overall: Counter[str] = Counter()
        self.lines_without_names = 0

    def add(self, line: Line) -> None:
        is_repeated = line.event == "purge" and line.reason == CUT_SHORT
        if line.event in COLUMNS and not is_repeated:
            self.by_rule[line.rule or UNKNOWN][line.event] += line.size
            self.by_owner[line.owner or UNKNOWN][line.event] += line.size
            self.overall[line.event] += line.size
            self.lines_without_names += not line.names


def largest_first(rows: dict[str, Counter[str]]) -> list[tuple[str, Counter[str]]]:
    return sorted(rows.items(), key=lambda row: (-row[1].total(), row[0]))
