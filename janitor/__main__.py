from janitor.commands.main import main

main(prog_name="janitor")
