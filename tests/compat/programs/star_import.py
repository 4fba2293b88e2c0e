"""Usage: star_import.py MODULE:NAME,NAME ...

Prints, for each module, those of the names that `from MODULE import *` does not give.
"""

import json
import sys

missing = {}
for argument in sys.argv[1:]:
    module, _, names = argument.partition(":")
    given = {}
    exec(f"from {module} import *", given)
    if absent := [name for name in names.split(",") if name and name not in given]:
        missing[module] = absent
print(json.dumps(missing))
