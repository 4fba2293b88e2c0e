from janitor.cli.main import main

main(prog_name="janitor")
