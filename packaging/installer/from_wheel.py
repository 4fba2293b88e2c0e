"""Install or upgrade janitor and its service from a wheel:

    sudo python3 htcondor_spool_janitor-VERSION-py3-none-any.whl/janitor/install [NAME=VALUE ...]

NAME is PYTHON, BINDINGS, CONDOR_CONFIG, or a variable of pip's such as PIP_FIND_LINKS.
"""

# The wheel has this file as janitor/install/__main__.py. The system's python3 runs it before
# janitor is installed, so it must work on Python 3.6, and must not import any part of janitor.
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

_SETTING = re.compile(r"(PYTHON|BINDINGS|CONDOR_CONFIG|PIP_[A-Z_]+)=")


def main() -> int:
    wheel = Path(os.path.abspath(__file__)).parents[2]
    if not wheel.is_file() or not all(map(_SETTING.match, sys.argv[1:])):
        print(__doc__, end="", file=sys.stderr)
        return 2
    settings = dict(argument.split("=", 1) for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as unpacked, zipfile.ZipFile(wheel) as archive:
        archive.extractall(unpacked)
        (installer,) = Path(unpacked).glob("*.data/data/share/janitor/**/install.sh")
        return subprocess.call(["sh", str(installer), str(wheel)], env={**os.environ, **settings})


if __name__ == "__main__":
    sys.exit(main())
