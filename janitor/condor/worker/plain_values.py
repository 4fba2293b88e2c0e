"""Constraints that test a job's attributes without making the schedd evaluate them.

When a query asks for particular attributes, the schedd follows every reference from them to other
attributes, and does not remember which it has already visited. A chain of forty attributes, each of
which refers twice to the one before (A2 = A1 + A1), keeps it busy practically for ever. So janitor
asks for particular attributes only if they are "plain values", which refer to nothing.

The constraints use the ClassAd function unparse(), which returns an attribute's source text.
"""

from collections.abc import Iterable

# These attributes need no test, because the schedd does not let an owner put an expression in them.
_ALWAYS_PLAIN = frozenset({"clusterid", "procid", "owner"})
# The pieces that a plain value can consist of. The old and the new ClassAd syntax treat backslashes
# differently, except before a quote, so these patterns use a backslash nowhere else.
_TOKENS = (
    r"\"[] !#-[^-~]*+\"",  # A string of printable ASCII characters, without escapes.
    "[-0-9.{},[:space:]]++",  # Numbers, and the punctuation of lists.
    "(?<=[0-9])E[-+]",  # The exponent in a number such as 1.5E+03.
    "(?:true|false|undefined)(?![[:alnum:]_])",
)
_PLAIN = f"(?:{'|'.join(_TOKENS)})*+$"


def values(names: Iterable[str], shorter_than: int | None = None) -> str:
    """A constraint that is true if each of these attributes is absent or is a plain value.

    `shorter_than` limits the length of all their texts together.
    """
    texts = [f"unparse({name})" for name in sorted(set(names) - _ALWAYS_PLAIN)]
    short = f"(?!(?s:.{{{shorter_than}}}))" if shorter_than else ""
    return f'regexp("^{short}{_PLAIN}", join(" ", {", ".join(texts)}, ""))' if texts else "true"


def ad_longer_than(length: int) -> str:
    """A constraint on the length of the ad's text, without what a job inherits from its cluster.

    Inside the nested ad, `toplevel` is the job's ad, even if that has an attribute of this name.
    """
    return f"size(string([ad = toplevel].ad)) > {length}"


def present(names: Iterable[str]) -> str:
    """A constraint that is true if the ad has any of these attributes, whatever the value."""
    return f'strcat({", ".join(f"unparse({name})" for name in sorted(names))}) != ""'


def defined(name: str) -> str:
    """A constraint that is true if the attribute exists and is not the literal `undefined`."""
    return f'!member(unparse({name}), {{"", "undefined"}})'
