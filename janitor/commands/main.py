"""The entry point, which lists the commands."""

from janitor.commands.advise import advise
from janitor.commands.audit import audit
from janitor.commands.check import check
from janitor.commands.completion import completion
from janitor.commands.demo import demo
from janitor.commands.explain import explain
from janitor.commands.fragment import fragment
from janitor.commands.manual import manual
from janitor.commands.quarantine import quarantine
from janitor.commands.reload import reload
from janitor.commands.reserve import reserve
from janitor.commands.serve import serve
from janitor.commands.sweep import sweep
from janitor.commands.usage import usage

main = sweep  # With no command, janitor sweeps.

main.add_command(serve)
main.add_command(reload)
main.add_command(explain)
main.add_command(usage)
main.add_command(advise)
main.add_command(audit)
main.add_command(quarantine)
main.add_command(reserve)
main.add_command(fragment)
main.add_command(check)
main.add_command(demo)
main.add_command(manual)
main.add_command(completion)
