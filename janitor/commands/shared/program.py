"""What holds for every command: how it ends, and what happens to output that nobody reads."""

import io
import sys
from typing import Any

import click

_MOVES_FILES = "janitor.moves_files"


def may_move_files() -> None:
    """After this, running out of memory no longer gives the exit code for "changed nothing"."""
    click.get_current_context().meta[_MOVES_FILES] = True


class _Output(io.FileIO):
    """Keeps a reader that closes the pipe, such as `head`, from changing the exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


class Program(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            # A stream is None if it was closed at the start, and a caller may have replaced it.
            if stream and stream is getattr(sys, f"__{name}__"):
                output = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
                by_line = stream.line_buffering or stream.write_through
                text = io.TextIOWrapper(output, stream.encoding, stream.errors, None, by_line)
                setattr(sys, name, text)
        return super().main(*arguments, **options)

    def invoke(self, context: click.Context) -> None:
        """Exits with the code that the command returns. An expected failure becomes a message."""
        failure: BaseException
        try:
            sys.exit(super().invoke(context))
        except (click.ClickException, click.exceptions.Exit):
            raise
        except MemoryError:
            failure = MemoryError()  # The command's memory is free once the first error is gone.
        except (Exception, KeyboardInterrupt) as error:
            failure = error
        sys.exit(_report(failure, context))


def _report(failure: BaseException, context: click.Context) -> int:
    from janitor.commands.shared.output.terminal import complain
    from janitor.core import errors

    match failure:
        case errors.JanitorError():
            complain(str(failure))
            return failure.exit_code
        case OSError() | errors.LeaveAloneError():
            complain(f"{errors.describe(failure)}.")
            return errors.ExitCode.FAILED
        case MemoryError():
            complain(str(errors.OutOfMemoryError()))
            has_moved = _MOVES_FILES in context.meta
            return errors.ExitCode.PARTIAL if has_moved else errors.ExitCode.FAILED
        case KeyboardInterrupt():
            return errors.ExitCode.INTERRUPTED
    raise failure
