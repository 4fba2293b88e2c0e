"""Reading the manual."""

import re

from tests.support.janitor import REPOSITORY


def section(page, title):
    text = (REPOSITORY / "docs" / f"{page}.md").read_text()
    return re.search(rf"^## {title}\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)[1]


def code(text):
    return re.findall(r"`([^`\n]+)`", text)


def rows(text):
    """Each table row that begins with code: that code, and the row's second cell."""
    return dict(re.findall(r"^\| `([^`]+)`[^|]*\|([^|]*)\|", text, re.MULTILINE))
