"""Prints what the janitor package on the path offers, as lists of facts. Any release can run it."""

import json

import click
import msgspec

import janitor
from janitor import config
from janitor.commands.main import main
from janitor.commands.manual.page import contexts


def commands():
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
    for text in (b"", b'[[series]]\npattern = "{n}"'):
        table = msgspec.to_builtins(config.parse(text), enc_hook=str)
        yield from flattened(table | {"series": dict(enumerate(table["series"]))})


if __name__ == "__main__":
    facts = {
        "file": janitor.__file__,
        "commands": list(commands()),
        "configuration": list(configuration()),
    }
    print(json.dumps(facts))
