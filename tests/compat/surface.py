"""Prints the commands, flags and keys of the janitor on the path, with their defaults.

The argument is the directory of its source. Any release can run this.
"""

import pkgutil
import sys
import tomllib
from pathlib import Path

import click
import msgspec

from janitor import config


def contexts(command, name="janitor", parent=None):
    context = click.Context(command, parent, name)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from contexts(command.get_command(context, child), child, context)


def commands(main):
    for context in contexts(main):
        path = context.command_path
        yield path
        arguments = [p for p in context.command.params if isinstance(p, click.Argument)]
        for param in context.command.params:
            names = [f"#{arguments.index(param)}"] if param in arguments else param.opts
            info = param.to_info_dict()
            for name in names:
                yield f"{path} {name} flag={info.get('is_flag')} default={info['default']}"
                yield from (f"{path} {name} {c}" for c in getattr(param.type, "choices", ()))
                yield from [] if param.required else [f"{path} {name} is optional"]
                yield from [f"{path} {name} repeats"] if param.multiple else []
        # A later release may require less than an earlier one, but never more.
        required = sum(param.required for param in context.command.params)
        yield from (f"{path} requires at most {count}" for count in range(required, 3))


def flattened(value, prefix=""):
    if not isinstance(value, dict):
        yield f"{prefix} = {value}"
        return
    for key, item in value.items():
        yield from flattened(item, f"{prefix}.{key}")


def configuration():
    yield from config.keys()
    yield from flattened(msgspec.to_builtins(config.parse(b""), enc_hook=str) | {"series": {}})
    (series,) = config.parse(b'[[series]]\npattern = "{n}"').series
    for key in ("constraint", "keep", "pointers"):
        yield f".series.{key} = {getattr(series, key)}"


if __name__ == "__main__":
    source = Path(sys.argv[1])
    assert Path(config.__file__).is_relative_to(source)
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    main = pkgutil.resolve_name(project["scripts"]["janitor"])
    print(*commands(main), *configuration(), sep="\n")
