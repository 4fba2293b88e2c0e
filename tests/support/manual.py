"""Reading the manual."""

import re

from tests.support.janitor import REPOSITORY


def section(page, title):
    text = (REPOSITORY / "docs" / f"{page}.md").read_text()
    return re.search(rf"^## {title}\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)[1]


def code(text):
    return re.findall(r"`([^`\n]+)`", text)


def rows(text):
    """For each piece of code in the first cell of a table's row, the row's other cells."""
    found = {}
    for line in re.findall(r"^\|( `.*)\|$", text, re.MULTILINE):
        first, *others = (cell.strip() for cell in line.split("|"))
        found |= dict.fromkeys(code(first), others)
    return found


def shown_output(text, prompt="#"):
    """The lines that console blocks show under each command with this prompt, without "..."."""
    found = {}
    for block in re.findall(r"```console\n(.*?)```", text, re.DOTALL):
        for run in re.split(rf"^{re.escape(prompt)} ", block, flags=re.MULTILINE)[1:]:
            command, *lines = run.splitlines()
            found.setdefault(command, []).extend(line for line in lines if line not in ("", "..."))
    return found
