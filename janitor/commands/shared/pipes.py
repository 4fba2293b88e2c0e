"""Keeps a reader that closes the pipe, such as `head`, from changing a command's exit code."""

import io
import sys
from typing import Any

import click


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


class Group(click.Group):
    """Discards what nobody reads. That covers click's own output too, such as --help."""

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
