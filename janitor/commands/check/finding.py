"""The result of one check, which is one line in the report of `janitor check`."""

from msgspec import Struct

from janitor.core.errors import ExitCode


class Finding(Struct, frozen=True):
    name: str
    detail: str
    code: ExitCode = ExitCode.DONE
    warning: bool = False

    @property
    def status(self) -> str:
        return "failed" if self.code else "warning" if self.warning else "ok"


def failed(name: str, detail: object) -> Finding:
    return Finding(name, str(detail), ExitCode.FAILED)


def warning(name: str, detail: object) -> Finding:
    return Finding(name, str(detail), warning=True)
