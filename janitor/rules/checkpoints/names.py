"""What a file's name says about the file."""

import re

from janitor.core.pattern import DIGITS

_CHECKPOINT = re.compile(
    r"checkpoint|ckpt|chkpt|restart|global_step|(?<![a-z])(chk|cpt|rst)(?![a-z])"
    r"|(epoch|step|iter).*\.(pt|pth|h5|keras|safetensors)$|^step.?[0-9]+$"
)
_LOG_OR_PLOT = re.compile(r"\.(log|txt|out|err|csv|json|png|pdf)$")
# An ending such as .h5 or .bz2 has a digit, but does not number the file.
_ENDING_WITH_DIGIT = re.compile(r"\.[a-z]{1,3}[0-9](?=\.|\Z)", re.IGNORECASE)


def numbered_stem(name: str) -> str:
    """The name up to its last number, such as part-3 for part-3.h5, or "" if it has none."""
    masked = _ENDING_WITH_DIGIT.sub(lambda ending: "." * len(ending[0]), name)
    return name[: max((run.end() for run in DIGITS.finditer(masked)), default=0)]


def is_numbered_checkpoint(name: str) -> bool:
    """Whether the name has a number and says that it is a checkpoint, as step-500.pt does."""
    lowered = name.lower()
    says_so = _CHECKPOINT.search(lowered) and not _LOG_OR_PLOT.search(lowered)
    return bool(says_so and numbered_stem(name))
