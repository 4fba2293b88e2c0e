"""A constraint that tells whether attributes are plain values, and evaluates none of them.

To answer a projected query, the schedd follows every reference with no memory of where it has
been. Forty attributes that each name the last one twice keep it busy for ever.
"""

from collections.abc import Iterable

# The schedd lets no owner put an expression in these.
_CHECKED = frozenset({"clusterid", "procid", "owner"})
# The two syntaxes of ClassAds read backslashes differently, but for the one before a quote.
_TOKENS = (
    r"\"[] !#-[^-~]*+\"",  # a string without escapes
    "[-0-9.{},[:space:]]++",  # numbers and lists
    "(?<=[0-9])E[-+]",
    "(?:true|false|undefined)(?![[:alnum:]_])",
)
_PLAIN = f"^(?:{'|'.join(_TOKENS)})*+$"


def values(names: Iterable[str]) -> str:
    """True if each of these attributes is absent or refers to nothing."""
    texts = [f"unparse({name})" for name in sorted(set(names) - _CHECKED)]
    return f'regexp("{_PLAIN}", join(" ", {", ".join(texts)}, ""))' if texts else "true"


def present(names: Iterable[str]) -> str:
    """True if the ad has any of these attributes, whatever its value."""
    return f'strcat({", ".join(f"unparse({name})" for name in sorted(names))}) != ""'


def defined(name: str) -> str:
    """True if the ad has this attribute, and it is not literally undefined."""
    return f'!member(unparse({name}), {{"", "undefined"}})'
