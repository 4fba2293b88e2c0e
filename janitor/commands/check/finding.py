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


def save_output(command: str = "fragment all", then: str = "condor_reconfig") -> str:
    return (
        f"Save the output of `janitor {command}` in HTCondor's configuration directory, and run "
        f"{then}."
    )
